"""One-hot encoding."""

from typing import Any

from numpy.typing import DTypeLike

from opsx.core.dtypes import FLOAT32, DType, as_dtype
from opsx.core.errors import ArgumentError
from opsx.core.op import Array, common_dtype, convert, op, primitive
from opsx.core.trace import active
from opsx.ops.checks import as_axis, as_int, require_kind
from opsx.ops.views import as_scalar

__all__ = ["one_hot"]


@op
def one_hot(
    indices: Array,
    depth: int,
    *,
    on: Array = 1,
    off: Array | None = 0,
    axis: int = -1,
    dtype: DTypeLike | None = None,
) -> Array:
    """Add an axis of size `depth` that holds `on` at each index and `off` elsewhere.

    An index outside `[0, depth)` gives a row of `off`. `on` and `off` are numbers or tensors of
    one element; `dtype` defaults to theirs, or to float32 for Python numbers.

    With `off=None` only the `on` places of `out=` are written, at a cost that follows the number
    of indices.
    """
    require_kind("iu", indices=indices)
    depth = as_int(depth, "depth", least=1)
    axis = as_axis(axis, indices.ndim + 1)
    shape = (*indices.shape[:axis], depth, *indices.shape[axis:])
    if on is None:
        raise ArgumentError("on must be a number or a tensor of one element, not None.")
    if off is not None:
        dtype = _result_dtype(dtype, [on, off], FLOAT32)
        values = _single("on", on, dtype), _single("off", off, dtype)
        return _one_hot(indices, *values, depth=depth, axis=axis)

    trace = active()
    out, trace.reads_out = trace.out, True
    if out is None:
        raise ArgumentError("off=None writes only the `on` places, so it needs out=.")
    dtype = _result_dtype(dtype, [on], out.dtype)
    if out.shape != shape or out.dtype != dtype:
        raise ArgumentError(f"out must be {dtype} {shape}, not {out.dtype} {out.shape}.")
    return _set_hot(out, indices, _single("on", on, dtype), axis=axis)


def _result_dtype(dtype: DTypeLike | None, values: list[Any], default: DType) -> DType:
    if dtype is not None:
        return as_dtype(dtype)
    typed = [value for value in values if not value.weak]
    return common_dtype(typed) if typed else default


def _single(name: str, value: Any, dtype: DType) -> Any:
    if value.size != 1:
        raise ArgumentError(f"{name} must have one element, not the shape {value.shape}.")
    return convert(as_scalar(value), dtype)


@op
def _one_hot(indices: Array, on: Array, off: Array, *, depth: int, axis: int) -> Array:
    shape = (*indices.shape[:axis], depth, *indices.shape[axis:])
    return primitive([indices, on, off], shape, on.dtype, depth=depth, axis=axis)


@op
def _set_hot(x: Array, indices: Array, on: Array, *, axis: int) -> Array:
    return primitive([x, indices, on], x.shape, x.dtype, axis=axis)
