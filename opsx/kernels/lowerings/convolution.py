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
from opsx.kernels.schedules.contract.product import Form, is_padded
from opsx.ops import convolution
from opsx.ops.layout import pad
from opsx.ops.linear import _matmul
from opsx.ops.views import _stored, reshape, transpose
from opsx.ops.windows import Window, as_windows

Windows = tuple[Window, ...]

_WORTH_TURNING = 2**29
"""The products that make up for a GPU's two more launches, to put the channels last."""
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


def _padded(x: Any, windows: Windows, groups: int) -> tuple[Any, Windows]:
    """Return `_channels_last` of `x` with its padding in memory, and windows that need no masks."""
    if not any(map(is_padded, windows)):
        return _channels_last(x, groups), windows
    widths, inside = [w[3:] for w in windows], tuple(Window(*w[:3]) for w in windows)
    if x.shape[1] // groups < _FEW_CHANNELS:
        return _channels_last(_stored(pad(x, [(0, 0), (0, 0), *widths])), groups), inside
    return _stored(pad(_channels_last(x, groups), [(0, 0), (0, 0), *widths, (0, 0)])), inside


def _as_columns(weight: Any, groups: int, *, taps_last: bool = False) -> Any:
    """Rearrange (outputs, channels, *taps) as (groups, depth, outputs / groups)."""
    outputs, channels, taps = (
        weight.shape[0] // groups,
        weight.shape[1],
        math.prod(weight.shape[2:]),
    )
    weight = reshape(weight, (groups, outputs, channels, taps))
    weight = transpose(weight, (0, 2, 3, 1) if taps_last else (0, 3, 2, 1))
    return reshape(weight, (groups, taps * channels, outputs))


def _as_contraction(
    x: Any, weight: Any, fill: Any, signature: Signature, capabilities: Capabilities
) -> Any:
    windows, groups = as_windows(signature.attributes["windows"]), signature.attributes["groups"]
    result, by_words = signature.outputs[0], are_bytes(x, weight, signature.outputs[0].dtype)
    (images, outputs, *places), channels = result.shape, weight.shape[1]
    if all(window[:2] == (1, 1) and not is_padded(window) for window in windows):
        places, windows = [math.prod(places)], (Window(1),)
        x = reshape(x, (*x.shape[:2], *places))
        lone = active().eager and has_wide_vectors(capabilities) and not by_words
        if lone and places[0] >= _MANY_PIXELS:
            # A lone result is stored with its pixels together, so they are best in the lanes.
            left = reshape(weight, (groups, outputs // groups, channels))
            right = reshape(x, (images, groups, channels, *places))
            return reshape(_matmul(left, right, result.dtype), result.shape)
    shape = (groups, images, *places, outputs // groups)
    if by_words:
        a, b = _channels_last(x, groups), _as_columns(weight, groups)
        y = contract_bytes(a, b, shape, result.dtype, capabilities, windows, fill)
    elif has_wide_vectors(capabilities):
        y = _in_vectors(x, weight, shape, result.dtype, capabilities, windows)
    else:
        y = _in_threads(x, weight, shape, result.dtype, capabilities, windows)
    return reshape(transpose(y, (1, 0, -1, *range(2, y.ndim - 1))), result.shape)


def _in_vectors(
    x: Any, weight: Any, shape: Shape, dtype: DType, capabilities: Capabilities, windows: Windows
) -> Any:
    """Return the contraction for a CPU with wide vectors."""
    (groups, images, *rest), lone = shape, active().eager
    a, windows = _padded(x, windows, groups)
    b, form = _as_columns(weight, groups, taps_last=lone), Form(windows, taps_last=lone)
    dense = weight.shape[1] >= _FEW_CHANNELS
    if not lone:
        return contract(a, b, shape, dtype, capabilities, form, dense=dense)
    # With a product for each image, the rows of a lone result are neighbours in memory.
    a, b = reshape(a, (groups, images, 1, *a.shape[2:])), reshape(b, (groups, 1, *b.shape[1:]))
    y = contract(a, b, (groups, images, 1, *rest), dtype, capabilities, form, dense=dense)
    return reshape(y, shape)


def _in_threads(
    x: Any, weight: Any, shape: Shape, dtype: DType, capabilities: Capabilities, windows: Windows
) -> Any:
    """Return the contraction for a GPU or llvmpipe, which mask the padding."""
    groups, on_gpu = shape[0], capabilities.schedule == "gpu"
    slides = math.prod(weight.shape[2:]) > 1
    products = math.prod(shape) * math.prod(weight.shape[1:])
    in_place = slides and on_gpu and active().eager and products < _WORTH_TURNING
    dense = (slides or not on_gpu) and weight.shape[1] >= _FEW_CHANNELS and not in_place
    a, b = _channels_last(x, groups), _as_columns(weight, groups, taps_last=in_place)
    return contract(
        a, b, shape, dtype, capabilities, Form(windows, taps_last=in_place), dense=dense
    )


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
        # Winograd's transform magnifies values up to 100 times, which float16 has no room for.
        may_transform = weight.known and not (active().eager or active().halves)
        if may_transform and (side := winograd.tile_side(signature, capabilities)):
            return winograd.convolve(x, weight, signature, side)
        return _as_contraction(x, weight, fill, signature, capabilities)

    return zeros_if_empty(signature) or Rewrite(trace)
