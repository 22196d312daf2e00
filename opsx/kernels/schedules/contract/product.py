"""A contraction seen as a batch of matrix products, which is all that the kernels know of it."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from opsx.core.dtypes import BOOL, FLOAT32, INT32, DType
from opsx.core.sizes import holds, varies
from opsx.core.spec import Shape
from opsx.kernels.control import Variable, group_number, masked, prefetch
from opsx.kernels.dots import dot_add
from opsx.kernels.expr import Expr, computed_as, constant, multiply_add, strict
from opsx.kernels.index import Coordinates, Index, lane, ravel, unravel
from opsx.kernels.job import Job
from opsx.ops.windows import Window

T = TypeVar("T")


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
    in_floats: bool = False
    """Whether bytes are multiplied as float32, and added up so for as long as that is exact."""
    taps_last: bool = False
    """Whether the depth runs over the channels and then the taps, as a convolution's weights do."""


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
        self.factors = FLOAT32 if form.in_floats else self.dtype
        """The dtype in which the operands are multiplied."""
        shape, outer = job.output.shape, job.output.ndim - len(form.windows) - 2
        self.batch_shape, self.row_shape, self.columns = shape[:outer], shape[outer:-1], shape[-1]
        self.taps, self.channels = tuple(w.size for w in form.windows), self._left.shape[-1]
        self.depth_shape = self.in_depth_order(self.taps, self.channels)
        self.batches, self.rows, self.depth = map(
            math.prod, (self.batch_shape, self.row_shape, self.depth_shape)
        )

    def in_depth_order(self, taps: Sequence[T], channel: T) -> tuple[T, ...]:
        return (channel, *taps) if self.form.taps_last else (*taps, channel)

    @property
    def stored_rows(self) -> int:
        """The rows that may be read. An operand may have been filled up to whole tiles."""
        return self.rows if self.form.windows else self._left.shape[-2]

    @property
    def stored_columns(self) -> int:
        return self._right.shape[-1] * (self._right.shape[-3] if self.form.panel else 1)

    @property
    def has_right_for_each(self) -> bool:
        """Whether each product of the batch has panels of its own."""
        return holds(operator.eq, math.prod(self._right.shape[:-3]), self.batches)

    def first_depth(self, batch: Coordinates) -> Index:
        return batch[0] * self.form.chunk if self.form.chunk else Index()

    def left(self, batch: Coordinates, row: Index, depth: Coordinates) -> tuple[Expr, Expr]:
        """Return elements of the left matrix, and whether they are real. The rest are `fill`."""
        image, *places = unravel(row, self.row_shape)
        *taps, channel = (*depth[1:], depth[0]) if self.form.taps_last else depth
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

    def prefetch_panels(self, place: Index) -> None:
        """Fetch an element of the right operand's panels into the cache, by its place in memory."""
        prefetch(self._right[(*[0] * (self._right.ndim - 1), place)])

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
        return Variable(constant(0, self.factors), lanes, "sum")

    def stores_run(self, rows: int, columns: int) -> bool:
        """Tell whether a vector of so many rows, or columns, has neighbouring places in memory."""
        with self.job.draft():
            batch = unravel(Index.of(group_number(), self.batches), self.batch_shape)
            at = self.place(batch, any_vector(self.rows, rows), any_vector(self.columns, columns))
            return self.job.destination_of(at).is_run()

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
