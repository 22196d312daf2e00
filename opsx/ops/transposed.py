"""Transposed convolution, which never multiplies the zeros that a stride stands for.

It is a plain convolution where windows overlap by whole strides, and otherwise a matrix product
whose patches are added up as `col2im` does.
"""

import math
from collections.abc import Sequence
from typing import Any

from opsx.core.errors import ArgumentError
from opsx.core.op import Array, Operand, op, primitive
from opsx.core.sizes import ceil_div, derive
from opsx.core.spec import Shape
from opsx.ops import reductions
from opsx.ops.checks import as_int, as_ints, require_kind
from opsx.ops.convolution import conv1d, conv2d, conv3d
from opsx.ops.slicing import flip
from opsx.ops.views import reshape, transpose
from opsx.ops.windows import Padding, PerAxis, Window, as_windows, output_lengths, per_axis, slide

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
        return reshape(_interleave(x, planes, taps, counts), (planes, *sizes))
    terms = _landing(reshape(x, (planes, math.prod(taps), *counts)), windows, sizes)
    return reductions.sum(terms, 1, dtype=x.dtype)


def tap_period(window: Window) -> int:
    """Return the distance between the taps that can land on one output."""
    return window.stride // math.gcd(window.stride, window.dilation)


@op
def _landing(x: Array, windows: Sequence[Sequence[int]], sizes: Shape) -> Array:
    """List the elements of `x` (planes, taps, *counts) that land on each output, and zeros.

    The result is (planes, terms, *sizes), with a term for each period of taps along each axis.
    """
    terms = math.prod(ceil_div(w.size, tap_period(w)) for w in as_windows(windows))
    return primitive([x], (x.shape[0], terms, *sizes), x.dtype, windows=windows, sizes=sizes)


def _by_phases(x: Any, weight: Any, windows: Sequence[Window], sizes: Shape, groups: int) -> Any:
    """Give each offset within a stride an output channel of one convolution, and interleave them.

    No tap is wasted, because the strides divide the windows.
    """
    rank, inputs, outputs = len(windows), x.shape[1] // groups, weight.shape[1] * groups
    strides, taps = [w.stride for w in windows], [w.size // w.stride for w in windows]
    for axis, (stride, count) in enumerate(zip(strides, taps, strict=True), 2):
        before, after = weight.shape[2:axis], weight.shape[axis + 1 :]
        weight = reshape(weight, (x.shape[1], weight.shape[1], *before, count, stride, *after))
        weight = transpose(
            flip(weight, axis), (0, 1, axis + 1, *range(2, axis + 1), *range(axis + 2, rank + 3))
        )
        weight = reshape(weight, (x.shape[1], weight.shape[1] * stride, *before, count, *after))
    weight = transpose(
        reshape(weight, (groups, inputs, *weight.shape[1:])), (0, 2, 1, *range(3, rank + 3))
    )
    weight = reshape(weight, (outputs * math.prod(strides), inputs, *taps))
    margins, kept = [], []
    for w, count, length, size in zip(windows, taps, x.shape[2:], sizes, strict=True):
        reach = (count - 1) * w.dilation
        skipped = min(w.before // w.stride, reach)
        start = w.before - skipped * w.stride
        after = ceil_div(start + size, w.stride) - length + skipped
        margins.append((reach - skipped, derive(max, after, 0)))
        kept.append(slice(start, start + size))
    convolve = (conv1d, conv2d, conv3d)[rank - 1]
    y = convolve(x, weight, padding=margins, dilation=[w.dilation for w in windows], groups=groups)
    lengths = [n * stride for n, stride in zip(y.shape[2:], strides, strict=True)]
    y = _interleave(y, x.shape[0] * outputs, strides, y.shape[2:])
    return reshape(y, (x.shape[0], outputs, *lengths))[:, :, *kept]


def _interleave(x: Any, planes: int, taps: Sequence[int], counts: Shape) -> Any:
    """Turn elements in the order (planes, *taps, *counts) so that each count has its taps next."""
    order = [axis for tap in range(1, len(taps) + 1) for axis in (tap + len(taps), tap)]
    return transpose(reshape(x, (planes, *taps, *counts)), (0, *order))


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

    divided = all(w.stride == 1 or (w.dilation == 1 and w.size % w.stride == 0) for w in windows)
    if divided and any(w.size > w.stride for w in windows):
        y = _by_phases(x, weight, windows, sizes, groups)
    else:
        matrix = reshape(weight, (groups, inputs, math.prod(weight.shape[1:])))
        columns = reshape(x, (batch, groups, inputs, math.prod(counts)))
        patches = transpose(matrix, (0, 2, 1)) @ columns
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
