"""Elementwise comparisons and tests, which give booleans. NaN is unordered and unequal."""

from typing import Any

from opsx.core.dtypes import BOOL
from opsx.core.op import Array, Operand, op, primitive
from opsx.ops.arithmetic import copysign
from opsx.ops.checks import broadcast

__all__ = [
    "equal",
    "greater",
    "greater_equal",
    "isfinite",
    "isinf",
    "isnan",
    "less",
    "less_equal",
    "not_equal",
    "signbit",
]


def _test(**operands: Any) -> Any:
    return primitive(list(operands.values()), broadcast(**operands), BOOL)


@op
def equal(x: Operand, y: Operand) -> Array:
    """Return `x == y`."""
    return _test(x=x, y=y)


@op
def not_equal(x: Operand, y: Operand) -> Array:
    """Return `x != y`."""
    return _test(x=x, y=y)


@op
def less(x: Operand, y: Operand) -> Array:
    """Return `x < y`."""
    return _test(x=x, y=y)


@op
def less_equal(x: Operand, y: Operand) -> Array:
    """Return `x <= y`."""
    return _test(x=x, y=y)


@op
def greater(x: Operand, y: Operand) -> Array:
    """Return `x > y`."""
    return _test(x=x, y=y)


@op
def greater_equal(x: Operand, y: Operand) -> Array:
    """Return `x >= y`."""
    return _test(x=x, y=y)


@op
def isnan(x: Operand) -> Array:
    """Return whether `x` is NaN."""
    return _test(x=x)


@op
def isinf(x: Operand) -> Array:
    """Return whether `x` is infinite, of either sign."""
    return _test(x=x)


@op
def isfinite(x: Operand) -> Array:
    """Return whether `x` is neither infinite nor NaN."""
    return _test(x=x)


@op
def signbit(x: Operand) -> Array:
    """Return whether the sign of `x` is minus, as it is for -0.0."""
    return less(copysign(1, x) if x.dtype.kind == "f" else x, False)
