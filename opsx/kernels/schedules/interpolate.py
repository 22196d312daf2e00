"""The `interpolate` schedule: each point's neighbours and weights serve many channels."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from opsx.core.dtypes import INT32
from opsx.core.graph import Value
from opsx.core.sizes import ceil_div, derive
from opsx.kernels.control import below, group_number, loop
from opsx.kernels.conversions import truncate
from opsx.kernels.expr import Expr, builtin, constant, minimum, multiply_add, select
from opsx.kernels.index import Coordinates, Index, lane, ravel, unravel
from opsx.kernels.job import Job
from opsx.kernels.math.floats import isfinite
from opsx.kernels.rules import Order, Schedule
from opsx.kernels.schedules.items import each_item, whole_vector
from opsx.kernels.schedules.turning import Vectors, turned
from opsx.kernels.storage import by_lane
from opsx.ops.resizing import cubic_weights
from opsx.ops.sampling import Confinement

Read = Callable[[Index], Expr]
"""Gives some channels of a pixel."""


class Tap(NamedTuple):
    """One neighbour of each of some points."""

    pixel: Expr
    """Its row-major place in the image, or 0 if it is outside."""
    weight: Expr
    inside: Expr


def _confined(place: Expr, size: int, how: Confinement) -> Expr:
    padding, align_corners = how
    if padding == "reflection":
        margin, span = (0, derive(max, size - 1, 1)) if align_corners else (0.5, size)
        away = abs(place + margin)
        away -= builtin("floor", away / (2 * span)) * (2 * span)
        place = builtin("rint", span - abs(away - span) - margin)
    if padding == "zeros":
        return place
    return select(place < 0, 0, select(place > size - 1, size - 1, place))


def _read(job: Job, image: Index, channels: Index, pixels: Index) -> Expr:
    x = job.inputs[0]
    return x[image, *unravel(pixels, x.shape[1:-1]), channels].astype(job.output.dtype)


def _blend(taps: Sequence[Tap], read: Read) -> Expr:
    total = constant(0, taps[0].weight.dtype)
    for pixel, weight, inside in taps:
        total = select(inside, multiply_add(read(Index.of(pixel)), weight, total), total)
    return total


@dataclass(frozen=True)
class Interpolate(Schedule):
    """From an image (N, *sizes, C) and places (N, M) along each axis, to (N, C, M)."""

    mode: str
    confinement: Confinement
    channel_lanes: int
    """The channels to load at once. Unless the image is `dense`, the kernel turns it for that."""

    def order(self, inputs: Sequence[Order], rank: int) -> Order:
        return (0, 2, 1) if inputs[0][-1] == len(inputs[0]) - 1 else (0, 1, 2)

    def effort(self, inputs: Sequence[Value], output: Value) -> int:
        return 32 * output.size

    def emit(self, job: Job) -> None:
        x = job.inputs[0]
        if self.channel_lanes == 1:
            self._by_channels(job)
        elif self.dense or x.order[-1] == x.ndim - 1:
            self._by_tiles(job)
        else:
            self._by_blocks(job)

    def _along(self, place: Expr, size: int) -> list[Tap]:
        low = builtin("rint" if self.mode == "nearest" else "floor", place)
        if self.mode == "nearest":
            steps = [(low, constant(1, place.dtype))]
        elif self.mode == "linear":
            steps = [(low, 1 - (place - low)), (low + 1, place - low)]
        else:
            weights = enumerate(cubic_weights(place - low, -0.75), -1)
            steps = [(_confined(low + step, size, self.confinement), w) for step, w in weights]
        taps = []
        for whole, weight in steps:
            inside = (whole >= 0) & (whole < size)
            if self.mode == "cubic" and self.confinement[0] != "zeros":
                inside &= isfinite(place)  # Its neighbours are moved inside, with weights of NaN.
            pixel = minimum(truncate(select(inside, whole, 0), INT32), size - 1)
            taps.append(Tap(pixel, weight, inside))
        return taps

    def _taps(self, job: Job, image: Index, points: Index) -> list[Tap]:
        x, *places = job.inputs
        sizes = x.shape[1:-1]
        with below(points, job.output.shape[2]):
            axes = [self._along(p[image, points], n) for p, n in zip(places, sizes, strict=True)]
        return [
            Tap(
                ravel((Index.of(tap.pixel) for tap in corner), sizes).expr,
                functools.reduce(Expr.__mul__, (tap.weight for tap in corner)),
                functools.reduce(Expr.__and__, (tap.inside for tap in corner)),
            )
            for corner in itertools.product(*axes)
        ]

    def _by_channels(self, job: Job) -> None:
        """Each lane is a point, which goes through some channels in turn."""
        images, channels, count = job.output.shape
        on_cpu = job.capabilities.lockstep == 1
        lanes = min(job.target.dialect.native_lanes, 8)
        own = derive(min, channels, 64 if on_cpu else 8)
        grid = images, ceil_div(channels, own), ceil_div(count, lanes)
        with each_item(job, "interpolate", math.prod(grid), 16 * own) as item:
            image, stretch, vector = unravel(item, grid)
            points = vector * lanes + lane(lanes)
            taps = self._taps(job, image, points)
            with loop(minimum(channels - stretch * own, own), "channel", turns=own) as turn:
                channel = Index.of((stretch * own + turn).expr, channels)
                value = _blend(taps, functools.partial(_read, job, image, channel))
                with below(points, count):
                    job.store((image, channel, points), value)

    def _by_tiles(self, job: Job) -> None:
        """Each point loads vectors of channels from the image as it lies."""
        (images, channels, count), lanes = job.output.shape, self.channel_lanes
        vectors, on_cpu = ceil_div(channels, lanes), job.capabilities.lockstep == 1
        own = vectors if on_cpu else 1
        side = lanes if on_cpu or self._turns(job) else 1
        grid = images, ceil_div(count, side), 1 if on_cpu else vectors
        with each_item(job, "interpolate", math.prod(grid), 16 * side * own) as item:
            image, run, vector = unravel(item, grid)
            points = run * side + lane(side)
            taps = self._taps(job, image, points)
            with loop(own, "channels", unroll=1) as turn:
                some = whole_vector(vector + turn, lanes, channels)
                read = functools.partial(_read, job, image, some)
                self._tile(job, (image, some, points), taps, read)

    def _by_blocks(self, job: Job) -> None:
        """Each core turns a vector of an image's channels at a time, which stays in its cache."""
        (images, channels, count), lanes = job.output.shape, self.channel_lanes
        pixels, grid = math.prod(job.inputs[0].shape[1:-1]), (images, ceil_div(channels, lanes))
        blocks, squares = math.prod(grid), ceil_div(pixels, lanes)
        own = ceil_div(blocks, job.capabilities.compute_units)
        cores = ceil_div(blocks, own)
        held = job.scratch(cores * squares * lanes * lanes, job.output.dtype, "block")
        with (
            job.kernel("interpolate", cores, 1) as core,
            loop(minimum(blocks - core * own, own), "block", turns=own) as turn,
        ):
            image, vector = unravel(Index.of((core * own + turn).expr, blocks), grid)
            some = whole_vector(vector, lanes, channels)

            def place(pixel: Index) -> Index:
                return (core * squares * lanes + pixel) * lanes + lane(lanes)

            with loop(squares, "pixels", unroll=1) as square:
                run = whole_vector(square, lanes, pixels)
                rows = [_read(job, image, some[at], run) for at in range(lanes)]
                for at, column in enumerate(turned(rows)):
                    held[place(run[at])] = column
            with loop(ceil_div(count, lanes), "points", unroll=1) as step:
                points = step * lanes + lane(lanes)
                taps = self._taps(job, image, points)
                self._tile(job, (image, some, points), taps, lambda pixel: held[place(pixel)])

    def _turns(self, job: Job) -> bool:
        """Tell whether results are better stored along the points than along the channels."""
        with job.draft():
            vector = Index.of(group_number(), ceil_div(job.output.shape[1], self.channel_lanes))
            channels = vector * self.channel_lanes + lane(self.channel_lanes)
            return not job.destination_of((0, channels, 0)).is_run()

    def _tile(self, job: Job, at: Coordinates, taps: Sequence[Tap], read: Read) -> None:
        """Compute and store a vector of channels for each lane of the points."""
        (image, channels, points), turns = at, self._turns(job)
        side, unroll = points.lanes, 1 if job.capabilities.lockstep == 1 else points.lanes
        arrays = [[by_lane(part, side) for part in tap] for tap in taps]
        tile = Vectors(job.output.dtype, side, channels.lanes, "tile")
        with loop(side, "point", unroll=unroll) as point:
            tile[point] = _blend([Tap(*(part[point] for part in tap)) for tap in arrays], read)
        rows = [tile[row] for row in range(side)]
        for row, value in enumerate(turned(rows) if turns else rows):
            where = (channels[row], points) if turns else (channels, points[row])
            with below(where[1], job.output.shape[2]):
                job.store((image, *where), value)
