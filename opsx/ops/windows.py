"""Sliding windows: the strides, dilations and padding that convolution and pooling share."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from opsx.core.errors import ArgumentError
from opsx.core.sizes import ceil_div, derive
from opsx.core.spec import Shape
from opsx.ops.checks import as_int, as_ints, require_choice

PerAxis: TypeAlias = int | Sequence[int]
Padding: TypeAlias = int | str | Sequence[int | Sequence[int]]


class Window(NamedTuple):
    """How a window slides along one axis. The padding may vary with the input's size."""

    size: int
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def span(self) -> int:
        """The distance from the first tap to just past the last."""
        return (self.size - 1) * self.dilation + 1

    def count(self, length: int) -> int:
        """Return the number of places at which it fits into `length` elements and the padding."""
        return (length + self.before + self.after - self.span) // self.stride + 1


def as_windows(attribute: Sequence[Sequence[int]]) -> tuple[Window, ...]:
    """Return the `windows` attribute of a primitive as `Window`s."""
    return tuple(Window(*window) for window in attribute)


def per_axis(items: PerAxis, name: str, axes: int, *, least: int = 1) -> tuple[int, ...]:
    """Return one integer for each axis, from one for all or one for each."""
    numbers = tuple(map(int, as_ints(items, name, least=least)))
    if len(numbers) not in (1, axes):
        raise ArgumentError(f"{name} must be one integer or {axes}, one per axis, not {items}.")
    return numbers * axes if len(numbers) == 1 else numbers


def padding_pairs(padding: Any, axes: int) -> tuple[tuple[int, int], ...]:
    """Return (before, after) for each axis, from an integer, or an integer or pair per axis."""
    items = padding if isinstance(padding, tuple | list) else (padding,) * axes
    pairs = [item if isinstance(item, tuple | list) else (item, item) for item in items]
    if len(pairs) != axes or any(len(pair) != 2 for pair in pairs):
        raise ArgumentError(
            f"padding must be one integer, or one integer or (before, after) pair for each of the "
            f"{axes} spatial axes, not {padding}."
        )
    return tuple((as_int(a, "padding", least=0), as_int(b, "padding", least=0)) for a, b in pairs)


def slide(
    lengths: Shape, size: PerAxis, stride: PerAxis, padding: Padding, dilation: PerAxis
) -> tuple[Window, ...]:
    """Return the window along each axis of `lengths`, with named padding worked out.

    "same" gives `ceil(length / stride)` places, and puts an odd element of padding at the end;
    "same_lower" puts it at the start. The windows may not fit: see `output_lengths`.
    """
    named = {"the window's size": size, "stride": stride, "dilation": dilation}
    columns = [per_axis(items, name, len(lengths)) for name, items in named.items()]
    windows = [Window(*row) for row in zip(*columns, strict=True)]
    if isinstance(padding, str):
        require_choice("padding", padding, ("valid", "same", "same_lower"))
        pairs = tuple(_named(padding, *pair) for pair in zip(windows, lengths, strict=True))
    else:
        pairs = padding_pairs(padding, len(lengths))
    return tuple(Window(*window[:3], *pair) for window, pair in zip(windows, pairs, strict=True))


def output_lengths(lengths: Shape, windows: Sequence[Window]) -> Shape:
    """Return the number of places of each window, which must fit at least once."""
    padded = tuple(n + w.before + w.after for n, w in zip(lengths, windows, strict=True))
    spans = tuple(window.span for window in windows)
    if any(span > length for span, length in zip(spans, padded, strict=True)):
        raise ArgumentError(
            f"a window that spans {spans} does not fit into {padded}, the input's size with its "
            "padding. Use more padding or a smaller window."
        )
    return tuple(window.count(n) for n, window in zip(lengths, windows, strict=True))


def _named(padding: str, window: Window, length: int) -> tuple[int, int]:
    if padding == "valid":
        return 0, 0
    total = window.span - 1
    if window.stride > 1:
        last = (ceil_div(length, window.stride) - 1) * window.stride
        total = derive(max, last + window.span - length, 0)
    small, large = total // 2, total - total // 2
    return (small, large) if padding == "same" else (large, small)
