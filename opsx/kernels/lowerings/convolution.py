"""Convolutions: a contraction with the channels last, unless a special form is quicker."""

import math
from typing import Any

from opsx.core.device import Capabilities
from opsx.core.dtypes import DType
from opsx.core.op import Array, op, primitive
from opsx.core.spec import Shape, Signature
from opsx.core.trace import active
from opsx.kernels.lowering import Rewrite, Rule, lowering
from opsx.kernels.lowerings import winograd
from opsx.kernels.lowerings.linear import (
    are_bytes,
    contract,
    contract_bytes,
    has_wide_vectors,
    zeros_if_empty,
)
from opsx.kernels.schedules.contract.depthwise import Depthwise
from opsx.kernels.schedules.contract.product import is_padded
from opsx.ops import convolution
from opsx.ops.layout import pad
from opsx.ops.linear import _matmul
from opsx.ops.views import _stored, reshape, transpose
from opsx.ops.windows import Window, as_windows

_MOST_UNROLLED_TAPS = 49
_MANY_PIXELS = 32
_FEW_CHANNELS = 8
"""Below this, an input is read as it lies: turning it would cost more than it saves."""


@op
def _depthwise(
    x: Array, weight: Array, shape: Shape, dtype: DType, windows: Any, fill: Array | None = None
) -> Array:
    """Convolve each channel by itself, with `weight` (*taps, outputs)."""
    inputs = [x, weight] if fill is None else [x, weight, fill]
    return primitive(inputs, shape, dtype, windows=windows)


@lowering(_depthwise)
def depthwise(signature: Signature, _: Capabilities) -> Depthwise:
    return Depthwise(as_windows(signature.attributes["windows"]))


def _channels_last(x: Any, groups: int) -> Any:
    """Rearrange (images, channels, *lengths) as (groups, images, *lengths, channels / groups)."""
    x = reshape(x, (x.shape[0], groups, x.shape[1] // groups, *x.shape[2:]))
    return transpose(x, (1, 0, *range(3, x.ndim), 2))


def _padded(x: Any, windows: tuple[Window, ...], groups: int) -> Any:
    """Return `_channels_last` of `x` with its padding in memory, which spares a CPU the masks."""
    widths = [(window.before, window.after) for window in windows]
    if x.shape[1] // groups < _FEW_CHANNELS:
        return _channels_last(_stored(pad(x, [(0, 0), (0, 0), *widths])), groups)
    return _stored(pad(_channels_last(x, groups), [(0, 0), (0, 0), *widths, (0, 0)]))


def _as_contraction(
    x: Any, weight: Any, fill: Any, signature: Signature, capabilities: Capabilities
) -> Any:
    windows, groups = as_windows(signature.attributes["windows"]), signature.attributes["groups"]
    result, taps = signature.outputs[0], math.prod(window.size for window in windows)
    (images, outputs, *places), channels = result.shape, weight.shape[1]
    padded, by_words = any(map(is_padded, windows)), are_bytes(x, weight, result.dtype)
    if taps == 1 and not padded and all(window.stride == 1 for window in windows):
        places, windows = [math.prod(places)], (Window(1),)
        x = reshape(x, (*x.shape[:2], *places))
        lone = active().eager and has_wide_vectors(capabilities) and not by_words
        if lone and places[0] >= _MANY_PIXELS:
            # A lone result is stored with its pixels together, so they are best in the lanes.
            left = reshape(weight, (groups, outputs // groups, channels))
            right = reshape(x, (images, groups, channels, *places))
            return reshape(_matmul(left, right, result.dtype), result.shape)
    if padded and has_wide_vectors(capabilities) and not by_words:
        a, windows = _padded(x, windows, groups), tuple(Window(*w[:3]) for w in windows)
    else:
        a = _channels_last(x, groups)
    b = transpose(reshape(weight, (groups, outputs // groups, channels, taps)), (0, 3, 2, 1))
    b = reshape(b, (groups, taps * channels, outputs // groups))
    shape = (groups, images, *places, outputs // groups)
    if by_words:
        y = contract_bytes(a, b, shape, result.dtype, capabilities, windows, fill)
    else:
        dense = (taps > 1 or capabilities.schedule == "cpu") and channels >= _FEW_CHANNELS
        y = contract(a, b, shape, result.dtype, capabilities, windows, dense=dense)
    return reshape(transpose(y, (1, 0, -1, *range(2, y.ndim - 1))), result.shape)


@lowering(convolution._convolve)
def convolve(signature: Signature, capabilities: Capabilities) -> Rule:
    result, windows = signature.outputs[0], signature.attributes["windows"]

    def trace(x: Any, weight: Any, fill: Any = None) -> Any:
        taps = tuple(window.size for window in as_windows(windows))
        few_outputs = result.shape[1] < _FEW_CHANNELS * signature.attributes["groups"]
        if weight.shape[1] == 1 and few_outputs and math.prod(taps) <= _MOST_UNROLLED_TAPS:
            weight = transpose(
                reshape(weight, (weight.shape[0], *taps)), (*range(1, x.ndim - 1), 0)
            )
            return _depthwise(x, weight, result.shape, result.dtype, windows, fill)
        if fill is not None and not are_bytes(x, weight, result.dtype):
            axes = as_windows(windows)
            x = pad(x, [(0, 0), (0, 0), *(w[3:] for w in axes)], constant_values=fill)
            _, strides, dilations, *_ = zip(*axes, strict=True)
            groups = signature.attributes["groups"]
            return convolution._convolve(x, weight, strides, 0, dilations, groups, result.dtype)
        in_model = weight.known and not active().eager
        if in_model and (side := winograd.tile_side(signature, capabilities)):
            return winograd.convolve(x, weight, signature, side)
        return _as_contraction(x, weight, fill, signature, capabilities)

    return zeros_if_empty(signature) or Rewrite(trace)
