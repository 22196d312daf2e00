"""Activation functions."""

from opsx.core.errors import ArgumentError
from opsx.core.op import Array, Operand, op, primitive
from opsx.ops import reductions
from opsx.ops.checks import as_axis, broadcast, require_kind
from opsx.ops.transcendental import exp

__all__ = ["prelu", "softmax"]


@op
def prelu(x: Operand, alpha: Operand) -> Array:
    """Scale the negative values of `x` by `alpha`. The two broadcast together."""
    require_kind("f", x=x)
    try:
        shape = broadcast(x=x, alpha=alpha)
    except ArgumentError as error:
        if x.ndim > 2 and alpha.shape == x.shape[1:2]:
            column = alpha.shape + (1,) * (x.ndim - 2)
            advice = f"For one slope per channel, reshape alpha to {column}."
            raise ArgumentError(f"{error} {advice}") from None
        raise
    return primitive([x, alpha], shape, x.dtype)


@op(widens=True)
def softmax(x: Operand, axis: int = -1) -> Array:
    """Return `exp(x)` scaled to sum to 1 along `axis`, without overflow."""
    require_kind("f", x=x)
    axis = as_axis(axis, x.ndim)
    if x.size == 0:
        return x
    powers = exp(x - reductions.max(x, axis, keepdims=True))
    return powers * (1 / reductions.sum(powers, axis, keepdims=True))
