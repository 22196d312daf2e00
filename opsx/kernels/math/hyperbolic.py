"""The hyperbolic functions and their inverses, and the error function."""

import math
from collections.abc import Sequence

from opsx.kernels.expr import Expr, multiply_add, select
from opsx.kernels.math.exponential import LN2, exp, log1p, scaled_exp, sqrt
from opsx.kernels.math.floats import copysign, float32_only, polynomial

Ratio = tuple[Sequence[float], Sequence[float]]
"""The coefficients of a numerator and a denominator: minimax fits of the relative error."""

# tanh(x) / x in x^2, for x up to 9, within 3e-8.
_TANH = (
    (1, 0.133839806, 0.00349899642, 2.06612684e-05, 1.34198304e-08),
    (1, 0.46717302, 0.0258902077, 0.000329103894, 7.80473274e-07),
)
# erf(x) / x in x^2, for x up to 3.92, within 2e-8.
_ERF = (
    (1.12837915, 0.190407279, 0.0527488364, 0.00376565355, 0.000284883853, 2.05008491e-06),
    (1, 0.502076798, 0.114109453, 0.0149692894, 0.00116254497, 3.80917498e-05),
)
# erfc(x) exp(x^2) in x, on [0, 10.1], within 6e-9.
_ERFC = (
    (1, 1.23645432, 0.72945215, 0.228150639, 0.032554478),
    (1, 2.36483388, 2.39787378, 1.32133247, 0.404413413, 0.057700595),
)

_LARGE = 2.0**16
"""From here on, `x^2 + 1` and `x^2 - 1` round to `x^2`."""


def _ratio(x: Expr, fit: Ratio) -> Expr:
    return polynomial(x, fit[0]) / polynomial(x, fit[1])


def _saturating(x: Expr, fit: Ratio, end: float) -> Expr:
    """Evaluate an odd function that rounds to 1 from `end` on, and never exceeds 1."""
    curve = x * _ratio(x * x, fit)
    return select((abs(x) >= end) | (abs(curve) > 1), copysign(1.0, x), curve)


@float32_only
def tanh(x: Expr) -> Expr:
    return _saturating(x, _TANH, 9.0)


@float32_only
def erf(x: Expr) -> Expr:
    return _saturating(x, _ERF, 3.92)


@float32_only
def erfc(x: Expr) -> Expr:
    tail = select(abs(x) > 10, 0.0, exp(-(x * x)) * _ratio(abs(x), _ERFC))
    return select(x < 0, 2 - tail, tail)


@float32_only
def sinh(x: Expr) -> Expr:
    series = x * polynomial(x * x, [1 / math.factorial(k) for k in (1, 3, 5, 7)])
    half = scaled_exp(abs(x), -1)
    return select(abs(x) < 0.5, series, copysign(half - 0.25 / half, x))


@float32_only
def cosh(x: Expr) -> Expr:
    half = scaled_exp(abs(x), -1)
    return half + 0.25 / half


def _log_of_sum(x: Expr, less_one: Expr) -> Expr:
    """Return `log(x + sqrt(x^2 +- 1))`, given that sum less 1, which may overflow for a large x."""
    return log1p(select(x > _LARGE, x - 1, less_one)) + select(x > _LARGE, LN2, 0.0)


@float32_only
def asinh(x: Expr) -> Expr:
    size = abs(x)
    return copysign(_log_of_sum(size, size + x * x / (1 + sqrt(multiply_add(x, x, 1)))), x)


@float32_only
def acosh(x: Expr) -> Expr:
    return select(x < 1, math.nan, _log_of_sum(x, (x - 1) + sqrt((x - 1) * (x + 1))))


@float32_only
def atanh(x: Expr) -> Expr:
    size = abs(x)
    return copysign(select(size > 1, math.nan, 0.5 * log1p(2 * size / (1 - size))), x)
