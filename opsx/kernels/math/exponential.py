"""The exponential function."""

import math
from collections.abc import Sequence

from opsx.core.dtypes import FLOAT32, FLOAT64
from opsx.kernels.conversions import truncate
from opsx.kernels.expr import Expr, builtin, constant, isnan, multiply_add, select

_LN2_HIGH = 0.693359375  # Has so few digits that its product with any exponent is exact.


def polynomial(x: Expr, coefficients: Sequence[float]) -> Expr:
    """Evaluate a polynomial whose coefficients start with the constant term."""
    total = constant(coefficients[-1], x.dtype)
    for coefficient in reversed(coefficients[:-1]):
        total = multiply_add(total, x, coefficient)
    return total


def exp(x: Expr) -> Expr:
    if x.dtype == FLOAT64:
        return builtin("exp", x)
    bounded = select(x < -104, -104.0, select(x > 89, 89.0, x))
    power = builtin("rint", bounded * math.log2(math.e))
    rest = multiply_add(power, _LN2_HIGH - math.log(2), multiply_add(power, -_LN2_HIGH, bounded))
    near_one = polynomial(rest, [1 / math.factorial(k) for k in range(7)])
    # Two factors, since the power of two alone may overflow or be denormal.
    exponent = truncate(power)
    first, second = (
        ((e + 127) << 23).bitcast(FLOAT32) for e in (exponent >> 1, exponent - (exponent >> 1))
    )
    return select(isnan(x), x, near_one * first * second)
