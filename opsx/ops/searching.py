"""Operators whose result has a size that depends on the data.

The host must read that size, so they cannot be traced; they run on real tensors, in two parts.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from opsx.core.dtypes import BOOL, INT64
from opsx.core.errors import ArgumentError
from opsx.core.op import Array, convert, op, primitive
from opsx.core.trace import loose, read_size
from opsx.ops import reductions
from opsx.ops.checks import as_axis
from opsx.ops.creation import place_dtype, places_along
from opsx.ops.indexing import _checked, pick_slices
from opsx.ops.layout import pad, stack
from opsx.ops.ordering import along, cumsum, sorted_places
from opsx.ops.selection import astype
from opsx.ops.views import broadcast_to, reshape, transpose

__all__ = ["argwhere", "compress", "nonzero", "unique"]


def nonzero_places(x: Any) -> Any:
    """Return the row-major places of the elements that are not zero."""
    totals, count = _tally(x)
    return _compact(totals, read_size(count, x.size))


@op
def _tally(x: Array) -> tuple[Array, Array]:
    """Return how many elements are not zero: up to and with each one, and in all."""
    totals = cumsum(convert(x, BOOL), dtype=place_dtype(x.size + 1))
    return totals, totals[-1] if x.size else reductions.sum(totals)


@op
def _compact(totals: Array, count: int) -> Array:
    """Return the `count` places at which `totals` rises by one."""
    count = loose(count)
    return primitive([totals], (count,), totals.dtype, count=count)


@op
def _coordinates(places: Array, x: Array) -> tuple[Array, ...]:
    """Return the int64 coordinates of row-major places in `x`."""
    grids = (broadcast_to(places_along(x.shape, axis), x.shape) for axis in range(x.ndim))
    return tuple(convert(pick_slices(reshape(g, x.size), places, 0), INT64) for g in grids)


@op
def nonzero(x: Array) -> tuple[Array, ...]:
    """Return the int64 coordinates of the elements that are not zero: a tensor for each axis."""
    if x.ndim == 0:
        raise ArgumentError("x must have at least one axis. Reshape it, or use argwhere.")
    return _coordinates(nonzero_places(x), x)


@op
def argwhere(x: Array) -> Array:
    """Return the int64 coordinates of the elements that are not zero: a row for each element."""
    return _rows_of_coordinates(nonzero_places(x), x)


@op
def _rows_of_coordinates(places: Array, x: Array) -> Array:
    if x.ndim == 0:
        return convert(places[:, None][:, :0], INT64)
    return stack(_coordinates(places, x), 1)


@op
def compress(condition: Array, x: Array, axis: int | None = None) -> Array:
    """Keep the slices along `axis`, or the elements of the flattened `x`, where `condition` holds.

    `condition` has one axis. If it is shorter than that of `x`, the rest is dropped.
    """
    if condition.ndim != 1:
        raise ArgumentError(f"condition must have one axis, not the shape {condition.shape}.")
    return _kept_slices(x, nonzero_places(condition), axis)


@op
def _kept_slices(x: Array, places: Array, axis: int | None) -> Array:
    x, axis = along(x, axis)
    if x.shape[axis] == 0 and places.size != 0:
        raise ArgumentError(f"condition selects from axis {axis} of {x.shape}, which is empty.")
    return pick_slices(x, _checked(places, 0, x.shape[axis], places.dtype), axis)


@op
def unique(
    x: Array,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    sorted: bool = True,
) -> Array:
    """Return the distinct elements of `x`, or its distinct slices along `axis`.

    They are in ascending order, or with `sorted=False` in that of their first appearance. All NaNs
    count as one. The flags add int64 results, in this order: where each first appears in `x`;
    which of them each element of `x` is; and how often each appears.
    """
    order, is_first = _group(x, axis)
    wanted = return_index, return_inverse, return_counts
    results = _describe(x, order, is_first, nonzero_places(is_first), axis, sorted, wanted)
    return results if any(wanted) else results[0]


@op
def _group(x: Array, axis: int | None) -> tuple[Array, Array]:
    """Return the places of the slices in sorted order, and which differ from the one before."""
    x, axis = along(x, axis)
    others = [a for a in range(x.ndim) if a != axis]
    count, width = x.shape[axis], math.prod(x.shape[a] for a in others)
    columns = reshape(transpose(x, [*others, axis]), (width, count))
    if width == 0:
        columns = pad(columns, ((0, 1), (0, 0)))
    # Each round turns pairs of columns into one that sorts alike, by ranking them.
    while columns.shape[0] > 1:
        ranks = pad(_ranks(columns), ((0, columns.shape[0] % 2), (0, 0)))
        columns = ranks[::2] * count + ranks[1::2]
    order, is_first = _runs(columns)
    return order[0], is_first[0]


def _runs(rows: Any) -> tuple[Any, Any]:
    order = sorted_places(rows, 1)
    ordered = pick_slices(rows, order, 1, 1)
    before, after = ordered[:, :-1], ordered[:, 1:]
    # NaN sorts last, so only NaN follows it.
    differs = (before != after) & (before == before)
    return order, pad(differs, ((0, 0), (min(rows.shape[1], 1), 0)), constant_values=True)


def _ranks(rows: Any) -> Any:
    return _group_numbers(*_runs(rows))


def _group_numbers(order: Any, is_first: Any) -> Any:
    """Return the number of each element's group, in the elements' own order."""
    last = order.ndim - 1
    return pick_slices(cumsum(is_first, last) - 1, sorted_places(order, last), last, last)


@op
def _describe(
    x: Array,
    order: Array,
    is_first: Array,
    starts: Array,
    axis: int | None,
    ascending: bool,
    wanted: Sequence[bool],
) -> tuple[Array, ...]:
    inverse_shape = x.shape if axis is None else (x.shape[as_axis(axis, x.ndim)],)
    index, inverse = pick_slices(order, starts, 0), _group_numbers(order, is_first)
    counts = pad(starts, (0, 1), constant_values=order.size)[1:] - starts
    if not ascending:
        appearance = sorted_places(index, 0)
        index, counts = pick_slices(index, appearance, 0), pick_slices(counts, appearance, 0)
        inverse = pick_slices(sorted_places(appearance, 0), inverse, 0)
    x, axis = along(x, axis)
    extras = itertools.compress((index, reshape(inverse, inverse_shape), counts), wanted)
    return pick_slices(x, index, axis), *(astype(extra, INT64) for extra in extras)
