"""Convolutions whose outputs each see one channel."""

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from opsx.core.dtypes import BOOL
from opsx.core.sizes import ceil_div, derive, holds, typical, varies
from opsx.kernels.control import Variable, branch, guarded, loop, masked, otherwise, prefetch
from opsx.kernels.expr import Expr, constant, multiply_add, select
from opsx.kernels.index import Coordinates, Index, clamped, lane, unravel
from opsx.kernels.job import Job
from opsx.kernels.layout import long_axes
from opsx.kernels.rules import Order, Schedule
from opsx.kernels.schedules.contract.product import accumulator, padding_value, slid
from opsx.kernels.schedules.items import each_item, overlapping, power_of_two_below
from opsx.kernels.schedules.map import sweep
from opsx.kernels.schedules.turning import Vectors
from opsx.ops.windows import Window

_WORTH_PREFETCHING = 2**18
_STRIP = 8
"""The most results that share their loads on a CPU."""


@dataclass(frozen=True)
class Depthwise(Schedule):
    """Its inputs are (images, channels, *lengths), (*taps, outputs) and perhaps the padding."""

    windows: tuple[Window, ...]

    def order(self, inputs: Sequence[Order], rank: int) -> Order:
        return inputs[0]

    def emit(self, job: Job) -> None:
        order, shape = job.inputs[0].order, job.output.shape
        if job.capabilities.lockstep == 1:
            fastest, last = long_axes(order, shape)[-1:], len(shape) - 1
            if fastest == (1,):
                return _Strips(job, self.windows, across=1, along=last).emit()
            if fastest == (last,) and last > 2 and shape[-1] >= job.target.dialect.native_lanes:
                return _Strips(job, self.windows, across=last, along=last - 1).emit()

        def compute(at: Coordinates) -> None:
            job.store(at, _window_sum(job, self.windows, at))

        sweep(job, shape, order, compute, "depthwise", math.prod(job.inputs[1].shape[:-1]))


def _channel(job: Job, output: Index) -> Index:
    return output // int(job.output.shape[1] // job.inputs[0].shape[1])


def _fill(job: Job) -> Expr:
    dtype = accumulator(job.output.dtype)
    return job.inputs[2][()].astype(dtype) if job.inputs[2:] else padding_value(dtype)


def _window_sum(job: Job, windows: Sequence[Window], at: Coordinates) -> Expr:
    (x, weight, *_), dtype = job.inputs, accumulator(job.output.dtype)
    (image, output, *places), total = at, constant(0, dtype)
    for tap in itertools.product(*(range(window.size) for window in windows)):
        coordinates, inside = slid(windows, places, [Index.of(t) for t in tap], x.shape[2:])
        with masked(inside):
            value = x[image, _channel(job, output), *coordinates].astype(dtype)
        value = select(inside, value, _fill(job))
        total = multiply_add(value, weight[*tap, output].astype(dtype), total)
    return total


@dataclass(frozen=True)
class _Strips:
    """The CPU shape: an item is a strip of places `along` one axis, in vectors `across` another."""

    job: Job
    windows: Sequence[Window]
    across: int
    along: int

    def emit(self) -> None:
        job, shape = self.job, self.job.output.shape
        width, length = shape[self.across], shape[self.along]
        lanes = power_of_two_below(width, job.target.dialect.native_lanes)
        if varies(length):
            strip = power_of_two_below(length, _STRIP)
        else:
            strip = ceil_div(length, ceil_div(length, _STRIP))
        grid, vectors = [*shape], ceil_div(width, lanes)
        grid[self.across], grid[self.along] = 1, ceil_div(length, strip)
        cost = vectors * strip * math.prod(window.size for window in self.windows)
        is_image = (self.across, self.along) == (1, 3) and all(w.stride <= 2 for w in self.windows)
        prefetches = is_image and typical(math.prod(job.inputs[0].shape)) >= _WORTH_PREFETCHING
        with each_item(job, "depthwise", math.prod(grid), cost) as item:
            at = [*unravel(item, tuple(grid))]
            at[self.along] = first = overlapping(at[self.along] * strip, strip, length)
            with loop(vectors, "vector", unroll=1) as vector:
                at[self.across] = overlapping(vector * lanes, lanes, width) + lane(lanes)
                if prefetches:
                    self._prefetch(at, strip)
                # Stored in a loop, so that the fused consumers are compiled only once.
                results = Vectors(accumulator(job.output.dtype), strip, lanes, "results")
                for step, total in enumerate(self._sums(at, strip, lanes)):
                    results[step] = total.value
                with loop(strip, "place", unroll=1) as place:
                    at[self.along] = first + place
                    job.store(at, results[place])

    def _prefetch(self, at: Sequence[Index], strip: int) -> None:
        """Fetch the rows of an image that the strip below this one is the first to need."""
        (image, output, y, first), (down, along), x = at, self.windows, self.job.inputs[0]
        for row in range(down.span, down.span + down.stride):
            line = clamped(y * down.stride + derive(max, row - down.before, 0), x.shape[2])
            for step in range(strip * along.stride):
                column = clamped(first * along.stride + step, x.shape[3])
                prefetch(x[image, _channel(self.job, output), line, column])

    def _sums(self, at: Sequence[Index], strip: int, lanes: int) -> list[Variable]:
        """Add up the strip that starts `at`, looping over the window's other axes."""
        job, axis = self.job, self.along - 2
        (x, weight, *_), dtype = job.inputs, accumulator(job.output.dtype)
        (image, output, *places), others, lengths = at, [*self.windows], [*x.shape[2:]]
        first, window, length = places.pop(axis), others.pop(axis), lengths.pop(axis)
        sums = [Variable(constant(0, dtype), lanes, "sum") for _ in range(strip)]
        span = (strip - 1) * window.stride + window.span

        def with_own(rest: Sequence[Any], own: Any) -> list[Any]:
            return [*rest[:axis], own, *rest[axis:]]

        def element(coordinates: Sequence[Index], offset: int, real: Expr) -> Expr:
            own = first * window.stride + offset - window.before
            # A strip is whole, so only its ends can lie in the padding.
            margins = (window.before, offset), (window.after, span - 1 - offset)
            if not all(holds(operator.le, *margin) for margin in margins):
                real &= own.under(length)
            place = image, _channel(job, output), *with_own(coordinates, own)
            return guarded(real, lambda: x[place].astype(dtype), _fill(job))

        with loop(math.prod(each.size for each in others), "line", unroll=1) as line:
            taps = unravel(line, tuple(each.size for each in others))
            coordinates, inside = slid(others, places, taps, tuple(lengths))
            factors = [weight[*with_own(taps, n), output].astype(dtype) for n in range(window.size)]
            # A line that is padding as a whole needs no loads, and so the others need no masks.
            true = constant(True, BOOL)
            any_real, real = (inside, true) if inside.lanes == 1 else (true, inside)
            with branch(any_real):
                offsets = range(0, window.span, window.dilation)
                values = functools.cache(functools.partial(element, coordinates, real=real))
                for step, total in enumerate(sums):
                    for offset, factor in zip(offsets, factors, strict=True):
                        value = values(step * window.stride + offset)
                        total.value = multiply_add(value, factor, total.value)
            if any_real.literal is None:
                with otherwise():
                    padding = constant(0, dtype)
                    for factor in factors:
                        padding = multiply_add(_fill(job), factor, padding)
                    for total in sums:
                        total.value += padding
        return sums
