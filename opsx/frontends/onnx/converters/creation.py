"""Constants, shapes, ranges and random numbers."""

import math
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from opsx.core.dtypes import BOOL, FLOAT32, INT64, DType, working_float
from opsx.core.errors import ModelError, UnsupportedError
from opsx.core.op import Array, Number, op
from opsx.core.recipe import dtype_of, is_shape_data, shape_data
from opsx.core.sizes import varies
from opsx.frontends.arguments import SMALL, Data, Scalar, Untouched, as_number, as_numbers
from opsx.frontends.onnx.converter import converts
from opsx.frontends.shapes import cast, is_small
from opsx.ops import activations, creation, layout, ordering, random, reductions, transcendental
from opsx.ops.checks import as_ints


def constant_from(**attributes: Any) -> Any:
    """Return the array of a Constant node."""
    if len(attributes) != 1:
        raise ModelError(f"it must have one value, not {list(attributes)}.")
    [(key, value)] = attributes.items()
    if "string" in key:
        raise UnsupportedError("the data type STRING")
    return np.asarray(value, FLOAT32 if "float" in key else INT64 if "int" in key else None)


@converts("Shape")
def shape(x: Untouched, *, start: int = 0, end: int | None = None) -> Any:
    return shape_data(x.shape[start:end])


@converts("Size")
def size(x: Untouched) -> Any:
    return shape_data(math.prod(x.shape))


@converts("ConstantOfShape")
def constant_of_shape(shape: Data, *, value: Any = None) -> Any:
    value = FLOAT32.type(0) if value is None else value.reshape(())[()]
    sizes = as_numbers(shape)
    if is_shape_data(shape) and value.dtype.kind != "f" and is_small(sizes):
        return shape_data(np.full(sizes, value), value.dtype)
    return creation.full(sizes, value)


@converts("Range")
def range_(start: Data, limit: Data, delta: Data, *, stash_type: int = 1) -> Any:
    bounds = tuple(map(as_number, (start, limit, delta)))
    if is_shape_data(start) and not varies(bounds) and len(range(*bounds)) <= SMALL:
        return shape_data(list(range(*bounds)), dtype_of(start))
    return creation.arange(bounds[0], bounds[1], bounds[2], dtype_of(start))


@converts("EyeLike")
def eye_like(x: Untouched, *, k: int, dtype: DType | None = None) -> Any:
    rows, columns = x.shape
    return creation.eye(rows, columns, k, dtype_of(x) if dtype is None else dtype)


@converts("Trilu")
def trilu(x: Any, k: Scalar = None, *, upper: int) -> Any:
    return (creation.triu if upper else creation.tril)(x, 0 if k is None else k)


@op
def _uniform(shape: Sequence[int], seed: Number | None = None) -> Array:
    """Return float32 numbers in [0, 1), from the 24 highest bits of dropout's stream."""
    words = random._random_words(random.as_seed(seed), shape=as_ints(shape, "a size", least=0))
    return cast(words >> 8, FLOAT32) * 2.0**-24


def _bits(seed: float | None) -> int | None:
    return None if seed is None else int.from_bytes(struct.pack(">f", seed))


@converts("RandomUniform", "RandomUniformLike", random=True)
def random_uniform(
    like: Untouched = None,
    *,
    low: float,
    high: float,
    shape: Any = None,
    dtype: DType | None = None,
    seed: float | None = None,
) -> Any:
    draws = _uniform(shape if like is None else like.shape, _bits(seed))
    return cast(draws * (high - low) + low, like.dtype if dtype is None else dtype)


@converts("RandomNormal", "RandomNormalLike", random=True)
def random_normal(
    like: Untouched = None,
    *,
    mean: float,
    scale: float,
    shape: Any = None,
    dtype: DType | None = None,
    seed: float | None = None,
) -> Any:
    # The Box-Muller transform.
    draws = _uniform((2, *(shape if like is None else like.shape)), _bits(seed))
    radius = transcendental.sqrt(-2 * transcendental.log(1 - draws[0]))
    normal = radius * transcendental.cos(2 * math.pi * draws[1])
    return cast(normal * scale + mean, like.dtype if dtype is None else dtype)


@converts("Bernoulli", random=True)
def bernoulli(p: Any, *, dtype: DType | None = None, seed: float | None = None) -> Any:
    draws = cast(_uniform(p.shape, _bits(seed)), working_float(p.dtype))
    return cast(draws < p, p.dtype if dtype is None else dtype)


@converts("Multinomial", random=True)
def multinomial(logits: Any, *, sample_size: int, dtype: DType, seed: float | None = None) -> Any:
    batch, _ = logits.shape
    bounds = ordering.cumsum(activations.softmax(cast(logits, FLOAT32)), 1)
    draws = _uniform((batch, sample_size, 1), _bits(seed))
    bounds = layout.expand_dims(bounds, 1)
    return reductions.sum(bounds[..., :-1] <= draws * bounds[..., -1:], 2, dtype=dtype)


@converts("Dropout", random=True)
def dropout(
    x: Any,
    ratio: Untouched = None,
    training_mode: Scalar = False,
    *,
    seed: int | None = None,
    opset: int,
    outputs: int,
) -> Any:
    if training_mode:
        p = 0.5 if ratio is None else as_number(ratio)
        return random.dropout(x, p, seed=seed, return_mask=True)
    return x if outputs == 1 else (x, creation.full(x.shape, 1, BOOL if opset >= 10 else x.dtype))
