"""Lowerings of the rescaling of integers."""

from opsx.core.dtypes import FLOAT32, INT32, INT64, UINT32
from opsx.kernels.expr import Expr, constant, maximum, minimum, multiply_high, select
from opsx.kernels.rules import elementwise
from opsx.ops import requantization


@elementwise(requantization._rescale, cost=10)
def rescale(x: Expr, multiplier: Expr, shift: Expr) -> Expr:
    left, right = minimum(maximum(shift, 0), 31), -maximum(minimum(shift, 0), -31)
    x, doubled = x << left, multiplier << 1
    a, b = x.bitcast(UINT32), doubled.bitcast(UINT32)
    # The upper word of a negative number's unsigned product is too large by the other factor.
    high = (multiply_high(a, b) + ((a * b) >> 31)).bitcast(INT32) - ((x >> 31) & doubled)
    mask = (1 << right) - 1
    most_dropped = (mask >> 1) - (high >> 31)
    return (high >> right) - ((most_dropped - (high & mask)) >> 31)


@elementwise(requantization._round_product, cost=24)
def round_product(x: Expr, scale_bits: Expr) -> Expr:
    # The product has up to 89 bits: `upper`, then the 26 of `lower`.
    upper_digits = ((scale_bits >> 26) & (2**26 - 1)) | 2**26
    lower_digits = scale_bits & (2**26 - 1)
    point = 1049 - (scale_bits >> 52)
    lower = abs(x) * lower_digits
    upper, lower = abs(x) * upper_digits + (lower >> 26), lower & (2**26 - 1)
    whole = minimum(upper >> point, 2**20).astype(INT32)

    # float64 rounds a product up to the tie `whole + 0.5` from half of its last digit below.
    length = ((2 * whole + 1).astype(FLOAT32).bitcast(INT32) >> 23) - 127
    one = constant(1, INT64)
    reach = point + (length - 28 - (whole == 0).astype(INT32)).astype(INT64)
    slack = select(reach < 0, 0, one << maximum(reach, 0))
    upper += ((lower + slack) >> 26) + (one << (point - 1))
    magnitude = minimum(upper >> point, 2**20).astype(INT32)
    return select(x < 0, -magnitude, magnitude)
