"""Reading and writing at indices that a tensor holds.

Indices are of any integer dtype, and a negative one counts from the end. One that is out of range
raises `IndexError`, at the latest when the result is read.
"""

import math
from typing import Any, Literal, get_args

from opsx.core.dtypes import FLOAT16, FLOAT32, INT32, DType
from opsx.core.errors import ArgumentError, BoundsError
from opsx.core.op import Array, Operand, convert, op, primitive
from opsx.core.spec import Shape
from opsx.ops.checks import as_axis, as_int, broadcast_shapes, require_choice, require_kind
from opsx.ops.creation import place_dtype, places_along
from opsx.ops.selection import where
from opsx.ops.slicing import sliced
from opsx.ops.views import broadcast_to, reshape

__all__ = [
    "embedding",
    "gather",
    "gather_elements",
    "gather_nd",
    "reverse_sequence",
    "scatter_elements",
    "scatter_nd",
    "take",
    "take_along_axis",
]

Reduction = Literal["none", "add", "mul", "max", "min"]


def _places(indices: Any, size: int, dtype: DType | None = None) -> Any:
    if indices.size == 0:  # An empty list arrives as floats.
        indices = convert(indices, INT32)
    require_kind("iu", indices=indices)
    if size == 0 and indices.size != 0:
        raise BoundsError("an axis of size 0 has no place for an index.")
    return _checked(indices, -size, size, dtype or place_dtype(size))


@op
def _checked(indices: Array, least: int, size: int, dtype: DType) -> Array:
    """Return indices of `[least, size)` as places in `[0, size)`, and report any other."""
    return primitive([indices], indices.shape, dtype, least=least, size=size, dtype=dtype)


