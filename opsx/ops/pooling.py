"""Pooling, on tensors whose channels come before their spatial axes."""

import math
import operator
from collections.abc import Sequence
from typing import Any

from opsx.core.dtypes import FLOAT16, FLOAT32, FLOAT64, lowest
from opsx.core.errors import ArgumentError
from opsx.core.graph import formula
from opsx.core.op import Array, Number, Operand, convert, op, primitive
from opsx.core.sizes import ceil_div, derive, holds
from opsx.core.spec import Shape
from opsx.ops import reductions
from opsx.ops.arithmetic import clip
from opsx.ops.checks import as_ints, require_kind
from opsx.ops.creation import arange, full, places_along
from opsx.ops.indexing import pick_slices, scatter_elements
from opsx.ops.selection import where
from opsx.ops.views import reshape
from opsx.ops.windows import Padding, PerAxis, Window, output_lengths, slide

__all__ = [
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "lp_pool1d",
    "lp_pool2d",
    "lp_pool3d",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "max_unpool",
]

_MOST_TAPS = 32
"""The largest window of `_pool`, whose kernel is unrolled. Larger ones go axis by axis."""


@op
def _pool(
    x: Array, windows: Sequence[Sequence[int]], lengths: Shape, reduce: str, padded: bool
) -> Array:
    """Take the "max", "sum" or "mean" of the elements of `x` under each window.

    With `padded`, a mean also counts the windows' padding, though not what lies beyond it.
    """
    attributes = {"windows": windows, "lengths": lengths, "reduce": reduce, "padded": padded}
    return primitive([x], (*x.shape[:2], *lengths), x.dtype, **attributes)


def pool(x: Any, windows: Sequence[Window], lengths: Shape, reduce: str, padded: bool) -> Any:
    """Like `_pool`, for windows of any size."""
    if math.prod(window.size for window in windows) <= _MOST_TAPS:
        return _pool(x, windows, lengths, reduce, padded)
    whole = (
        w.dilation == 1 and w.before == 0 and w.after == 0 and holds(operator.eq, w.size, n)
        for w, n in zip(windows, x.shape[2:], strict=True)
    )
    if all(whole):
        fold = getattr(reductions, reduce)
        return convert(fold(x, range(2, x.ndim), keepdims=True), x.dtype)
    y = convert(x, FLOAT32) if x.dtype == FLOAT16 and reduce != "max" else x
    for axis, (window, length) in enumerate(zip(windows, lengths, strict=True), 2):
        if window.size > _MOST_TAPS:
            y = _pool_long_axis(y, axis, window, length, reduce, padded)
        elif window != Window(1):
            alone = [window if other == axis else Window(1) for other in range(2, x.ndim)]
            y = _pool(y, alone, (*y.shape[2:axis], length, *y.shape[axis + 1 :]), reduce, padded)
    return convert(y, x.dtype)


def _places(window: Window, length: int) -> Any:
    """Return the place of each tap of each window, as (length, taps)."""
    starts, taps = (places_along((length, window.size), axis) for axis in (0, 1))
    return starts * window.stride - window.before + taps * window.dilation


def _taps(x: Any, axis: int, window: Window, length: int, fill: Any) -> Any:
    """Replace `axis` by two: the window, and the tap within it."""
    places, size = _places(window, length), x.shape[axis]
    inside = reshape((places >= 0) & (places < size), places.shape + (1,) * (x.ndim - axis - 1))
    return where(inside, pick_slices(x, clip(places, 0, size - 1), axis), fill)


def _pool_long_axis(
    x: Any, axis: int, window: Window, length: int, reduce: str, padded: bool
) -> Any:
    if reduce == "max":
        return reductions.max(_taps(x, axis, window, length, lowest(x.dtype)), axis + 1)
    total = reductions.sum(_taps(x, axis, window, length, 0), axis + 1, dtype=x.dtype)
    if reduce == "sum":
        return total
    places, size = _places(window, length), x.shape[axis]
    counted = places < size + window.after if padded else (places >= 0) & (places < size)
    counts = reductions.sum(counted, 1, dtype=x.dtype)
    return total / reshape(counts, (length, *(1,) * (x.ndim - axis - 1)))


def pool_windows(
    axes: int, x: Any, size: PerAxis, stride: Any, padding: Padding, dilation: PerAxis, ceil: bool
) -> tuple[tuple[Window, ...], Shape]:
    """Check a pooling's arguments, and return its windows and the lengths of its result."""
    lengths = x.shape[2:]
    if x.ndim != axes + 2 or math.prod(lengths) == 0:
        raise ArgumentError(
            f"x must be (batch, channels) and {axes} spatial axes, none empty, not {x.shape}."
        )
    windows = slide(lengths, size, size if stride is None else stride, padding, dilation)
    if not ceil:
        return windows, output_lengths(lengths, windows)
    overhanging = [w._replace(after=w.after + w.stride - 1) for w in windows]
    counts = output_lengths(lengths, overhanging)
    # A window that only `ceil` adds must start before the padding at the end.
    return windows, tuple(
        derive(max, w.count(n), derive(min, count, ceil_div(n + w.before, w.stride)))
        for w, n, count in zip(windows, lengths, counts, strict=True)
    )


def _max_pool(x: Any, windows: Sequence[Window], lengths: Shape, return_indices: bool) -> Any:
    require_kind("iuf", x=x)
    y = pool(x, windows, lengths, "max", False)
    if not return_indices:
        return y
    size = math.prod(x.shape[2:])
    values, places = x, reshape(arange(size), (1, 1, *x.shape[2:]))
    for axis in reversed(range(len(windows))):
        values = _taps(values, axis + 2, windows[axis], lengths[axis], 0)
        places = _taps(places, axis + 2, windows[axis], lengths[axis], size)
    peak = reshape(y, (*x.shape[:2], *(size for length in lengths for size in (length, 1))))
    found = where((values == peak) | (values != values), places, size)
    return y, reductions.min(found, range(3, found.ndim, 2))


