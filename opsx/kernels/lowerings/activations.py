"""Lowerings of activation functions."""

from opsx.kernels.expr import Expr, select
from opsx.kernels.rules import elementwise
from opsx.ops import activations


@elementwise(activations.prelu, cost=2)
def prelu(x: Expr, alpha: Expr) -> Expr:
    return select(x < 0, alpha * x, x)
