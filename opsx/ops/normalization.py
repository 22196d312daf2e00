"""Normalisation layers. Channels are on axis 1, and variances are not corrected for bias."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from opsx.core.errors import ArgumentError
from opsx.core.op import Array, Number, Operand, op
from opsx.ops import reductions
from opsx.ops.arithmetic import add, maximum, square
from opsx.ops.checks import Axes, as_axes, as_axis, as_int, as_ints, as_real, require_kind
from opsx.ops.layout import pad
from opsx.ops.transcendental import rsqrt, sqrt
from opsx.ops.views import _region, reshape

__all__ = [
    "batch_norm",
    "group_norm",
    "instance_norm",
    "layer_norm",
    "local_response_norm",
    "normalize",
    "rms_norm",
]


@op(widens=True)
def batch_norm(
    x: Operand,
    running_mean: Operand | None = None,
    running_var: Operand | None = None,
    weight: Operand | None = None,
    bias: Operand | None = None,
    *,
    eps: Number = 1e-5,
) -> Array:
    """Return `(x - running_mean) / sqrt(running_var + eps) * weight + bias`, by channel.

    Without the two running statistics, those of the batch itself are used.
    """
    mean, variance, weight, bias = _by_channel(
        x, running_mean=running_mean, running_var=running_var, weight=weight, bias=bias
    )
    if (mean is None) != (variance is None):
        raise ArgumentError("give both running_mean and running_var, or neither.")
    if mean is None:
        return _affine(_standardize(x, (0, *range(2, x.ndim)), eps), weight, bias)
    return _affine(x - mean, _affine(_inverse_root(variance, eps), weight), bias)


@op(widens=True)
def instance_norm(
    x: Operand, weight: Operand | None = None, bias: Operand | None = None, eps: Number = 1e-5
) -> Array:
    """Give each channel of each sample mean 0 and variance 1, then scale and shift by channel."""
    weight, bias = _by_channel(x, weight=weight, bias=bias)
    return _affine(_standardize(x, tuple(range(2, x.ndim)), eps), weight, bias)


@op(widens=True)
def group_norm(
    x: Operand,
    num_groups: int,
    weight: Operand | None = None,
    bias: Operand | None = None,
    eps: Number = 1e-5,
) -> Array:
    """Give each group of a sample's channels mean 0 and variance 1, then scale and shift.

    `weight` and `bias` have an entry for each channel.
    """
    weight, bias = _by_channel(x, weight=weight, bias=bias)
    groups = as_int(num_groups, "num_groups", least=1)
    if x.shape[1] % groups != 0:
        raise ArgumentError(f"num_groups {groups} must divide the channels of x {x.shape}.")
    split = (groups, x.shape[1] // groups)
    grouped = reshape(x, (x.shape[0], *split, math.prod(x.shape[2:])))
    weight, bias = (p if p is None else reshape(p, (*split, 1)) for p in (weight, bias))
    return reshape(_affine(_standardize(grouped, (2, 3), eps), weight, bias), x.shape)


@op(widens=True)
def layer_norm(
    x: Operand,
    normalized_shape: int | Sequence[int],
    weight: Operand | None = None,
    bias: Operand | None = None,
    eps: Number = 1e-5,
) -> Array:
    """Give the last axes, of `normalized_shape`, mean 0 and variance 1, then scale and shift.

    `weight` and `bias` broadcast to the shape of `x`.
    """
    axes = _last_axes(x, normalized_shape, weight=weight, bias=bias)
    return _affine(_standardize(x, axes, eps), weight, bias)


@op(widens=True)
def rms_norm(
    x: Operand,
    normalized_shape: int | Sequence[int],
    weight: Operand | None = None,
    eps: Number | None = None,
) -> Array:
    """Return `x / sqrt(mean(x ** 2) + eps) * weight` over the last axes, of `normalized_shape`.

    `eps` defaults to the machine epsilon of float32, or of float64 for a float64 `x`.
    """
    axes = _last_axes(x, normalized_shape, weight=weight)
    eps = float(np.finfo(x.dtype).eps) if eps is None else as_real(eps, "eps", "at least 0")
    return _affine(x * rsqrt(reductions.mean(square(x), axes, keepdims=True) + eps), weight)


@op(widens=True)
def normalize(x: Operand, p: float = 2, axis: Axes = 1, eps: Number = 1e-12) -> Array:
    """Divide `x` by its `p`-norm along `axis`, or by `eps` if that is greater. `p` may be inf."""
    require_kind("f", x=x)
    if not isinstance(p, int | float) or not p > 0:
        raise ArgumentError(f"p must be a positive number, not {p!r}.")
    axes = as_axes(axis, x.ndim)
    if x.size == 0:
        return x
    if p == math.inf:
        norm = reductions.max(abs(x), axes, keepdims=True)
    else:
        total = reductions.sum(abs(x) if p == 1 else abs(x) ** p, axes, keepdims=True)
        norm = total if p == 1 else sqrt(total) if p == 2 else total ** (1 / p)
    return x / maximum(norm, as_real(eps, "eps", "at least 0"))


@op(widens=True)
def local_response_norm(
    x: Operand,
    size: int,
    alpha: Number = 1e-4,
    beta: Number = 0.75,
    k: Number = 1.0,
    *,
    axis: int = 1,
    before: int | None = None,
) -> Array:
    """Return `x / (k + alpha / size * s) ** beta`; `s` adds the squares of `size` channels.

    Of those, `before` precede the element's own: by default `size // 2`, as in PyTorch. ONNX has
    `(size - 1) // 2`. Channels beyond the ends of `axis` count as zeros.
    """
    require_kind("f", x=x)
    axis, size = as_axis(axis, x.ndim), as_int(size, "size", least=1)
    before = size // 2 if before is None else as_int(before, "before", least=0)
    if before >= size:
        raise ArgumentError(f"before must be less than size {size}, not {before}.")

    def along(offset: int) -> tuple[int, ...]:
        return tuple(offset if a == axis else 0 for a in range(x.ndim))

    # A window that reaches past all the channels gains only zeros.
    reach = x.shape[axis] - 1 if x.size else 0
    before, after = min(before, reach), min(size - 1 - before, reach)
    padded = pad(x, tuple(zip(along(before), along(after), strict=True)))
    shifts = range(before + 1 + after)
    total = functools.reduce(add, (square(_region(padded, along(i), x.shape)) for i in shifts))
    return x * (as_real(k) + as_real(alpha) / size * total) ** -as_real(beta)


def _inverse_root(variance: Any, eps: Any) -> Any:
    return rsqrt(variance + as_real(eps, "eps", "at least 0"))


def _standardize(x: Any, axes: tuple[int, ...], eps: Any) -> Any:
    # Two passes, because mean(x ** 2) - mean(x) ** 2 cancels when the mean is large.
    centred = x - reductions.mean(x, axes, keepdims=True)
    return centred * _inverse_root(reductions.mean(square(centred), axes, keepdims=True), eps)


def _affine(x: Any, weight: Any, bias: Any = None) -> Any:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _by_channel(x: Any, **parameters: Any) -> list[Any]:
    """Check that each parameter has an entry for each channel, and shape it to broadcast."""
    require_kind("f", x=x)
    if x.ndim < 2:
        raise ArgumentError(f"x must have the shape (batch, channels, ...), not {x.shape}.")
    for name, parameter in parameters.items():
        if parameter is not None and parameter.shape != x.shape[1:2]:
            raise ArgumentError(
                f"{name} must have the shape {x.shape[1:2]}, an entry for each channel of "
                f"x {x.shape}, not {parameter.shape}."
            )
    column = x.shape[1:2] + (1,) * (x.ndim - 2)
    return [p if p is None else reshape(p, column) for p in parameters.values()]


def _last_axes(x: Any, normalized_shape: Any, **parameters: Any) -> tuple[int, ...]:
    """Return the axes that `normalized_shape` covers, having checked it and the parameters."""
    require_kind("f", x=x)
    shape = as_ints(normalized_shape, "normalized_shape")
    if not shape or x.shape[-len(shape) :] != shape:
        raise ArgumentError(f"normalized_shape {shape} must be the last sizes of x {x.shape}.")
    for name, parameter in parameters.items():
        sizes = () if parameter is None else parameter.shape
        pairs = zip(reversed(sizes), reversed(x.shape), strict=False)
        if len(sizes) > x.ndim or any(n != 1 and n != full for n, full in pairs):
            raise ArgumentError(f"cannot broadcast {name} {sizes} to x {x.shape}.")
    return tuple(range(x.ndim - len(shape), x.ndim))