def _with_size(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


@op
def _pick(x: Array, places: Array, axis: int) -> Array:
    """Like `take_along_axis`, at places that are known to be in range."""
    shape = broadcast_shapes(x=_with_size(x.shape, axis, 1), indices=places.shape)
    return primitive([x, places], shape, x.dtype, axis=axis)


def pick_slices(x: Any, places: Any, axis: int, batch_dims: int = 0) -> Any:
    """Like `gather`, at places that are known to be in range."""
    before, after, own = x.shape[:axis], x.shape[axis + 1 :], places.shape[batch_dims:]
    spread = (*places.shape[:batch_dims], *(1,) * (axis - batch_dims), *(own or (1,)))
    x = reshape(x, (*x.shape[: axis + 1], *(1,) * (len(own) - 1), *after))
    return reshape(
        _pick(x, reshape(places, spread + (1,) * len(after)), axis), before + own + after
    )


def _batch_axes(x: Any, indices: Any, batch_dims: int, most: int) -> int:
    count = int(as_int(batch_dims, "batch_dims", least=0))
    if count > most:
        raise ArgumentError(f"batch_dims can be at most {most} here, not {count}.")
    if x.shape[:count] != indices.shape[:count]:
        raise ArgumentError(
            f"x {x.shape} and indices {indices.shape} must share their first {count} sizes."
        )
    return count


@op
def gather(x: Array, indices: Array, axis: int = 0, *, batch_dims: int = 0) -> Array:
    """Take the slices at `indices` along `axis`, which the indices' axes replace.

    The first `batch_dims` axes of both are a batch, each entry with its own indices.
    """
    axis = as_axis(axis, x.ndim)
    batch_dims = _batch_axes(x, indices, batch_dims, min(axis, indices.ndim))
    return pick_slices(x, _places(indices, x.shape[axis]), axis, batch_dims)


@op
def take(x: Array, indices: Array, axis: int | None = None) -> Array:
    """Take the slices at `indices` along `axis`, or the elements of the flattened `x`."""
    return gather(reshape(x, x.size), indices) if axis is None else gather(x, indices, axis)


@op
def embedding(indices: Array, weight: Array) -> Array:
    """Return the row of `weight` for each index."""
    return gather(weight, indices)


def _require_same_rank(x: Any, indices: Any) -> None:
    if x.ndim != indices.ndim:
        raise ArgumentError(f"x {x.shape} and indices {indices.shape} must have the same rank.")


def _require_inside(x: Any, indices: Any, axis: int) -> None:
    _require_same_rank(x, indices)
    if any(indices.shape[a] > x.shape[a] for a in range(x.ndim) if a != axis):
        raise ArgumentError(f"indices {indices.shape} may exceed x {x.shape} only on axis {axis}.")


@op
def take_along_axis(x: Array, indices: Array, axis: int = -1) -> Array:
    """Take one element along `axis` for each index. The other axes broadcast."""
    axis = as_axis(axis, x.ndim)
    _require_same_rank(x, indices)
    return _pick(x, _places(indices, x.shape[axis]), axis)


@op
def gather_elements(x: Array, indices: Array, axis: int = 0) -> Array:
    """Take one element along `axis` for each index: `y[i, j] = x[indices[i, j], j]` on axis 0.

    The result has the shape of `indices`, which may be smaller than `x`, as in `torch.gather`.
    """
    axis = as_axis(axis, x.ndim)
    _require_inside(x, indices, axis)
    used = {a: slice(n) for a, n in enumerate(indices.shape) if a != axis and n != x.shape[a]}
    return take_along_axis(sliced(x, used), indices, axis)


def _flat_places(indices: Any, shape: Shape) -> tuple[Any, int]:
    """Turn coordinates in the first axes of `shape` into row-major places, and count those axes."""
    if indices.ndim == 0 or not 1 <= indices.shape[-1] <= len(shape):
        raise ArgumentError(
            f"the last axis of indices {indices.shape} must hold 1 to {len(shape)} coordinates."
        )
    depth = int(indices.shape[-1])
    dtype = place_dtype(math.prod(shape[:depth]))
    places = _places(indices[..., 0], shape[0], dtype)
    for axis in range(1, depth):
        places = places * shape[axis] + _places(indices[..., axis], shape[axis], dtype)
    return places, depth


@op
def gather_nd(x: Array, indices: Array, batch_dims: int = 0) -> Array:
    """Take the slice of `x` at each tuple of coordinates in the last axis of `indices`.

    The first `batch_dims` axes of both are a batch, each entry with its own indices.
    """
    batch = _batch_axes(x, indices, batch_dims, max(min(x.ndim, indices.ndim) - 1, 0))
    places, depth = _flat_places(indices, x.shape[batch:])
    end = batch + depth
    x = reshape(x, (*x.shape[:batch], math.prod(x.shape[batch:end]), *x.shape[end:]))
    return pick_slices(x, places, batch, batch)


@op
def _update(x: Array, rows: Array, updates: Array, reduction: str, grouped: bool = False) -> Array:
    """Return `x` after each `updates[b, m, w]`, for rising m, has met `x[b, rows[b, m, w], w]`.

    The last axis of `rows` may broadcast. `grouped` promises that equal rows are neighbours in m.
    """
    return primitive([x, rows, updates], x.shape, x.dtype, reduction=reduction, grouped=grouped)


def _scatter(x: Any, grid: Shape, rows: Any, updates: Any, shape: Shape, reduction: str) -> Any:
    """Update `x`, seen in the shape `grid`, with `updates` broadcast to `shape`."""
    require_choice("reduction", reduction, get_args(Reduction))
    if broadcast_shapes(updates=updates.shape, indexed=shape) != shape:
        raise ArgumentError(f"updates {updates.shape} must broadcast to {shape}.")
    if rows.size == 0:
        return x
    dtype = FLOAT32 if x.dtype == FLOAT16 and reduction in ("add", "mul") else x.dtype
    updates = reshape(broadcast_to(convert(updates, dtype), shape), (*rows.shape[:2], grid[2]))
    result = _update(reshape(convert(x, dtype), grid), rows, updates, reduction)
    return convert(reshape(result, x.shape), x.dtype)


def _in_three(shape: Shape, start: int, stop: int) -> Shape:
    return tuple(map(math.prod, (shape[:start], shape[start:stop], shape[stop:])))


@op
def scatter_elements(
    x: Operand, indices: Array, updates: Operand, axis: int = 0, *, reduction: Reduction = "none"
) -> Array:
    """Return `x` with `updates` written where `gather_elements` would read.

    They replace the old elements, or are combined with them by `reduction`. Updates of one place
    apply in row-major order, so without a reduction the last one stays.
    """
    axis = as_axis(axis, x.ndim)
    _require_inside(x, indices, axis)
    # The outer axes on which the two agree need no arithmetic, and are independent of each other.
    joined = [a for a in range(x.ndim) if a == axis or indices.shape[a] != x.shape[a]]
    start, stop = joined[0], joined[-1] + 1
    grid = _in_three(x.shape, start, stop)
    dtype = place_dtype(grid[1])
    places = _places(indices, x.shape[axis], dtype)
    if stop - start > 1:
        places *= math.prod(x.shape[axis + 1 : stop])
    for a in sorted({*range(start, stop)} - {axis}):
        places += places_along(indices.shape, a, dtype) * math.prod(x.shape[a + 1 : stop])
    rows = reshape(places, _in_three(indices.shape, start, stop))
    return _scatter(x, grid, rows, updates, indices.shape, reduction)


@op
def scatter_nd(
    x: Operand, indices: Array, updates: Operand, *, reduction: Reduction = "none"
) -> Array:
    """Return `x` with `updates` written where `gather_nd` would read.

    They replace the old slices, or are combined with them by `reduction`. Updates of one place
    apply in row-major order, so without a reduction the last one stays.
    """
    places, depth = _flat_places(indices, x.shape)
    rows, shape = reshape(places, (1, places.size, 1)), places.shape + x.shape[depth:]
    return _scatter(x, _in_three(x.shape, 0, depth), rows, updates, shape, reduction)


@op
def reverse_sequence(x: Array, lengths: Array, *, batch_axis: int = 0, time_axis: int = 1) -> Array:
    """Reverse the first `lengths[b]` steps along `time_axis` of each entry `b` of the batch."""
    batch, time = as_axis(batch_axis, x.ndim), as_axis(time_axis, x.ndim)
    require_kind("iu", lengths=lengths)
    if batch == time:
        raise ArgumentError(f"batch_axis and time_axis must differ, but both are {time}.")
    if lengths.shape != (x.shape[batch],):
        raise ArgumentError(f"lengths {lengths.shape} must have the shape ({x.shape[batch]},).")
    steps = places_along(x.shape, time)
    lengths = _checked(lengths, 0, x.shape[time] + 1, steps.dtype)
    lengths = reshape(lengths, _with_size((1,) * x.ndim, batch, x.shape[batch]))
    return _pick(x, where(steps < lengths, lengths - 1 - steps, steps), time)
