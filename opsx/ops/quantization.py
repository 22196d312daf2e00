"""Affine quantization: `real = (q - zero_point) * scale`."""

import math
from typing import Any, Literal

from numpy.typing import DTypeLike

from opsx.core.dtypes import FLOAT32, FLOAT64, LIMITS, DType, as_dtype, working_float
from opsx.core.errors import ArgumentError, DTypeError
from opsx.core.graph import formula
from opsx.core.op import Array, convert, op, primitive
from opsx.ops.checks import as_axis, require_choice, require_kind
from opsx.ops.views import as_scalar, reshape

__all__ = ["dequantize", "quantize"]


@op
def quantize(
    x: Array,
    scale: Array,
    zero_point: Array,
    dtype: DTypeLike,
    *,
    axis: int | None = None,
    rounding: Literal["even", "away"] = "even",
) -> Array:
    """Return `round(x / scale) + zero_point`, clamped to `dtype`. NaN gives the zero point.

    `dtype` is an integer of 8, 16 or 32 bits. The division is correctly rounded, in float32
    unless `x` is float64. Ties go to the `"even"` neighbour, as in ONNX, or `"away"` from zero,
    as in Arm NN and TFLite. With `axis`, the scale and the zero point may have an entry for each
    place along it.
    """
    require_kind("f", x=x)
    require_choice("rounding", rounding, ("even", "away"))
    dtype = as_dtype(dtype)
    scale, zero_point = _parameters(x, scale, zero_point, dtype, axis)
    if scale.dtype == FLOAT64 or x.dtype == FLOAT64:
        scale = convert(scale, working_float(x.dtype))
    return primitive([x, scale, zero_point], x.shape, dtype, dtype=dtype, rounding=rounding)


@op
def dequantize(q: Array, scale: Array, zero_point: Array, *, axis: int | None = None) -> Array:
    """Return `(q - zero_point) * scale`, in the scale's dtype: float32 for a Python number.

    With `axis`, the scale and the zero point may have an entry for each place along it.
    """
    scale, zero_point = _parameters(q, scale, zero_point, q.dtype, axis)
    return primitive([q, scale, zero_point], q.shape, scale.dtype)


def _parameters(
    x: Any, scale: Any, zero_point: Any, dtype: DType, axis: int | None
) -> tuple[Any, Any]:
    """Check a scale and a zero point, and shape them to broadcast against `x`."""
    if dtype.kind not in "iu" or dtype.itemsize > 4:
        raise DTypeError(f"quantized values are integers of 8, 16 or 32 bits, not {dtype}.")
    if scale.on_host:
        scale = formula(_positive, FLOAT32 if scale.weak else scale.dtype, scale, weak=scale.weak)
    require_kind("f", scale=scale)
    zero_point = as_zero_point(zero_point, dtype)
    axis = None if axis is None else as_axis(axis, x.ndim)
    return along(x, axis, "scale", scale), along(x, axis, "zero_point", zero_point)


def as_zero_point(zero_point: Any, dtype: DType) -> Any:
    require_kind("iu", zero_point=zero_point)
    if zero_point.on_host:
        return formula(lambda number: _within(number, dtype), dtype, zero_point)
    return zero_point


def along(x: Any, axis: int | None, name: str, parameter: Any) -> Any:
    """Shape a parameter, which has one entry or one for each place on `axis`, to broadcast."""
    if parameter.size == 1:
        return as_scalar(parameter)
    if axis is None:
        raise ArgumentError(f"{name} has the shape {parameter.shape}, so it needs axis=.")
    if parameter.shape != (x.shape[axis],):
        raise ArgumentError(
            f"{name} {parameter.shape} must have one entry, or one for each of the "
            f"{x.shape[axis]} places along axis {axis} of {x.shape}."
        )
    return reshape(parameter, parameter.shape + (1,) * (x.ndim - 1 - axis))


def _positive(scale: float) -> float:
    if not 0 < scale < math.inf:
        raise ArgumentError(f"scale must be positive and finite, not {scale}.")
    return float(scale)


def _within(zero_point: int, dtype: DType) -> int:
    low, high = LIMITS[dtype]
    if not low <= zero_point <= high:
        raise ArgumentError(f"zero_point must be in [{low}, {high}] for {dtype}, not {zero_point}.")
    return zero_point
