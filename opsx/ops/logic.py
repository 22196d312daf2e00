"""Elementwise logic, and operations on the bits of integers and booleans."""

from opsx.core.dtypes import BOOL
from opsx.core.op import Array, Operand, op
from opsx.ops.arithmetic import binary, unary
from opsx.ops.selection import astype

__all__ = [
    "bitwise_and",
    "bitwise_invert",
    "bitwise_left_shift",
    "bitwise_or",
    "bitwise_right_shift",
    "bitwise_xor",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
]


@op
def bitwise_and(x: Operand, y: Operand) -> Array:
    """Return `x & y`."""
    return binary(x, y, "biu")


@op
def bitwise_or(x: Operand, y: Operand) -> Array:
    """Return `x | y`."""
    return binary(x, y, "biu")


@op
def bitwise_xor(x: Operand, y: Operand) -> Array:
    """Return `x ^ y`."""
    return binary(x, y, "biu")


@op
def bitwise_invert(x: Operand) -> Array:
    """Return `~x`. On booleans it is `not`."""
    return unary(x, "biu")


@op
def bitwise_left_shift(x: Operand, y: Operand) -> Array:
    """Return `x << y`. A count that is negative, or the width of the dtype or more, gives 0."""
    return binary(x, y, "iu")


@op
def bitwise_right_shift(x: Operand, y: Operand) -> Array:
    """Return `x >> y`, which keeps the sign.

    A count that is negative, or the width of the dtype or more, gives 0, or -1 for a negative `x`.
    """
    return binary(x, y, "iu")


@op
def logical_and(x: Array, y: Array) -> Array:
    """Return whether both `x` and `y` are not zero."""
    return bitwise_and(astype(x, BOOL), astype(y, BOOL))


@op
def logical_or(x: Array, y: Array) -> Array:
    """Return whether `x` or `y` is not zero."""
    return bitwise_or(astype(x, BOOL), astype(y, BOOL))


@op
def logical_xor(x: Array, y: Array) -> Array:
    """Return whether exactly one of `x` and `y` is not zero."""
    return bitwise_xor(astype(x, BOOL), astype(y, BOOL))


@op
def logical_not(x: Array) -> Array:
    """Return whether `x` is zero."""
    return bitwise_invert(astype(x, BOOL))
