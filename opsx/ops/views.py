"""Operators that only change where elements are. Inside a graph they move no data."""

import math
from collections.abc import Sequence
from typing import Any

from opsx.core.errors import ArgumentError
from opsx.core.op import Array, op, primitive
from opsx.ops.checks import as_axes, as_ints, broadcast_shapes

__all__ = ["broadcast_to", "reshape", "transpose"]


@op
def reshape(x: Array, shape: int | Sequence[int]) -> Array:
    """Return the same elements, in row-major order, in another shape. One size may be -1."""
    sizes = as_ints(shape, "a size", least=-1)
    given = math.prod(size for size in sizes if size != -1)
    unknown = sum(size == -1 for size in sizes)
    if unknown > 1 or ((given == 0 or x.size % given != 0) if unknown else given != x.size):
        raise ArgumentError(f"cannot arrange the {x.size} elements of {x.shape} as {sizes}.")
    sizes = tuple(x.size // given if size == -1 else size for size in sizes)
    return primitive([x], sizes, x.dtype, shape=sizes)


@op
def transpose(x: Array, axes: Sequence[int] | None = None) -> Array:
    """Permute the axes: axis `i` of the result is axis `axes[i]` of `x`. None reverses them."""
    order = tuple(reversed(range(x.ndim))) if axes is None else as_axes(axes, x.ndim)
    if len(order) != x.ndim:
        raise ArgumentError(f"the axes {axes} must name each of the {x.ndim} axes of {x.shape}.")
    return primitive([x], tuple(x.shape[axis] for axis in order), x.dtype, axes=order)


@op
def broadcast_to(x: Array, shape: int | Sequence[int]) -> Array:
    """Repeat `x` along new leading axes, and along its axes of size 1, to fill `shape`."""
    sizes = as_ints(shape, "a size", least=0)
    if broadcast_shapes(x=x.shape, shape=sizes) != sizes:
        raise ArgumentError(f"cannot broadcast x {x.shape} to the smaller shape {sizes}.")
    return primitive([x], sizes, x.dtype, shape=sizes)


@op
def _copy(x: Array) -> Array:
    """Return the elements of `x` in memory of their own."""
    return primitive([x], x.shape, x.dtype)


@op
def _stored(x: Array) -> Array:
    """Return `x` from row-major memory, which no fusion skips: it is how an operand is packed."""
    return primitive([x], x.shape, x.dtype)


@op
def _region(
    x: Array, starts: Sequence[int], shape: Sequence[int], steps: Sequence[int] | None = None
) -> Array:
    """Return `shape` elements from `starts` on, which the caller has checked to be inside `x`."""
    steps = steps or (1,) * x.ndim
    return primitive([x], tuple(shape), x.dtype, starts=starts, shape=shape, steps=steps)


@op
def _paste(x: Array, part: Array, starts: Sequence[int]) -> Array:
    """Return `x` with `part` written at `starts`, which the caller has checked."""
    return primitive([x, part], x.shape, x.dtype, starts=starts)


def as_scalar(x: Any) -> Any:
    """Return a tensor of one element without axes. A host number stays one."""
    return reshape(x, ()) if x.ndim else x


def swap_last_axes(x: Any) -> Any:
    return transpose(x, (*range(x.ndim - 2), -1, -2))
