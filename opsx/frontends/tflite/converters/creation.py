"""Shapes, ranges, diagonals and encodings."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from opsx.core.dtypes import BOOL, INT32
from opsx.core.recipe import dtype_of, is_shape_data, shape_data
from opsx.core.sizes import varies
from opsx.frontends.arguments import SMALL, Data, Numbers, Scalar, Untouched, as_number, as_tensor
from opsx.frontends.shapes import is_small
from opsx.frontends.tflite.converter import converts, moves
from opsx.ops import creation, encoding, layout, reductions, selection
from opsx.ops.checks import broadcast_shapes


@moves("SHAPE")
def shape(x: Untouched) -> Any:
    return shape_data(x.shape, INT32)


@moves("RANK")
def rank(x: Untouched) -> Any:
    return shape_data(x.ndim, INT32)


@moves("BROADCAST_ARGS")
def broadcast_args(first: Numbers, second: Numbers) -> Any:
    return shape_data(broadcast_shapes(first=tuple(first), second=tuple(second)))


@moves("FILL")
def fill(shape: Numbers, value: Data) -> Any:
    if is_shape_data(value) and is_small(shape):
        return shape_data(np.full(shape, value), dtype_of(value))
    return creation.full(shape, as_tensor(value))


@converts("ZEROS_LIKE")
def zeros_like(x: Untouched) -> Any:
    return creation.full(x.shape, dtype_of(x).type(0))


@converts("RANGE")
def range_(start: Data, limit: Data, delta: Data) -> Any:
    first, stop, step = bounds = tuple(map(as_number, (start, limit, delta)))
    if is_shape_data(start) and not varies(bounds) and len(range(*bounds)) <= SMALL:
        return shape_data(list(range(*bounds)), dtype_of(start))
    if isinstance(step, float):
        # The count is a float32 quotient: 0 to 0.3 by 0.1 has three elements.
        number = dtype_of(start).type
        with np.errstate(all="ignore"):
            stop = first + (math.ceil((number(stop) - first) / step) - 0.5) * step
    return creation.arange(first, stop, step, dtype_of(start))


@moves("ONE_HOT")
def one_hot(indices: Any, depth: Scalar, on: Any, off: Any, *, axis: int = 0) -> Any:
    return encoding.one_hot(indices, depth, on=on, off=off, axis=axis)


@moves("MATRIX_SET_DIAG")
def matrix_set_diag(x: Any, diagonal: Any) -> Any:
    rows, columns = x.shape[-2:]
    rowwise = diagonal[..., None] if rows <= columns else diagonal[..., None, :]
    return selection.where(creation.eye(rows, columns, dtype=BOOL), rowwise, x)


@moves("MATRIX_DIAG")
def matrix_diag(diagonal: Any) -> Any:
    zeros = creation.full((*diagonal.shape, diagonal.shape[-1]), diagonal.dtype.type(0))
    return matrix_set_diag(zeros, diagonal)


@converts("BUCKETIZE")
def bucketize(x: Any, *, boundaries: Sequence[float]) -> Any:
    x = x if x.dtype.kind == "f" else selection.astype(x, "float32")
    return reductions.sum(layout.expand_dims(x, -1) >= np.array(boundaries, x.dtype), -1)
