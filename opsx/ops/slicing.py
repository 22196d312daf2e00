"""Taking regular parts of a tensor: slices, splits and flips."""

import itertools
from collections.abc import Sequence
from typing import Any

from opsx.core.errors import ArgumentError, BoundsError, DTypeError
from opsx.core.op import Array, op
from opsx.core.operators import ArrayBase
from opsx.core.sizes import ceil_div, derive
from opsx.core.trace import loose
from opsx.ops.checks import Axes, as_axes, as_axis, as_int, as_ints
from opsx.ops.views import _region, reshape

__all__ = ["flip", "getitem", "split", "strided_slice", "unstack"]

Bounds = Sequence[int | None]


def _span(part: slice, size: int) -> tuple[int, int, int]:
    """Return the start, length and step that Python's `part` selects among `size` places."""
    step = 1 if part.step is None else as_int(part.step, "a step")
    if step == 0:
        raise ArgumentError("a step cannot be 0.")
    first, last = (0, size) if step > 0 else (size - 1, -1)
    low, high = (first, last) if step > 0 else (last, first)

    def clamp(bound: Any, default: int) -> int:
        if bound is None:
            return default
        bound = as_int(bound, "a slice's bound")
        if bound < 0:
            return derive(max, bound + size, low)
        return derive(min, bound, high) if bound != 0 or step < 0 else 0

    start, stop = clamp(part.start, first), clamp(part.stop, last)
    length = ceil_div(stop - start if step > 0 else start - stop, abs(step))
    if length <= 0:
        return 0, 0, 1
    # The step of a single element is unused, and may not fit an index.
    return loose(start), size if length == size else loose(length), step if length > 1 else 1


def sliced(x: Any, parts: dict[int, slice]) -> Any:
    """Return `x` with a slice applied to some of its axes."""
    if not parts:
        return x
    spans = [_span(parts[a], n) if a in parts else (0, n, 1) for a, n in enumerate(x.shape)]
    return _region(x, *zip(*spans, strict=True))


@op
def strided_slice(
    x: Array, starts: Bounds, stops: Bounds, steps: Bounds | None = None, axes: Axes = None
) -> Array:
    """Apply `start:stop:step`, as Python does, to each of `axes`; by default, the first ones."""
    lists: list[Any] = [b if isinstance(b, tuple) else (b,) for b in (starts, stops, steps)]
    count = len(lists[0])
    if steps is None:
        lists[2] = (1,) * count
    axes = as_axes(tuple(range(count)) if axes is None else axes, x.ndim)
    if any(len(items) != count for items in (*lists, axes)):
        raise ArgumentError(
            f"starts {starts}, stops {stops}, steps {steps} and axes {axes} must be equally long."
        )
    return sliced(x, dict(zip(axes, map(slice, *lists), strict=True)))


@op
def getitem(x: Array, key: Any) -> Array:
    """Return `x[key]`, where `key` is integers, slices, None and `...`, as in NumPy."""
    parts = list(key) if isinstance(key, tuple) else [key]
    if any(isinstance(part, tuple | bool | ArrayBase) for part in parts):
        raise DTypeError(
            "an index is an integer, a slice, None or `...`. "
            "For a list or array of indices use take, and for a mask use compress."
        )
    ellipses = [at for at, part in enumerate(parts) if part is Ellipsis]
    used = sum(part is not None for part in parts) - len(ellipses)
    if used > x.ndim or len(ellipses) > 1:
        raise BoundsError(f"{key} has too many indices for the shape {x.shape}.")
    at = ellipses[0] if ellipses else len(parts)
    parts[at : at + 1] = [slice(None)] * (x.ndim - used)

    slices: dict[int, slice] = {}
    for axis, part in enumerate(part for part in parts if part is not None):
        if not isinstance(part, slice):
            index, size = as_int(part, "an index"), x.shape[axis]
            if not -size <= index < size:
                raise BoundsError(f"index {index} is out of range for axis {axis} of size {size}.")
            part = slice(index, None if index == -1 else index + 1)
        slices[axis] = part
    x = sliced(x, slices)
    sizes = iter(x.shape)
    shape = [(part, 1 if part is None else next(sizes)) for part in parts]
    return reshape(x, [size for part, size in shape if part is None or isinstance(part, slice)])


@op
def flip(x: Array, axis: Axes = None) -> Array:
    """Reverse the order of the elements along `axis`. None means every axis."""
    return sliced(x, dict.fromkeys(as_axes(axis, x.ndim), slice(None, None, -1)))


@op
def split(x: Array, indices_or_sections: int | Sequence[int], axis: int = 0) -> tuple[Array, ...]:
    """Cut `x` along `axis`: into a number of equal parts, or before each of some indices."""
    axis = as_axis(axis, x.ndim)
    if isinstance(indices_or_sections, tuple):
        cuts = as_ints(indices_or_sections, "an index")
    else:
        count, size = as_int(indices_or_sections, "the number of parts", least=1), x.shape[axis]
        if size % count:
            raise ArgumentError(
                f"axis {axis} of {x.shape} has no {count} equal parts. Give the indices to cut at."
            )
        cuts = tuple(size // count * part for part in range(1, count))
    bounds = itertools.pairwise((None, *cuts, None))
    return tuple(sliced(x, {axis: slice(*pair)}) for pair in bounds)


@op
def unstack(x: Array, axis: int = 0) -> tuple[Array, ...]:
    """Return each slice along `axis`, without that axis."""
    axis = as_axis(axis, x.ndim)
    if x.shape[axis] == 0:
        raise ArgumentError(f"axis {axis} of {x.shape} is empty, so there is no result.")
    shape = x.shape[:axis] + x.shape[axis + 1 :]
    return tuple(reshape(part, shape) for part in split(x, x.shape[axis], axis))
