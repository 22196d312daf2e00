"""Elementwise arithmetic. Operands broadcast and promote; integers wrap."""

from typing import Any

from opsx.core.dtypes import FLOAT32
from opsx.core.op import Array, Operand, op, primitive
from opsx.ops.checks import broadcast, require_kind

__all__ = ["add", "divide", "multiply", "subtract"]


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
