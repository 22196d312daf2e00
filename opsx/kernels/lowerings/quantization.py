"""Lowerings of affine quantization."""

from opsx.core.dtypes import INT32, INT64, LIMITS, DType, working_float
from opsx.kernels.conversions import truncate
from opsx.kernels.expr import Expr, isnan, maximum, minimum, select, strict
from opsx.kernels.math.rounding import (
    divide_for_rounding,
    nearest_small_integer,
    round_away,
    round_even,
)
from opsx.kernels.rules import elementwise
from opsx.ops import quantization


def _roomy(dtype: DType) -> DType:
    """Return an integer dtype that holds the difference of any two values of `dtype`."""
    return INT64 if dtype.itemsize == 4 else INT32


@elementwise(quantization.quantize, cost=12)
def quantize(x: Expr, scale: Expr, zero_point: Expr, dtype: DType, rounding: str) -> Expr:
    steps = divide_for_rounding(x, scale)
    bound = 2.0 ** (8 * dtype.itemsize + 1)
    bounded = select(
        isnan(steps), 0.0, select(steps < -bound, -bound, select(steps > bound, bound, steps))
    )
    if rounding == "even" and dtype.itemsize < 4:
        whole = nearest_small_integer(bounded)
    else:
        rounded = round_even(bounded) if rounding == "even" else round_away(bounded)
        whole = truncate(rounded, _roomy(dtype))
    shifted = whole + zero_point.astype(_roomy(dtype))
    low, high = LIMITS[dtype]
    return minimum(maximum(shifted, low), high).astype(dtype)


# Like a conversion, it is repeated wherever it is read, so that its input stays narrow.
@elementwise(quantization.dequantize, cost=0)
def dequantize(q: Expr, scale: Expr, zero_point: Expr) -> Expr:
    steps = q.astype(_roomy(q.dtype)) - zero_point.astype(_roomy(q.dtype))
    return strict(steps.astype(working_float(scale.dtype)) * scale)
