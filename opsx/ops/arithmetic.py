"""Elementwise arithmetic. Operands broadcast and promote; integers wrap."""

from typing import Any

from opsx.core.dtypes import FLOAT32
from opsx.core.op import Array, Operand, op, primitive
from opsx.core.trace import read
from opsx.ops.checks import broadcast, require_kind

__all__ = [
    "abs",
    "absolute_difference",
    "add",
    "clip",
    "copysign",
    "divide",
    "floor_divide",
    "fmod",
    "maximum",
    "minimum",
    "mod",
    "multiply",
    "negative",
    "positive",
    "pow",
    "power",
    "reciprocal",
    "remainder",
    "sign",
    "square",
    "squared_difference",
    "subtract",
    "trunc_divide",
]


def unary(x: Any, kinds: str = "iuf") -> Any:
    """Return the running primitive of one operand, whose result is like it."""
    require_kind(kinds, x=x)
    return primitive([x], x.shape, x.dtype)


def binary(x: Any, y: Any, kinds: str = "iuf") -> Any:
    """Return the running primitive of two promoted operands, whose result has their dtype."""
    require_kind(kinds, x=x)
    return primitive([x, y], broadcast(x=x, y=y), x.dtype)


@op
def add(x: Operand, y: Operand) -> Array:
    """Return `x + y`. On booleans it is `or`, as in NumPy."""
    return binary(x, y, "biuf")


@op
def subtract(x: Operand, y: Operand) -> Array:
    """Return `x - y`."""
    return binary(x, y)


@op
def multiply(x: Operand, y: Operand) -> Array:
    """Return `x * y`. On booleans it is `and`, as in NumPy."""
    return binary(x, y, "biuf")


@op
def divide(x: Operand, y: Operand) -> Array:
    """Return `x / y`. Integers give float32."""
    return primitive([x, y], broadcast(x=x, y=y), x.dtype if x.dtype.kind == "f" else FLOAT32)


@op
def floor_divide(x: Operand, y: Operand) -> Array:
    """Return `x // y`, rounded toward minus infinity. An integer divided by 0 gives 0."""
    return binary(x, y)


@op
def trunc_divide(x: Operand, y: Operand) -> Array:
    """Return the quotient of integers, rounded toward zero as in C. Dividing by 0 gives 0."""
    return binary(x, y, "iu")


@op
def mod(x: Operand, y: Operand) -> Array:
    """Return `x % y`, with the sign of `y` as in Python. An integer modulo 0 is 0."""
    return binary(x, y)


@op
def fmod(x: Operand, y: Operand) -> Array:
    """Return the exact remainder with the sign of `x`, as in C. An integer modulo 0 is 0."""
    return binary(x, y)


@op(widens=True)
def pow(x: Operand, y: Operand) -> Array:
    """Return `x ** y`, with C's special cases: `pow(x, 0)` and `pow(1, y)` are always 1.

    A negative integer power is truncated, so it is 0 unless `x` is 1 or -1.
    """
    require_kind("iuf", x=x)
    # Models spell squares and cubes as powers, and products are far cheaper.
    if y.known and y.size == 1 and y.ndim <= x.ndim and (n := read(y).item()) in (2, 3):
        return x * x if n == 2 else x * x * x
    return _power(x, y)


@op
def _power(x: Operand, y: Operand) -> Array:
    return binary(x, y)


@op
def minimum(x: Operand, y: Operand) -> Array:
    """Return the lesser of `x` and `y`, or NaN if either is."""
    return binary(x, y, "biuf")


@op
def maximum(x: Operand, y: Operand) -> Array:
    """Return the greater of `x` and `y`, or NaN if either is."""
    return binary(x, y, "biuf")


@op
def clip(x: Operand, min: Operand | None = None, max: Operand | None = None) -> Array:
    """Limit `x` to the bounds that are given. `max` wins where they cross; NaN propagates."""
    x = x if min is None else maximum(x, min)
    return x if max is None else minimum(x, max)


@op(widens=True)
def squared_difference(x: Operand, y: Operand) -> Array:
    """Return `(x - y) ** 2`."""
    return square(subtract(x, y))


@op
def absolute_difference(x: Operand, y: Operand) -> Array:
    """Return the distance between `x` and `y`, which is right for unsigned integers too."""
    return maximum(x, y) - minimum(x, y) if x.dtype.kind != "f" else abs(subtract(x, y))


@op
def copysign(x: Operand, y: Operand) -> Array:
    """Return the magnitude of the float `x` with the sign of `y`."""
    return binary(x, y, "f")


@op
def negative(x: Operand) -> Array:
    """Return `-x`."""
    return unary(x)


@op
def positive(x: Operand) -> Array:
    """Return `+x`, a copy."""
    require_kind("iuf", x=x)
    return x


@op
def abs(x: Operand) -> Array:
    """Return the magnitude of `x`. The least signed integer wraps to itself."""
    return unary(x, "biuf")


@op
def sign(x: Operand) -> Array:
    """Return -1, 0 or 1 by the sign of `x`, and NaN for NaN."""
    return unary(x)


@op
def square(x: Operand) -> Array:
    """Return `x * x`."""
    require_kind("iuf", x=x)
    return multiply(x, x)


@op
def reciprocal(x: Operand) -> Array:
    """Return `1 / x`. Integers give float32."""
    return divide(1, x)


power, remainder = pow, mod
