"""Elementwise transcendental functions of floats. Outside its domain, a function gives NaN."""

from opsx.core.op import Array, Operand, op
from opsx.ops.arithmetic import binary, maximum, minimum, unary
from opsx.ops.checks import broadcast, require_kind
from opsx.ops.comparison import isinf
from opsx.ops.selection import where

__all__ = [
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cos",
    "cosh",
    "erf",
    "erfc",
    "exp",
    "expm1",
    "hypot",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "rsqrt",
    "sin",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
]


@op
def exp(x: Operand) -> Array:
    """Return e to the power of `x`."""
    return unary(x, "f")


@op
def expm1(x: Operand) -> Array:
    """Return `exp(x) - 1`, accurately for small `x`."""
    return unary(x, "f")


@op
def log(x: Operand) -> Array:
    """Return the natural logarithm of `x`."""
    return unary(x, "f")


@op
def log1p(x: Operand) -> Array:
    """Return `log(1 + x)`, accurately for small `x`."""
    return unary(x, "f")


@op
def log2(x: Operand) -> Array:
    """Return the logarithm of `x` to base 2."""
    return unary(x, "f")


@op
def log10(x: Operand) -> Array:
    """Return the logarithm of `x` to base 10."""
    return unary(x, "f")


@op
def sqrt(x: Operand) -> Array:
    """Return the square root of `x`."""
    return unary(x, "f")


@op
def rsqrt(x: Operand) -> Array:
    """Return `1 / sqrt(x)`."""
    return unary(x, "f")


@op
def sin(x: Operand) -> Array:
    """Return the sine of `x`, an angle in radians of any size."""
    return unary(x, "f")


@op
def cos(x: Operand) -> Array:
    """Return the cosine of `x`, an angle in radians of any size."""
    return unary(x, "f")


@op
def tan(x: Operand) -> Array:
    """Return the tangent of `x`, an angle in radians of any size."""
    return unary(x, "f")


@op
def asin(x: Operand) -> Array:
    """Return the inverse sine of `x`, in [-pi/2, pi/2]."""
    return unary(x, "f")


@op
def acos(x: Operand) -> Array:
    """Return the inverse cosine of `x`, in [0, pi]."""
    return unary(x, "f")


@op
def atan(x: Operand) -> Array:
    """Return the inverse tangent of `x`, in [-pi/2, pi/2]."""
    return unary(x, "f")


@op
def sinh(x: Operand) -> Array:
    """Return the hyperbolic sine of `x`."""
    return unary(x, "f")


@op
def cosh(x: Operand) -> Array:
    """Return the hyperbolic cosine of `x`."""
    return unary(x, "f")


@op
def tanh(x: Operand) -> Array:
    """Return the hyperbolic tangent of `x`."""
    return unary(x, "f")


@op
def asinh(x: Operand) -> Array:
    """Return the inverse hyperbolic sine of `x`."""
    return unary(x, "f")


@op
def acosh(x: Operand) -> Array:
    """Return the inverse hyperbolic cosine of `x`."""
    return unary(x, "f")


@op
def atanh(x: Operand) -> Array:
    """Return the inverse hyperbolic tangent of `x`."""
    return unary(x, "f")


@op
def erf(x: Operand) -> Array:
    """Return the error function of `x`."""
    return unary(x, "f")


@op
def erfc(x: Operand) -> Array:
    """Return `1 - erf(x)`, accurately for large `x`."""
    return unary(x, "f")


@op
def atan2(y: Operand, x: Operand) -> Array:
    """Return the angle of the point (`x`, `y`), in [-pi, pi]. The signs of zeros count."""
    broadcast(y=y, x=x)
    return binary(y, x, "f")


@op(widens=True)
def hypot(x: Operand, y: Operand) -> Array:
    """Return `sqrt(x ** 2 + y ** 2)`, without overflow or underflow on the way."""
    require_kind("f", x=x)
    x, y = abs(x), abs(y)
    long, short = maximum(x, y), minimum(x, y)
    ratio = where(long == 0, 0, short / long)
    return where(isinf(x) | isinf(y), float("inf"), long * sqrt(1 + ratio * ratio))


@op(widens=True)
def logaddexp(x: Operand, y: Operand) -> Array:
    """Return `log(exp(x) + exp(y))`, without overflow."""
    require_kind("f", x=x)
    gap = where(x == y, 0, abs(x - y))  # Equal infinities have no difference.
    return maximum(x, y) + log1p(exp(-gap))
