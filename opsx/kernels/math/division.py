"""Quotients and remainders, defined for every pair of operands."""

import math

import numpy as np

from opsx.core.dtypes import FLOAT32
from opsx.kernels.conversions import truncate
from opsx.kernels.expr import Expr, builtin, isnan, select, strict
from opsx.kernels.ir import current
from opsx.kernels.math.floats import copysign, float32_only, isfinite, magnitude_bits


def divide(x: Expr, y: Expr) -> Expr:
    """Return `x / y` of floats.

    GLSL may multiply by the reciprocal, which for a divisor above 2^126 is denormal, and so 0.
    """
    tame = y.literal is not None and abs(y.literal) <= 2.0**126
    if x.dtype != FLOAT32 or tame or "exact_division" in current().capabilities.features:
        return x / y
    scale = select(abs(y) > 2.0**126, 0.25, 1.0)
    return (x * scale) / (y * scale)


def truncated(x: Expr, y: Expr) -> tuple[Expr, Expr]:
    """Return the quotient of integers toward zero, and the remainder. Both are 0 if `y` is."""
    # The magnitude of the least signed integer only fits the unsigned dtype.
    unsigned = np.dtype(f"u{x.dtype.itemsize}")
    top, bottom = abs(x).astype(unsigned), abs(y).astype(unsigned)
    quotient = select(y == 0, 0, top // select(y == 0, 1, bottom)).astype(x.dtype)
    if x.dtype.kind == "i":
        quotient = select((x ^ y) < 0, -quotient, quotient)
    return quotient, select(y == 0, 0, x - quotient * y)


@float32_only
def fmod(x: Expr, y: Expr) -> Expr:
    """Return the exact remainder: `x`'s mantissa times a power of two, modulo that of `y`."""
    x_bits, y_bits = magnitude_bits(x), magnitude_bits(y)
    mantissa, modulus = ((each & 0x7F_FFFF) | 0x80_0000 for each in (x_bits, y_bits))
    inverse = 1 / modulus.astype(FLOAT32)

    def times(a: Expr, b: Expr) -> Expr:
        # The estimated quotient is a few units off, so the rest fits 32 bits; the product wraps.
        rest = a * b - truncate(a.astype(FLOAT32) * b.astype(FLOAT32) * inverse) * modulus
        return rest - truncate(builtin("rint", rest.astype(FLOAT32) * inverse)) * modulus

    gap = ((x_bits >> 23) - (y_bits >> 23)) & 255
    power = 1 << (gap >> 4)
    for bit in 3, 2, 1, 0:
        power = times(power, power << ((gap >> bit) & 1))
    rest = times(mantissa, power)
    rest = select(rest < 0, rest + modulus, rest).astype(FLOAT32)
    exact = strict(rest * 2.0**-23) * (y_bits & (0xFF << 23)).bitcast(FLOAT32)
    undefined = ~isfinite(x) | isnan(y) | (y_bits < 0x80_0000)
    return select(undefined, math.nan, select(x_bits < y_bits, x, copysign(exact, x)))


def floored(x: Expr, y: Expr) -> tuple[Expr, Expr]:
    """Return `divmod(x, y)`, as NumPy defines it."""
    floats = x.dtype.kind == "f"
    if floats:
        rest = fmod(x, y)
        quotient = builtin("rint", divide(x - rest, y))
    else:
        quotient, rest = truncated(x, y)
    wrong_side = ((rest < 0) & (y > 0)) | ((rest > 0) & (y < 0))
    quotient, rest = select(wrong_side, quotient - 1, quotient), select(wrong_side, rest + y, rest)
    return (select(y == 0, x / y, quotient), copysign(rest, y)) if floats else (quotient, rest)
