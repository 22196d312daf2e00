"""Exact division and rounding."""

from opsx.core.dtypes import FLOAT32, INT32, UINT32
from opsx.kernels.conversions import truncate
from opsx.kernels.expr import Expr, builtin, select, strict
from opsx.kernels.ir import current


def exact_divide(x: Expr, y: Expr) -> Expr:
    """Return `x / y` correctly rounded, unless an operand or the result is not a normal number.

    A driver's own division may be 2.5 ULP off, or a multiplication by the reciprocal.
    """
    x, y = strict(x), strict(y)
    if x.dtype != FLOAT32 or "exact_division" in current().capabilities.features:
        return x / y
    x_bits, y_bits = x.bitcast(INT32), y.bitcast(INT32)
    x_exponent, y_exponent = x_bits >> 23 & 255, y_bits >> 23 & 255
    top, bottom = x_bits & 0x7F_FFFF | 0x80_0000, y_bits & 0x7F_FFFF | 0x80_0000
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
    exact = (exponent - 1 << 23) + digits | (x_bits ^ y_bits) & -(2**31)
    normal = _is_normal(x_exponent) & _is_normal(y_exponent) & _is_normal(exponent)
    return select(normal, exact.bitcast(FLOAT32), x / y)


def _is_normal(exponent: Expr) -> Expr:
    return (exponent - 1).bitcast(UINT32) < 254


def round_even(x: Expr) -> Expr:
    return builtin("rint", x)


def round_away(x: Expr) -> Expr:
    """Round to the nearest integer, and ties away from zero."""
    whole = builtin("trunc", x)
    return select(abs(x - whole) >= 0.5, select(x < 0, whole - 1, whole + 1), whole)
