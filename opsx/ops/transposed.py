"""Transposed convolution: a matrix product, whose overlapping patches `col2im` adds up."""

import math
from collections.abc import Sequence
from typing import Any

from opsx.core.errors import ArgumentError
from opsx.core.op import Array, Operand, op
from opsx.core.sizes import ceil_div
from opsx.core.spec import Shape
from opsx.ops import reductions
from opsx.ops.checks import as_int, as_ints, require_kind
from opsx.ops.convolution import conv1d, conv2d, conv3d
from opsx.ops.creation import place_dtype, places_along
from opsx.ops.indexing import pick_slices
from opsx.ops.selection import where
from opsx.ops.slicing import flip
from opsx.ops.views import reshape, transpose
from opsx.ops.windows import Padding, PerAxis, Window, output_lengths, per_axis, slide

__all__ = ["col2im", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"]


@op
def col2im(
    x: Array,
    output_size: Sequence[int],
    kernel_size: PerAxis,
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
) -> Array:
    """Add patches into an image (batch, channels, *output_size), as PyTorch's `fold` does.

    `x` is (batch, channels * taps, places): one patch for each place at which a convolution with
    these arguments would apply its window to that image.
    """
    require_kind("iuf", x=x)
    sizes = as_ints(output_size, "a size", least=1)
    if not 1 <= len(sizes) <= 6:
        raise ArgumentError(f"output_size must have 1 to 6 sizes, not {output_size}.")
    windows = slide(sizes, kernel_size, stride, padding, dilation)
    counts, taps = output_lengths(sizes, windows), math.prod(window.size for window in windows)
    if x.ndim != 3 or x.shape[1] % taps != 0 or x.shape[2] != math.prod(counts):
        raise ArgumentError(
            f"x must be (batch, channels * {taps}, {math.prod(counts)}) for these windows on "
            f"{sizes}, not {x.shape}."
        )
    y = _overlap_add(x, x.shape[0] * (x.shape[1] // taps), windows, counts, sizes)
    return reshape(y, (x.shape[0], x.shape[1] // taps, *sizes))


def _overlap_add(
    x: Any, planes: int, windows: Sequence[Window], counts: Shape, sizes: Shape
) -> Any:
    """Add up `x`, whose elements are in the order (planes, *taps, *counts), to (planes, *sizes).

    Each output reads just the taps that can land on it, so a stride wastes no work.
    """
    rank, taps = len(windows), [window.size for window in windows]
    tiled = all(w == Window(w.size, w.size) for w in windows) and rank <= 3
    if tiled and all(n == c * k for n, c, k in zip(sizes, counts, taps, strict=True)):
        order = [axis for tap in range(1, rank + 1) for axis in (tap + rank, tap)]
        x = transpose(reshape(x, (planes, *taps, *counts)), (0, *order))
        return reshape(x, (planes, *sizes))

    # Only one tap in each period is a whole number of strides away from an output.
    periods = [w.stride // math.gcd(w.stride, w.dilation) for w in windows]
    choices = [ceil_div(size, period) for size, period in zip(taps, periods, strict=True)]
    plane = math.prod(taps) * math.prod(counts)
    dtype = place_dtype(plane + sum(sizes))
    choice = places_along((math.prod(choices), *sizes), 0, dtype)
    tap_index, place_index, lands = 0, 0, True
    for axis, (window, period, count) in enumerate(zip(windows, periods, counts, strict=True)):
        output, common = places_along(sizes, axis, dtype) + window.before, window.stride // period
        first = output // common % period * pow(window.dilation // common, -1, period) % period
        tap = first + choice // math.prod(choices[axis + 1 :]) % choices[axis] * period
        start = output - tap * window.dilation
        place = start // window.stride
        lands = lands & (tap < window.size) & (start >= 0) & (place < count)
        lands = lands if common == 1 else lands & (output % common == 0)
        tap_index, place_index = tap_index * window.size + tap, place_index * count + place
    index = where(lands, tap_index * math.prod(counts) + place_index, 0)
    terms = where(lands, pick_slices(reshape(x, (planes, plane)), index, 1), 0)
    return reductions.sum(terms, 1, dtype=x.dtype)


def _transposed(
    rank: int,
    x: Any,
    weight: Any,
    bias: Any,
    stride: PerAxis,
    padding: Padding,
    output_padding: PerAxis,
    dilation: PerAxis,
    groups: int,
) -> Any:
    require_kind("iuf", x=x)
    groups = int(as_int(groups, "groups", least=1))
    if (
        x.ndim != rank + 2
        or weight.ndim != x.ndim
        or x.shape[1] != weight.shape[0]
        or x.shape[1] % groups != 0
        or math.prod(x.shape[2:]) == 0
    ):
        raise ArgumentError(
            f"with groups={groups} and {rank} spatial axes, x must be (batch, channels, ...) and "
            f"weight (channels, outputs / groups, ...), not {x.shape} and {weight.shape}."
        )
    batch, inputs, outputs = x.shape[0], x.shape[1] // groups, weight.shape[1] * groups
    if bias is not None and bias.shape != (outputs,):
        raise ArgumentError(f"bias must have the shape {(outputs,)}, not {bias.shape}.")
    counts, extras = x.shape[2:], per_axis(output_padding, "output_padding", rank, least=0)
    strides = per_axis(stride, "stride", rank)
    upsampled = tuple(count * step for count, step in zip(counts, strides, strict=True))
    windows = slide(upsampled, weight.shape[2:], stride, padding, dilation)
    if padding in ("same", "same_lower"):
        if any(extras):
            raise ArgumentError(f"padding={padding!r} leaves no room for output_padding.")
        sizes = upsampled
    else:
        sizes = tuple(
            (count - 1) * w.stride + w.span + extra - w.before - w.after
            for w, count, extra in zip(windows, counts, extras, strict=True)
        )
    if any(size < 1 for size in sizes):
        raise ArgumentError(f"padding={padding} leaves the sizes {sizes}. Use less padding.")

    margins = [
        (w.span - 1 - w.before, size - count + w.before)
        for w, count, size in zip(windows, counts, sizes, strict=True)
    ]
    if set(strides) == {1} and all(min(pair) >= 0 for pair in margins):
        taps = weight.shape[2:]
        flipped = reshape(flip(weight, range(2, x.ndim)), (groups, inputs, *weight.shape[1:]))
        flipped = transpose(flipped, (0, 2, 1, *range(3, flipped.ndim)))
        flipped = reshape(flipped, (outputs, inputs, *taps))
        convolve = (conv1d, conv2d, conv3d)[rank - 1]
        return convolve(x, flipped, bias, padding=margins, dilation=dilation, groups=groups)
    matrix = transpose(reshape(weight, (groups, inputs, math.prod(weight.shape[1:]))), (0, 2, 1))
    patches = matrix @ reshape(x, (batch, groups, inputs, math.prod(counts)))
    y = _overlap_add(patches, batch * outputs, windows, counts, sizes)
    y = reshape(y, (batch, outputs, *sizes))
    return y if bias is None else y + reshape(bias, (outputs, *(1,) * rank))


@op(widens=True)
def conv_transpose1d(
    x: Operand,
    weight: Operand,
    bias: Operand | None = None,
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    output_padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Array:
    """Like `conv_transpose2d`, for `x` (batch, channels, length)."""
    return _transposed(1, x, weight, bias, stride, padding, output_padding, dilation, groups)


@op(widens=True)
def conv_transpose2d(
    x: Operand,
    weight: Operand,
    bias: Operand | None = None,
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    output_padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Array:
    """Add a copy of `weight`, scaled by each element of `x`, every `stride` outputs; add `bias`.

    This is the transpose of `conv2d`. `x` is (batch, channels, height, width) and `weight`
    (channels, outputs / groups, height, width). `padding` is cut from the edges of the result, and
    `output_padding` lengthens its ends. "same" gives `size * stride` outputs, cutting an odd
    element at the end ("same_lower": at the start).
    """
    return _transposed(2, x, weight, bias, stride, padding, output_padding, dilation, groups)


@op(widens=True)
def conv_transpose3d(
    x: Operand,
    weight: Operand,
    bias: Operand | None = None,
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    output_padding: PerAxis = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Array:
    """Like `conv_transpose2d`, for `x` (batch, channels, depth, height, width)."""
    return _transposed(3, x, weight, bias, stride, padding, output_padding, dilation, groups)
