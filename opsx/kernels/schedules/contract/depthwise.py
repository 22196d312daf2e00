"""Convolutions whose outputs each see one channel, with the window unrolled."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from opsx.core.sizes import ceil_div, varies
from opsx.kernels.control import masked
from opsx.kernels.expr import Expr, constant, multiply_add, select
from opsx.kernels.index import Coordinates, Index
from opsx.kernels.job import Job
from opsx.kernels.layout import long_axes
from opsx.kernels.rules import Order, Schedule
from opsx.kernels.schedules.contract.product import accumulator, padding_value, slid
from opsx.kernels.schedules.map import sweep
from opsx.ops.windows import Window

_STRIP = 4
"""The results along the first spatial axis that share their loads and indices on a CPU."""


@dataclass(frozen=True)
class Depthwise(Schedule):
    """Its inputs are (images, channels, *lengths), (*taps, outputs) and perhaps the padding."""

    windows: tuple[Window, ...]

    def order(self, inputs: Sequence[Order], rank: int) -> Order:
        return inputs[0]

    def emit(self, job: Job) -> None:
        order, (images, outputs, height, *rest) = job.inputs[0].order, job.output.shape
        first, *others = self.windows
        in_strips = (
            job.capabilities.lockstep == 1
            and first.size > first.stride * first.dilation
            and long_axes(order, job.output.shape)[-1:] == (1,)
        )
        strip = _STRIP if in_strips else 1
        if in_strips and (varies(height) or height % strip):
            # The last strip reaches past the end, which is then masked as padding is.
            first = first._replace(after=1)

        def compute(at: Coordinates) -> None:
            image, output, y, *xs = at
            places = [(image, output, y * strip + row, *xs) for row in range(strip)]
            totals = [_window_sum(job, (first, *others), place) for place in places]
            job.store(places[0], totals[0])
            for place, total in zip(places[1:], totals[1:], strict=True):
                with masked(place[2].under(height)):
                    job.store(place, total)

        shape, taps = (images, outputs, ceil_div(height, strip), *rest), job.inputs[1].shape[:-1]
        sweep(job, shape, order, compute, "depthwise", strip * math.prod(taps))


def _window_sum(job: Job, windows: Sequence[Window], at: Coordinates) -> Expr:
    (x, weight, *fill), dtype = job.inputs, accumulator(job.output.dtype)
    (image, output, *places), total = at, constant(0, dtype)
    channel = output // int(job.output.shape[1] // x.shape[1])
    for tap in itertools.product(*(range(window.size) for window in windows)):
        coordinates, inside = slid(windows, places, [Index.of(t) for t in tap], x.shape[2:])
        with masked(inside):
            value = x[image, channel, *coordinates].astype(dtype)
        value = select(inside, value, fill[0][()].astype(dtype) if fill else padding_value(dtype))
        total = multiply_add(value, weight[*tap, output].astype(dtype), total)
    return total
