"""Tensors made from numbers alone, and triangles."""

import math
from collections.abc import Sequence
from typing import Any, cast

from numpy.typing import DTypeLike

from opsx.core.dtypes import FLOAT32, INT32, INT64, DType, as_dtype, fit, working_float
from opsx.core.errors import ArgumentError, DTypeError
from opsx.core.op import Array, convert, op, primitive
from opsx.core.sizes import Size, derive
from opsx.core.trace import loose
from opsx.ops.checks import as_int, as_ints, require_kind
from opsx.ops.selection import where
from opsx.ops.views import broadcast_to, reshape

__all__ = ["arange", "eye", "full", "tril", "triu"]


def place_dtype(count: int) -> DType:
    """Return the cheapest dtype that numbers `count` places."""
    return INT32 if count < 2**31 else INT64


def places_along(shape: Sequence[int], axis: int, dtype: DType | None = None) -> Any:
    """Return 0, 1, 2, ... along one axis of `shape`, in a tensor that broadcasts to it."""
    places = _count(shape[axis], dtype or place_dtype(shape[axis]))
    return reshape(places, (shape[axis],) + (1,) * (len(shape) - 1 - axis % len(shape)))


@op
def _count(count: int, dtype: DType) -> Array:
    return primitive([], (count,), dtype, count=count, dtype=dtype)


@op
def full(shape: int | Sequence[int], fill_value: Array, dtype: DTypeLike | None = None) -> Array:
    """Return `fill_value`, a number or a tensor, broadcast to `shape`.

    `dtype` defaults to the value's own: float32, int64 or bool for a Python number.
    """
    dtype = fill_value.dtype if dtype is None else as_dtype(dtype)
    return broadcast_to(convert(fill_value, dtype), [loose(n) for n in as_ints(shape, "a size")])


@op
def arange(
    start: float, stop: float | None = None, step: float = 1, dtype: DTypeLike | None = None
) -> Array:
    """Return `start + i * step` for i = 0, 1, ..., up to but without `stop`.

    One argument is `stop`, from 0. `dtype` defaults to int64, or float32 if any is a float.
    """
    start, stop = (0, start) if stop is None else (start, stop)
    numbers = start, stop, step
    if not all(isinstance(number, int | float | Size) for number in numbers):
        raise DTypeError(f"start, stop and step must be numbers, not {numbers}.")
    floats = [number for number in numbers if isinstance(number, float)]
    if step == 0 or not all(map(math.isfinite, floats)):
        raise ArgumentError(f"start, stop and step must be finite, and step not 0: {numbers}.")
    dtype = as_dtype(dtype if dtype is not None else FLOAT32 if floats else INT64)
    require_kind("iuf", dtype=dtype)
    count: Any = math.ceil((stop - start) / step) if floats else -((start - stop) // step)
    count = derive(max, count, 0)
    if dtype.kind == "f":
        wide = working_float(dtype)
        return convert(convert(places_along((loose(count),), 0), wide) * step + start, dtype)
    if not any(isinstance(number, Size) for number in numbers) and count:
        fit([start, start + min(count - 1, 1) * step, start + (count - 1) * step], dtype)
        # Integers wrap, so int64 also reaches the top half of uint64.
        start, step = ((int(number) + 2**63) % 2**64 - 2**63 for number in (start, step))
    return convert(_count(loose(count), INT64) * step + loose(cast(int, start)), dtype)


def _diagonals(rows: int, columns: int, k: int) -> tuple[Any, int]:
    """Return the number of each element's diagonal, and `k` within the range of those."""
    shape, dtype = (rows, columns), place_dtype(rows + columns)
    k = derive(max, derive(min, as_int(k, "k"), columns), -rows)
    return places_along(shape, 1, dtype) - places_along(shape, 0, dtype), k


@op
def eye(rows: int, columns: int | None = None, k: int = 0, dtype: DTypeLike = "float32") -> Array:
    """Return a matrix of zeros with ones on diagonal `k`; a positive `k` is above the main one."""
    rows = loose(as_int(rows, "rows", least=0))
    columns = rows if columns is None else loose(as_int(columns, "columns", least=0))
    diagonals, k = _diagonals(rows, columns, k)
    return convert(diagonals == k, as_dtype(dtype))


def _triangle(x: Any, k: int, *, upper: bool) -> Any:
    if x.ndim < 2:
        raise ArgumentError(f"x must have at least 2 axes, not the shape {x.shape}.")
    diagonals, k = _diagonals(x.shape[-2], x.shape[-1], k)
    return where(diagonals >= k if upper else diagonals <= k, x, x.dtype.type(0))


@op
def tril(x: Array, k: int = 0) -> Array:
    """Zero the elements above diagonal `k` of the last two axes."""
    return _triangle(x, k, upper=False)


@op
def triu(x: Array, k: int = 0) -> Array:
    """Zero the elements below diagonal `k` of the last two axes."""
    return _triangle(x, k, upper=True)
