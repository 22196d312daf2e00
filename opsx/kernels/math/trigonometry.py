"""The circular functions and their inverses. Coefficients are minimax fits, in x^2."""

import math

from opsx.core.dtypes import FLOAT32, INT32, UINT32
from opsx.kernels.control import Variable, branch
from opsx.kernels.expr import (
    Expr,
    any_lane,
    constant,
    isnan,
    multiply_add,
    multiply_high,
    select,
    strict,
)
from opsx.kernels.ir import current
from opsx.kernels.math.division import divide
from opsx.kernels.math.exponential import sqrt
from opsx.kernels.math.floats import (
    bits,
    copysign,
    float32_only,
    isfinite,
    magnitude_bits,
    polynomial,
)

# sin(x) / x and cos(x) up to pi/4, within 4e-9; atan(x) / x up to 1, within 2e-8.
_SIN = 1, -0.166666544, 0.00833214873, -0.000195136212
_COS = 1, -0.499999997, 0.0416666196, -0.00138866587, 2.43814095e-05
_ATAN = (
    *(1, -0.333331527, 0.199937728, -0.142110552, 0.106660043),
    *(-0.0755221355, 0.0432118523, -0.0163679228, 0.00292069096),
)

_TWO_OVER_PI = 0, 0xA2F9836E, 0x4E441529, 0xFC2757D1, 0xF534DDC0, 0xDB629599, 0x3C439041, 0xFE5163AB
"""Its binary digits, 32 at a time; the point follows the first word."""

_HALF_PI = 1.5707963705062866, -4.371138828673793e-08, -1.7151245100058819e-15
"""Three float32 numbers whose sum it is."""
_LARGEST_NEAR = 2.0**13
_ROUNDER = 1.5 * 2**23
"""Adding it leaves a number's nearest integer in the last bits."""


def _digits_from(start: Expr) -> list[Expr]:
    """Return three words of 2/pi, from bit `start` of the table on, which is below 160."""
    words = [constant(word, UINT32) for word in _TWO_OVER_PI[:4]]
    for first in range(1, 5):
        further = start >= 32 * first
        words = [select(further, _TWO_OVER_PI[first + at], word) for at, word in enumerate(words)]
    shift = start & 31
    return [(words[at] << shift) | (words[at + 1] >> 1 >> (31 - shift)) for at in range(3)]


def _reduce(x: Expr) -> tuple[Expr, Expr]:
    """Return `abs(x)` as a number of quarter turns and an angle of at most about pi/4."""
    if not {"fma", "exact_division"} <= current().capabilities.features:
        return _reduce_any(x)
    # Where arithmetic is as IEEE says, Cody and Waite's three steps serve all but large angles.
    shifted = multiply_add(abs(x), 2 / math.pi, _ROUNDER)
    near = abs(x)
    for part in _HALF_PI:
        near = multiply_add(shifted - _ROUNDER, -part, near)
    quarters, angle = Variable(shifted.bitcast(UINT32)), Variable(near, name="angle")
    large = abs(x) > _LARGEST_NEAR
    with branch(any_lane(large)):
        for variable, far in zip((quarters, angle), _reduce_any(x), strict=True):
            variable.value = select(large, far, variable.value)
    return quarters.value, angle.value


def _reduce_any(x: Expr) -> tuple[Expr, Expr]:
    """Reduce an angle of any size.

    This is Payne and Hanek's reduction. It is in integers, so no compiler can reorder it, and it
    keeps 62 bits of the fraction, of which at most 30 cancel for any float32.
    """
    size = magnitude_bits(x).bitcast(UINT32)
    mantissa = (size & 0x7F_FFFF) | 0x80_0000
    # Earlier digits of 2/pi add only whole turns.
    first, second, third = _digits_from((size >> 23) - 120)
    carried = multiply_high(mantissa, third)
    low = mantissa * second + carried
    high = mantissa * first + multiply_high(mantissa, second) + (low < carried).astype(UINT32)

    # Three pieces that each convert exactly; the first has the sign.
    pieces = (high << 2).bitcast(INT32) >> 10, ((high & 0xFF) << 16) | (low >> 16), low & 0xFFFF
    top, middle, bottom = (piece.bitcast(INT32).astype(FLOAT32) for piece in pieces)
    fraction = strict(multiply_add(top, 2.0**24, middle)) + bottom * 2.0**-16
    angle = select(isfinite(x), fraction * (math.pi / 2 * 2.0**-46), math.nan)
    small = abs(x) < math.pi / 4
    return select(small, 0, (high + 2**29) >> 30), select(small, abs(x), angle)


def _sine(quarters: Expr, angle: Expr) -> Expr:
    """Return the sine of a number of quarter turns plus a small angle."""
    square = angle * angle
    value = select((quarters & 1) == 0, angle * polynomial(square, _SIN), polynomial(square, _COS))
    return (value.bitcast(UINT32) ^ ((quarters >> 1) << 31)).bitcast(FLOAT32)


@float32_only
def sin(x: Expr) -> Expr:
    quarters, angle = _reduce(x)
    return _sine(select(bits(x) < 0, quarters + 2, quarters), angle)


@float32_only
def cos(x: Expr) -> Expr:
    quarters, angle = _reduce(x)
    return _sine(quarters + 1, angle)


@float32_only
def tan(x: Expr) -> Expr:
    return sin(x) / cos(x)


@float32_only
def atan2(y: Expr, x: Expr) -> Expr:
    steep = abs(y) > abs(x)
    short, long = select(steep, abs(x), abs(y)), select(steep, abs(y), abs(x))
    # Two zeros and two infinities have no quotient, but they do have an angle.
    slope = select(short == 0, 0.0, select(short == long, 1.0, divide(short, long)))
    angle = slope * polynomial(slope * slope, _ATAN)
    angle = select(steep, math.pi / 2 - angle, angle)
    angle = select(bits(x) < 0, math.pi - angle, angle)
    return select(isnan(x) | isnan(y), math.nan, copysign(angle, y))


@float32_only
def atan(x: Expr) -> Expr:
    return atan2(x, constant(1, FLOAT32))


@float32_only
def asin(x: Expr) -> Expr:
    return atan2(x, sqrt((1 - x) * (1 + x)))


@float32_only
def acos(x: Expr) -> Expr:
    return atan2(sqrt((1 - x) * (1 + x)), x)
