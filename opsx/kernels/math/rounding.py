"""Exact division and rounding."""

from opsx.core.dtypes import FLOAT32, INT32, UINT32
from opsx.kernels.control import Variable, branch
from opsx.kernels.conversions import truncate
from opsx.kernels.expr import Expr, any_lane, builtin, select, strict
from opsx.kernels.ir import current
from opsx.kernels.math.floats import isfinite


def exact_divide(x: Expr, y: Expr) -> Expr:
    """Return `x / y` correctly rounded, unless an operand or the result is not a normal number.

    A driver's own division may be 2.5 ULP off, or a multiplication by the reciprocal.
    """
    x, y = strict(x), strict(y)
    if x.dtype != FLOAT32 or "exact_division" in current().capabilities.features:
        return x / y
    x_bits, y_bits = x.bitcast(INT32), y.bitcast(INT32)
    x_exponent, y_exponent = (x_bits >> 23) & 255, (y_bits >> 23) & 255
    top, bottom = (x_bits & 0x7F_FFFF) | 0x80_0000, (y_bits & 0x7F_FFFF) | 0x80_0000
    smaller = (top < bottom).astype(INT32)
    top <<= smaller

    # The estimate is a few units off, so the remainder fits 32 bits although its terms do not.
    inverse = 1.0 / bottom.astype(FLOAT32)
    digits = truncate(top.astype(FLOAT32) * inverse * 2.0**23)
    remainder = (top << 23) - digits * bottom
    below = truncate(builtin("floor", remainder.astype(FLOAT32) * inverse))
    # The quotient of two floats is never a tie.
    digits += below + (2 * (remainder - below * bottom) > bottom).astype(INT32)

    exponent = x_exponent - y_exponent - smaller + 127
    exact = (((exponent - 1) << 23) + digits) | ((x_bits ^ y_bits) & -(2**31))
    normal = _is_normal(x_exponent) & _is_normal(y_exponent) & _is_normal(exponent)
    return select(normal, exact.bitcast(FLOAT32), x / y)


def divide_for_rounding(x: Expr, y: Expr) -> Expr:
    """Return a number that rounds to the same integer as `exact_divide(x, y)` does.

    Where exact division is long, it is done only for the rare quotient that is close to a tie.
    """
    if y.literal == 1:
        return strict(x)
    if x.dtype != FLOAT32 or "exact_division" in current().capabilities.features:
        return exact_divide(x, y)
    estimate = x * (1.0 / y)
    from_tie = 0.5 - abs(estimate - builtin("rint", estimate))
    doubtful = (from_tie <= abs(estimate) * 2.0**-20) | ~isfinite(estimate) | (abs(y) > 2.0**120)
    quotient = Variable(estimate, name="quotient")
    with branch(any_lane(doubtful)):
        quotient.value = exact_divide(x, y)
    return quotient.value


def _is_normal(exponent: Expr) -> Expr:
    return (exponent - 1).bitcast(UINT32) < 254


def round_even(x: Expr) -> Expr:
    return builtin("rint", x)


def nearest_small_integer(x: Expr) -> Expr:
    """Return `round_even(x)` as an int32, for `x` within +-2**22."""
    if x.dtype != FLOAT32 or "exact_division" not in current().capabilities.features:
        return truncate(round_even(x))
    # Where sums round as IEEE says, this spares two conversions, which are slow on a GPU.
    return (x + 1.5 * 2**23).bitcast(INT32) - 0x4B40_0000


def round_away(x: Expr) -> Expr:
    """Round to the nearest integer, and ties away from zero."""
    whole = builtin("trunc", x)
    return select(abs(x - whole) >= 0.5, select(x < 0, whole - 1, whole + 1), whole)
