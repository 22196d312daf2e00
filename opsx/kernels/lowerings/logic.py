"""Lowerings of bitwise operations."""

import operator

from opsx.kernels.expr import Expr, select, strict
from opsx.kernels.rules import elementwise
from opsx.ops import logic

OPERATORS = [
    elementwise(logic.bitwise_or)(operator.or_),
    elementwise(logic.bitwise_xor)(operator.xor),
    elementwise(logic.bitwise_invert)(operator.invert),
]


@elementwise(logic.bitwise_and)
def bitwise_and(x: Expr, y: Expr) -> Expr:
    # For AVX-512, LLVM 15 miscompiles `select(c, a & mask | b & ~mask, a)` if it knows the mask.
    x, y = (each if each.literal in (None, 0, 1) else strict(each) for each in (x, y))
    return x & y


def _count(count: Expr) -> tuple[Expr, Expr]:
    """Return whether a shift's count is within the width, and a count that always is."""
    most = 8 * count.dtype.itemsize - 1
    within = (count & most) == count
    return within, select(within, count, most)


@elementwise(logic.bitwise_left_shift, cost=3)
def left_shift(x: Expr, y: Expr) -> Expr:
    within, count = _count(y)
    return select(within, x << count, 0)


@elementwise(logic.bitwise_right_shift, cost=3)
def right_shift(x: Expr, y: Expr) -> Expr:
    within, count = _count(y)
    return x >> count if x.dtype.kind == "i" else select(within, x >> count, 0)
