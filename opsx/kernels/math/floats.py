"""What the float functions share: polynomials, signs, and the tests of special values.

The tests read bits, because a GLSL compiler may assume that no float is NaN or infinite.
"""

import functools
from collections.abc import Callable, Sequence

from opsx.core.dtypes import FLOAT32, FLOAT64, INT32, INT64
from opsx.kernels.expr import Expr, as_expr, builtin, constant, join, multiply_add, select


def float32_only(function: Callable[..., Expr]) -> Callable[..., Expr]:
    """Leave float64 to OpenCL's function of the same name, whose accuracy is specified."""

    @functools.wraps(function)
    def either(*operands: Expr) -> Expr:
        if operands[0].dtype != FLOAT64:
            return function(*operands)
        # In PoCL's vector functions, a special value in one lane can spoil the others.
        lanes = range(max(x.lanes for x in operands))
        return join([builtin(function.__name__, *(x[at] for x in operands)) for at in lanes])

    return either


def polynomial(x: Expr, coefficients: Sequence[float]) -> Expr:
    """Evaluate a polynomial whose coefficients start with the constant term."""
    total = constant(coefficients[-1], x.dtype)
    for coefficient in reversed(coefficients[:-1]):
        total = multiply_add(total, x, coefficient)
    return total


def bits(x: Expr) -> Expr:
    """Return the bits of a float as a signed integer, which is negative where its sign is minus."""
    return x.bitcast(INT32 if x.dtype == FLOAT32 else INT64)


def magnitude_bits(x: Expr) -> Expr:
    """Return the bits of `abs(x)`, which are ordered as the magnitudes are, with NaN last."""
    return bits(x) & ((1 << (8 * x.dtype.itemsize - 1)) - 1)


def copysign(x: Expr | float, sign: Expr) -> Expr:
    # Not a blend of bits, which LLVM 15 miscompiles under a select for AVX-512.
    size = abs(as_expr(x, sign.dtype))
    return select(bits(sign) < 0, -size, size)


def _infinity_bits(x: Expr) -> int:
    return 0xFF << 23 if x.dtype == FLOAT32 else 0x7FF << 52


def isinf(x: Expr) -> Expr:
    return magnitude_bits(x) == _infinity_bits(x)


def isfinite(x: Expr) -> Expr:
    return magnitude_bits(x) < _infinity_bits(x)
