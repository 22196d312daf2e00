"""References for reductions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opsx.backends.ref.numerics import Data, wide
from opsx.ops import reductions
from opsx.plugin import DType, Reference, reference

Axes = tuple[int, ...]


def _exact_sum(x: Data, axis: Axes, keepdims: bool) -> Data:
    """Add integers as Python's, which have no limit. Halves keep the long part in NumPy."""
    x = x.astype(np.uint64 if x.dtype.kind == "u" else np.int64)
    high, low = (
        np.asarray(half.sum(axis, keepdims=keepdims)).astype(object)
        for half in (x >> 32, x & 0xFFFF_FFFF)
    )
    return np.asarray(high * 2**32 + low, object)


@reference(reductions.sum)
def sum_(x: Data, axis: Axes, keepdims: bool, dtype: DType) -> Any:
    if x.dtype.kind != "f" and dtype.kind == "f":
        return _exact_sum(x, axis, keepdims).astype(np.float64)
    if x.dtype == np.float64:
        # With no wider type to add in, it needs NumPy's pairwise sum, which takes only dense rows.
        return _by_rows(lambda rows, _: np.ascontiguousarray(rows).sum(-1))(x, axis, keepdims)
    return wide(x).sum(axis, keepdims=keepdims)


@reference(reductions.prod)
def prod(x: Data, axis: Axes, keepdims: bool, dtype: DType) -> Any:
    return x.prod(axis, np.float64 if dtype.kind == "f" else None, keepdims=keepdims)


@reference(reductions.mean)
def mean(x: Data, axis: Axes, keepdims: bool, dtype: DType) -> Any:
    count = math.prod(x.shape[a] for a in axis)
    if dtype.kind == "f":
        return sum_.function(x, axis, keepdims, dtype) / np.float64(count)
    total = _exact_sum(x, axis, keepdims)
    truncate = np.frompyfunc(lambda n: abs(n) // (count or 1) * (-1 if n < 0 else 1) % 2**64, 1, 1)
    return np.asarray(truncate(total), np.uint64)


def _by_rows(find: Callable[..., Any]) -> Callable[[Data, Axes, bool], Any]:
    def reduce(x: Data, axis: Axes, keepdims: bool) -> Any:
        kept = x.ndim - len(axis)
        x = np.moveaxis(x, axis, range(kept, x.ndim))
        results = find(x.reshape(*x.shape[:kept], math.prod(x.shape[kept:])), -1)
        return np.expand_dims(results, axis) if keepdims else results

    return reduce


EXTREMES = [
    Reference(reductions.max, np.max),
    Reference(reductions.min, np.min),
    Reference(reductions.argmax, _by_rows(np.argmax)),
    Reference(reductions.argmin, _by_rows(np.argmin)),
]
