"""Rounding to whole numbers. The dtype stays, so integers come back as they are."""

from opsx.core.op import Array, Operand, op
from opsx.ops.arithmetic import unary

__all__ = ["ceil", "floor", "round", "trunc"]


@op
def floor(x: Operand) -> Array:
    """Round `x` toward minus infinity."""
    return unary(x)


@op
def ceil(x: Operand) -> Array:
    """Round `x` toward plus infinity."""
    return unary(x)


@op
def trunc(x: Operand) -> Array:
    """Round `x` toward zero."""
    return unary(x)


@op
def round(x: Operand) -> Array:
    """Round `x` to the nearest whole number, and halves to the even one."""
    return unary(x)
