"""Reductions along any set of axes."""

from typing import Any

from numpy.typing import DTypeLike

from opsx.core.dtypes import FLOAT32, FLOAT64, INT64, UINT64, DType, as_dtype
from opsx.core.errors import ArgumentError
from opsx.core.op import Array, convert, op, primitive
from opsx.ops.checks import Axes, as_axes, require_kind

__all__ = ["argmax", "argmin", "max", "mean", "min", "prod", "sum"]


def reduce(x: Any, axis: Axes, keepdims: bool, dtype: DType, /, **attributes: Any) -> Any:
    """Return the running primitive, which reduces `x` along `axis` to `dtype`."""
    axes = tuple(sorted(as_axes(axis, x.ndim)))
    kept = (1 if a in axes else n for a, n in enumerate(x.shape) if keepdims or a not in axes)
    return primitive([x], tuple(kept), dtype, axis=axes, keepdims=bool(keepdims), **attributes)


def _accumulate(x: Any, axis: Axes, keepdims: bool, dtype: DType) -> Any:
    require_kind("iuf", dtype=dtype)
    if x.dtype.kind == "f" and (dtype.kind != "f" or dtype == FLOAT64):
        x = convert(x, dtype)
    return reduce(x, axis, keepdims, dtype, dtype=dtype)


def total_dtype(x: Any, dtype: DTypeLike | None) -> DType:
    if dtype is not None:
        return as_dtype(dtype)
    return {"f": x.dtype, "u": UINT64}.get(x.dtype.kind, INT64)  # type: ignore[no-any-return]


def _select(x: Any, axis: Axes, keepdims: bool, dtype: DType) -> Any:
    for empty in as_axes(axis, x.ndim):
        if x.shape[empty] == 0:
            raise ArgumentError(f"axis {empty} of {x.shape} is empty, so there is no result.")
    return reduce(x, axis, keepdims, dtype)


@op
def sum(
    x: Array, axis: Axes = None, *, keepdims: bool = False, dtype: DTypeLike | None = None
) -> Array:
    """Add the elements along `axis`.

    Integers and booleans give an exact 64-bit integer; a narrower `dtype` wraps. Floats are
    added as a tree, so the error grows only with the logarithm of their number.
    """
    return _accumulate(x, axis, keepdims, total_dtype(x, dtype))


@op
def prod(
    x: Array, axis: Axes = None, *, keepdims: bool = False, dtype: DTypeLike | None = None
) -> Array:
    """Multiply the elements along `axis`. Integers give a 64-bit integer, and wrap."""
    return _accumulate(x, axis, keepdims, total_dtype(x, dtype))


@op
def mean(
    x: Array, axis: Axes = None, *, keepdims: bool = False, dtype: DTypeLike | None = None
) -> Array:
    """Average the elements along `axis`. The mean of nothing is NaN, or 0 as an integer.

    Integers are added exactly and give float32; with an integer `dtype`, the result is the exact
    mean truncated toward zero.
    """
    default = x.dtype if x.dtype.kind == "f" else FLOAT32
    return _accumulate(x, axis, keepdims, default if dtype is None else as_dtype(dtype))


@op
def max(x: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Return the greatest element along `axis`, or NaN if there is one."""
    return _select(x, axis, keepdims, x.dtype)


@op
def min(x: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Return the least element along `axis`, or NaN if there is one."""
    return _select(x, axis, keepdims, x.dtype)


@op
def argmax(x: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Return the place of the first maximum or NaN along `axis`, as int64.

    Over several axes, places are counted in row-major order.
    """
    return _select(x, axis, keepdims, INT64)


@op
def argmin(x: Array, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Return the place of the first minimum or NaN along `axis`, as int64.

    Over several axes, places are counted in row-major order.
    """
    return _select(x, axis, keepdims, INT64)