def _avg_pool(x: Any, windows: Sequence[Window], lengths: Shape, count_include_pad: bool) -> Any:
    require_kind("f", x=x)
    return pool(x, windows, lengths, "mean", bool(count_include_pad))


def _lp_pool(x: Any, windows: Sequence[Window], lengths: Shape, p: Any) -> Any:
    require_kind("f", x=x)
    root = formula(_root_exponent, FLOAT64, p, weak=True)
    powers = abs(x) ** convert(p, x.dtype)
    return pool(powers, windows, lengths, "sum", False) ** root


def _root_exponent(p: float) -> float:
    if not 0 < p < math.inf:
        raise ArgumentError(f"p must be finite and above 0, not {p}.")
    return 1 / p


@op
def max_pool1d(
    x: Operand,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Array:
    """Like `max_pool2d`, for `x` (batch, channels, length)."""
    windows, lengths = pool_windows(1, x, kernel_size, stride, padding, dilation, ceil_mode)
    return _max_pool(x, windows, lengths, return_indices)


@op
def max_pool2d(
    x: Operand,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Array:
    """Take the greatest element, or NaN, of each window of `x` (batch, channels, height, width).

    `stride` defaults to `kernel_size`, and `padding` has the forms that `conv2d` takes. Padding
    never wins. `ceil_mode` adds a last window that overhangs the end, unless it would start in the
    padding. `return_indices` adds the int64 place of each first maximum in its flattened channel.
    """
    windows, lengths = pool_windows(2, x, kernel_size, stride, padding, dilation, ceil_mode)
    return _max_pool(x, windows, lengths, return_indices)


@op
def max_pool3d(
    x: Operand,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Array:
    """Like `max_pool2d`, for `x` (batch, channels, depth, height, width)."""
    windows, lengths = pool_windows(3, x, kernel_size, stride, padding, dilation, ceil_mode)
    return _max_pool(x, windows, lengths, return_indices)


@op
def avg_pool1d(
    x: Operand,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    *,
    dilation: PerAxis = 1,
) -> Array:
    """Like `avg_pool2d`, for `x` (batch, channels, length)."""
    windows, lengths = pool_windows(1, x, kernel_size, stride, padding, dilation, ceil_mode)
    return _avg_pool(x, windows, lengths, count_include_pad)


@op
def avg_pool2d(
    x: Operand,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    *,
    dilation: PerAxis = 1,
) -> Array:
    """Average each window of `x` (batch, channels, height, width). Windows are as in `max_pool2d`.

    With `count_include_pad`, the padding counts as zeros. What `ceil_mode` overhangs never counts.
    """
    windows, lengths = pool_windows(2, x, kernel_size, stride, padding, dilation, ceil_mode)
    return _avg_pool(x, windows, lengths, count_include_pad)


@op
def avg_pool3d(
    x: Operand,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    *,
    dilation: PerAxis = 1,
) -> Array:
    """Like `avg_pool2d`, for `x` (batch, channels, depth, height, width)."""
    windows, lengths = pool_windows(3, x, kernel_size, stride, padding, dilation, ceil_mode)
    return _avg_pool(x, windows, lengths, count_include_pad)


@op(widens=True)
def lp_pool1d(
    x: Operand,
    p: Number,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    ceil_mode: bool = False,
    *,
    padding: Padding = 0,
    dilation: PerAxis = 1,
) -> Array:
    """Like `lp_pool2d`, for `x` (batch, channels, length)."""
    windows, lengths = pool_windows(1, x, kernel_size, stride, padding, dilation, ceil_mode)
    return _lp_pool(x, windows, lengths, p)


@op(widens=True)
def lp_pool2d(
    x: Operand,
    p: Number,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    ceil_mode: bool = False,
    *,
    padding: Padding = 0,
    dilation: PerAxis = 1,
) -> Array:
    """Take `sum(abs(x) ** p) ** (1 / p)` of each window of `x` (batch, channels, height, width).

    Windows are as in `max_pool2d`. L2 pooling is `p=2`.
    """
    windows, lengths = pool_windows(2, x, kernel_size, stride, padding, dilation, ceil_mode)
    return _lp_pool(x, windows, lengths, p)


@op(widens=True)
def lp_pool3d(
    x: Operand,
    p: Number,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    ceil_mode: bool = False,
    *,
    padding: Padding = 0,
    dilation: PerAxis = 1,
) -> Array:
    """Like `lp_pool2d`, for `x` (batch, channels, depth, height, width)."""
    windows, lengths = pool_windows(3, x, kernel_size, stride, padding, dilation, ceil_mode)
    return _lp_pool(x, windows, lengths, p)


@op
def max_unpool(x: Array, indices: Array, output_size: Sequence[int]) -> Array:
    """Put the elements of `x` (batch, channels, ...) back at the `indices` of a max pooling.

    The result has the spatial sizes `output_size`, and zeros elsewhere. Each index counts within
    its flattened channel.
    """
    require_kind("iu", indices=indices)
    sizes = as_ints(output_size, "a size", least=0)
    if x.ndim < 3 or indices.shape != x.shape:
        raise ArgumentError(
            f"x and indices must be the same (batch, channels, ...), not {x.shape} and "
            f"{indices.shape}."
        )
    rows = (math.prod(x.shape[:2]), math.prod(x.shape[2:]))
    zeros = full((rows[0], math.prod(sizes)), 0, x.dtype)
    y = scatter_elements(zeros, reshape(indices, rows), reshape(x, rows), 1)
    return reshape(y, (*x.shape[:2], *sizes))
