"""Activation functions."""

import math
from typing import Any, Literal

from opsx.core.errors import ArgumentError
from opsx.core.op import Array, Number, Operand, op, primitive
from opsx.ops import reductions
from opsx.ops.arithmetic import clip, maximum, minimum
from opsx.ops.checks import as_axis, as_real, broadcast, require_choice, require_kind
from opsx.ops.selection import where
from opsx.ops.statistics import log_of_powers
from opsx.ops.transcendental import erfc, exp, expm1, log1p

__all__ = [
    "celu",
    "elu",
    "gelu",
    "hard_sigmoid",
    "hard_swish",
    "leaky_relu",
    "log_sigmoid",
    "log_softmax",
    "mish",
    "prelu",
    "relu",
    "relu6",
    "selu",
    "sigmoid",
    "silu",
    "softmax",
    "softplus",
    "softsign",
]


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


@op
def relu(x: Operand) -> Array:
    """Return `max(x, 0)`. NaN passes through."""
    require_kind("iuf", x=x)
    return maximum(x, 0)


@op
def relu6(x: Operand) -> Array:
    """Limit `x` to [0, 6]. NaN passes through."""
    require_kind("iuf", x=x)
    return clip(x, 0, 6)


@op(widens=True)
def leaky_relu(x: Operand, negative_slope: Number = 0.01) -> Array:
    """Scale the negative values of `x` by `negative_slope`."""
    require_kind("f", x=x)
    return prelu(x, as_real(negative_slope))


@op(widens=True)
def elu(x: Operand, alpha: Number = 1.0) -> Array:
    """Return `x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""
    require_kind("f", x=x)
    return where(x > 0, x, as_real(alpha) * expm1(x))


@op(widens=True)
def celu(x: Operand, alpha: Number = 1.0) -> Array:
    """Return `x` where it is positive, and `alpha * (exp(x / alpha) - 1)` elsewhere."""
    require_kind("f", x=x)
    alpha = as_real(alpha, "alpha", "nonzero")
    return where(x > 0, x, alpha * expm1(x / alpha))


@op(widens=True)
def selu(
    x: Operand, alpha: Number = 1.6732632423543772, scale: Number = 1.0507009873554805
) -> Array:
    """Return `scale * elu(x, alpha)`. The defaults make a network self-normalising."""
    return as_real(scale) * elu(x, alpha)


@op(widens=True)
def gelu(x: Operand, approximate: Literal["none", "tanh"] = "none") -> Array:
    """Return `x` times the normal distribution function of `x`, or its `"tanh"` approximation."""
    require_kind("f", x=x)
    require_choice("approximate", approximate, ("none", "tanh"))
    # Both forms avoid 1 + erf and 1 + tanh, which cancel for negative x.
    if approximate == "none":
        return 0.5 * x * erfc(x * -math.sqrt(0.5))
    slope = -math.sqrt(8 / math.pi)
    return x / (1 + exp(x * (slope + slope * 0.044715 * (x * x))))


@op(widens=True)
def sigmoid(x: Operand) -> Array:
    """Return `1 / (1 + exp(-x))`."""
    require_kind("f", x=x)
    return 1 / (1 + exp(-x))


@op(widens=True)
def log_sigmoid(x: Operand) -> Array:
    """Return `log(sigmoid(x))`, without underflow."""
    require_kind("f", x=x)
    return minimum(x, 0) - log1p(exp(-abs(x)))


@op(widens=True)
def silu(x: Operand) -> Array:
    """Return `x * sigmoid(x)`, also known as swish."""
    require_kind("f", x=x)
    return x / (1 + exp(-x))


@op(widens=True)
def hard_sigmoid(x: Operand, alpha: Number = 1 / 6, beta: Number = 0.5) -> Array:
    """Return `alpha * x + beta`, limited to [0, 1]."""
    require_kind("f", x=x)
    return clip(x * as_real(alpha) + as_real(beta), 0, 1)


@op(widens=True)
def hard_swish(x: Operand) -> Array:
    """Return `x * relu6(x + 3) / 6`."""
    require_kind("f", x=x)
    return x * (relu6(x + 3) * (1 / 6))


@op(widens=True)
def softplus(x: Operand, beta: Number = 1.0, threshold: Number = 20.0) -> Array:
    """Return `log(1 + exp(beta * x)) / beta`, or `x` where `beta * x` is above `threshold`."""
    require_kind("f", x=x)
    beta = as_real(beta, "beta", "nonzero")
    scaled = x * beta
    smooth = (maximum(scaled, 0) + log1p(exp(-abs(scaled)))) * (1 / beta)
    return where(scaled > as_real(threshold), x, smooth)


@op(widens=True)
def softsign(x: Operand) -> Array:
    """Return `x / (1 + abs(x))`."""
    require_kind("f", x=x)
    return x / (1 + abs(x))


@op(widens=True)
def mish(x: Operand) -> Array:
    """Return `x * tanh(softplus(x))`."""
    require_kind("f", x=x)
    # tanh(log(1 + e)) is a ratio of polynomials in e, and rounds to 1 from x = 20 on.
    e = exp(minimum(x, 20))
    grown = e * (e + 2)
    return x * (grown / (grown + 2))


def _below_peak(x: Any, axis: int) -> Any:
    """Return `x` less its maximum along `axis`, so that its exponential cannot overflow."""
    require_kind("f", x=x)
    axis = as_axis(axis, x.ndim)
    return x if x.size == 0 else x - reductions.max(x, axis, keepdims=True)


@op(widens=True)
def softmax(x: Operand, axis: int = -1) -> Array:
    """Return `exp(x)` scaled to sum to 1 along `axis`, without overflow."""
    powers = exp(_below_peak(x, axis))
    return powers * (1 / reductions.sum(powers, axis, keepdims=True))


@op(widens=True)
def log_softmax(x: Operand, axis: int = -1) -> Array:
    """Return `log(softmax(x, axis))`, without overflow or underflow."""
    shifted = _below_peak(x, axis)
    return shifted - log_of_powers(shifted, axis, keepdims=True)
