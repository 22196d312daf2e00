"""The `resample` schedule: linear and cubic filters on a regular grid."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from opsx.core.dtypes import FLOAT32
from opsx.core.graph import Value
from opsx.core.sizes import ceil_div, derive, typical
from opsx.kernels.control import below, loop, prefetch
from opsx.kernels.expr import Expr, computed_as, minimum
from opsx.kernels.index import Coordinates, Index, arrange, clamped, lane, unravel
from opsx.kernels.job import Job
from opsx.kernels.layout import long_axes
from opsx.kernels.rules import HEAVY, Order, Schedule
from opsx.kernels.schedules.items import each_item, whole_vector
from opsx.kernels.schedules.map import sweep
from opsx.kernels.schedules.resample.taps import Axis, blend
from opsx.kernels.schedules.turning import Vectors
from opsx.kernels.storage import by_lane
from opsx.ops.resizing import Line

_SPAN = 16
"""The vectors of each row that a CPU holds at once, before and after resampling it."""
_PLANES = 4
_MOST_SHRINKING = 8
"""Beyond this factor, most of a row is not read at all."""


@dataclass(frozen=True)
class Resample(Schedule):
    """A second input is the coefficient of a cubic filter."""

    lines: Sequence[Line | None]
    exclude_outside: bool

    def order(self, inputs: Sequence[Order], rank: int) -> Order:
        return inputs[0]

    def effort(self, inputs: Sequence[Value], output: Value) -> int:
        return HEAVY * len(inputs) * output.size

    def emit(self, job: Job) -> None:
        x, shape, dtype = job.inputs[0], job.output.shape, computed_as(job.output.dtype)
        cubic_a = job.inputs[1] if len(job.inputs) > 1 else None
        axes = [
            line and Axis(line, old, new, dtype, cubic_a, self.exclude_outside)
            for line, old, new in zip(self.lines, x.shape, shape, strict=True)
        ]
        fastest = (long_axes(x.order, shape) or x.order)[-1]
        order = (*(axis for axis in x.order if axis != fastest), fastest)
        if (along := axes[fastest]) and _suits_rows(job, along):
            _by_rows(job, axes, order, along)
        elif along and cubic_a and job.capabilities.schedule == "gpu":
            _by_planes(job, axes, order)
        else:
            sweep(
                job, shape, order, lambda at: _store(job, at, blend(x, axes, at)), "resample", HEAVY
            )


def _store(job: Job, at: Coordinates, result: Expr) -> None:
    """Round float16 first, so that fused consumers see what a separate call would give them."""
    job.store(at, result.astype(job.output.dtype))


def _by_planes(job: Job, axes: Sequence[Axis | None], order: Order) -> None:
    """Give each of a GPU's threads one place in a few planes, which share its weights.

    Without vectors, neighbouring threads load from the fewest cache lines.
    """
    shape = job.output.shape
    split = next(at for at, axis in enumerate(order) if axes[axis])
    outer, inner = (tuple(shape[axis] for axis in part) for part in (order[:split], order[split:]))
    planes, places = math.prod(outer), math.prod(inner)
    with each_item(job, "resample", ceil_div(planes, _PLANES) * places) as item:
        stack, place = divmod(item, places)
        with loop(minimum(planes - stack * _PLANES, _PLANES), "plane", turns=_PLANES) as turn:
            plane = Index.of((stack * _PLANES + turn).expr, planes)
            at = arrange(order, unravel(plane, outer) + unravel(place, inner))
            _store(job, at, blend(job.inputs[0], axes, at))


def _suits_rows(job: Job, along: Axis) -> bool:
    lanes, (slope, _, divisor) = job.target.dialect.native_lanes, along.line
    return (
        job.capabilities.lockstep == 1
        and along.dtype == FLOAT32
        and along.new >= lanes
        and typical(job.output.size // along.new) >= lanes // 2
        and 0 < slope <= _MOST_SHRINKING * divisor
    )


def _by_rows(job: Job, axes: Sequence[Axis | None], order: Order, along: Axis) -> None:
    """Resample the fastest axis on a CPU, which gathers slowly.

    Some rows are resampled along the other axes and turned, so that a vector holds one column of
    them all. Each result is then a sum of whole vectors, and is turned back.
    """
    x, lanes, (slope, _, divisor) = job.inputs[0], job.target.dialect.native_lanes, along.line
    others = [None if axis is along else axis for axis in axes]
    row_shape = tuple(job.output.shape[axis] for axis in order[:-1])
    rows, vectors = math.prod(row_shape), ceil_div(along.new, lanes)
    stretches = ceil_div(vectors, derive(min, _SPAN * divisor // slope, _SPAN))
    own = ceil_div(vectors, stretches)
    grid = ceil_div(rows, lanes), stretches
    with each_item(job, "resample", math.prod(grid), 16 * lanes * own) as item:
        band, stretch = unravel(item, grid)
        # A stretch reads `_SPAN` vectors of columns, and a few more for its last neighbours.
        sources = Vectors(FLOAT32, (_SPAN + 1) * lanes, lanes, "sources")
        results = Vectors(FLOAT32, _SPAN * lanes, lanes, "results")

        def coordinates(row: Index, columns: Index) -> Coordinates:
            return arrange(order, (*unravel(clamped(band * lanes + row, rows), row_shape), columns))

        def columns(vector: Index) -> Index:
            return whole_vector(clamped(stretch * own + vector, vectors), lanes, along.new)

        start = along.taps(columns(Index())[0])[0][0]
        end = along.taps(columns(Index.of(own - 1))[-1])[0][-1]
        loaded = (end.expr - start.expr) // lanes + 1
        with loop(lanes, "row", unroll=1) as row, loop(loaded, "vector", unroll=1) as vector:
            run = Index.of((start + vector * lanes).expr) + lane(lanes)
            if typical(x.value.size) > typical(job.output.size):
                prefetch(blend(x, others, coordinates(row + lanes, clamped(run[0], along.old))))
            with below(run, along.old):
                sources[vector * lanes + row] = blend(x, others, coordinates(row, run))
        with loop(loaded, "vector", unroll=1) as vector:
            sources.turn(vector * lanes)
        with loop(own, "vector", unroll=1) as vector:
            neighbours, shares = along.taps(columns(vector))
            places = [by_lane((place - start).expr, lanes) for place in neighbours]
            weights = [by_lane(share, lanes) for share in shares]
            with loop(lanes, "column", unroll=4) as column:
                values = [sources[Index.of(place[column])] for place in places]
                results[vector * lanes + column] = along.weigh(values, [w[column] for w in weights])
            results.turn(vector * lanes)
        with (
            loop(minimum(rows - band * lanes, lanes), "row", unroll=1) as row,
            loop(own, "vector", unroll=1) as vector,
        ):
            _store(job, coordinates(row, columns(vector)), results[vector * lanes + row])
