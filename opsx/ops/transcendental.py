"""Elementwise transcendental functions of floats."""

from typing import Any

from opsx.core.op import Array, Operand, op, primitive
from opsx.ops.checks import require_kind

__all__ = ["exp"]


def unary_float(x: Any) -> Any:
    """Return the running primitive of one float, whose result is like it."""
    require_kind("f", x=x)
    return primitive([x], x.shape, x.dtype)


@op
def exp(x: Operand) -> Array:
    """Return e to the power of `x`."""
    return unary_float(x)
