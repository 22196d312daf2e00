"""A contraction seen as a batch of matrix products, which is all that the kernels know of it."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from opsx.core.dtypes import BOOL, INT32, DType
from opsx.core.sizes import varies
from opsx.core.spec import Shape
from opsx.kernels.control import Variable, group_number, masked
from opsx.kernels.dots import dot_add
from opsx.kernels.expr import Expr, computed_as, constant, multiply_add, strict
from opsx.kernels.index import Coordinates, Index, lane, ravel, unravel
from opsx.kernels.job import Job
from opsx.ops.windows import Window


class Form(NamedTuple):
    """How the operands of a contraction are arranged.

    The left one is (*batch, rows, *lengths, channels), and the result (*batch, rows, *places,
    columns), with a length and a number of places for each window. The right one is (*batch,
    depth, columns), where the depth runs over the windows' taps and then the channels. A third
    input is what the left operand is padded with, in the place of 0.
    """

    windows: tuple[Window, ...] = ()
    panel: int = 0
    """If not 0, the right operand is (*batch, panels, depth, panel), filled up with zeros."""
    chunk: int = 0
    """If not 0, the result has a leading axis of partial sums, each over this much depth."""
    packed: tuple[DType, DType] | None = None
    """If the operands are words of four bytes along the depth, the dtypes of those bytes."""


def accumulator(dtype: DType) -> DType:
    """Return the dtype in which a result of `dtype` is added up."""
    return computed_as(dtype) if dtype.kind == "f" or dtype.itemsize >= 4 else INT32


def is_padded(window: Window) -> bool:
    return any(varies(width) or width != 0 for width in (window.before, window.after))


def padding_value(dtype: DType) -> Expr:
    """Return a zero that no compiler can see, lest it drop the NaN of zero times infinity."""
    return strict(constant(0, dtype)) if dtype.kind == "f" else constant(0, dtype)


def slid(
    windows: Sequence[Window], places: Sequence[Index], taps: Sequence[Index], lengths: Shape
) -> tuple[list[Index], Expr]:
    """Return where the taps of windows at `places` fall, and whether that is clear of padding."""
    coordinates, inside = [], constant(True, BOOL)
    for window, place, tap, length in zip(windows, places, taps, lengths, strict=True):
        coordinates.append(place * window.stride + tap * window.dilation - window.before)
        if is_padded(window):
            inside &= coordinates[-1].under(length)
    return coordinates, inside


class Product:
    def __init__(self, job: Job, form: Form) -> None:
        self.job, self.form, self.dtype = job, form, accumulator(job.output.dtype)
        self._left, self._right, *self._fill = job.inputs
        shape, outer = job.output.shape, job.output.ndim - len(form.windows) - 2
        self.batch_shape, self.row_shape, self.columns = shape[:outer], shape[outer:-1], shape[-1]
        self.depth_shape = (*(window.size for window in form.windows), self._left.shape[-1])
        self.batches, self.rows, self.depth = map(
            math.prod, (self.batch_shape, self.row_shape, self.depth_shape)
        )

    def first_depth(self, batch: Coordinates) -> Index:
        return batch[0] * self.form.chunk if self.form.chunk else Index()

    def left(self, batch: Coordinates, row: Index, depth: Coordinates) -> tuple[Expr, Expr]:
        """Return elements of the left matrix, and whether they are real. The rest are `fill`."""
        (image, *places), (*taps, channel) = unravel(row, self.row_shape), depth
        lengths = self._left.shape[-1 - len(taps) : -1]
        coordinates, inside = slid(self.form.windows, places, taps, lengths)
        with masked(inside):
            value = self._left.broadcast((*batch, image, *coordinates, channel))
        return value.astype(self.dtype), inside

    def right(self, batch: Coordinates, column: Index, depth: Coordinates) -> tuple[Expr, Expr]:
        at = [ravel(depth, self.depth_shape), column]
        if self.form.panel:
            at = [column // self.form.panel, at[0], column % self.form.panel]
        return self._right.broadcast((*batch, *at)).astype(self.dtype), constant(True, BOOL)

    def place(self, batch: Coordinates, row: Index, column: Index) -> Coordinates:
        """Return the coordinates in the result, for `job.store`."""
        return (*batch, *unravel(row, self.row_shape), column)

    def fill(self) -> Expr | None:
        """Return what the left matrix is padded with, if that is not 0."""
        return self._fill[0][()].astype(self.dtype) if self._fill else None

    def multiply_add(self, left: Expr, right: Expr, total: Expr) -> Expr:
        if self.form.packed:
            return dot_add(left, right, total, self.form.packed)
        return multiply_add(left, right, total)

    def zeros(self, lanes: int) -> Variable:
        return Variable(constant(0, self.dtype), lanes, "sum")

    def prefers_depth(self, read: Callable[..., object], size: int) -> bool:
        """Tell whether `left` or `right`, of `size` rows or columns, is best read along depth."""

        def gathers(across: int, along: int) -> int:
            with self.job.draft() as builder:
                batch = unravel(Index.of(group_number(), self.batches), self.batch_shape)
                depth = unravel(any_vector(self.depth, along), self.depth_shape)
                read(batch, any_vector(size, across), depth)
                return builder.gathers

        return bool(size == 1 or gathers(1, 4) <= gathers(4, 1))


def any_vector(size: int, lanes: int) -> Index:
    """Return a stand-in for the vectors along an axis, for a draft."""
    unknown = Variable(group_number()).value
    return Index.of(unknown, (size + lanes - 1) // lanes) * lanes + lane(lanes)
