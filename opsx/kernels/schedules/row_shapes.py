"""How the `fold` schedule divides the rows of a tensor among threads and lanes.

A row is all the elements that differ only along the folded axes. If the fastest axis in memory is
folded, a vector lies along one row; otherwise it lies across neighbouring rows. On a GPU a team of
threads shares each row, and on a CPU one thread has it.
"""

import dataclasses
import math
import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from opsx.core.device import Capabilities
from opsx.core.dtypes import BOOL
from opsx.core.sizes import ceil_div, derive, holds, typical, varies
from opsx.core.spec import Shape
from opsx.kernels.control import below
from opsx.kernels.expr import Expr, constant
from opsx.kernels.index import Coordinates, Index, divides, lane, unravel
from opsx.kernels.ir import current
from opsx.kernels.job import Job
from opsx.kernels.layout import long_axes
from opsx.kernels.rules import Order
from opsx.kernels.schedules.items import overlapping, power_of_two_above, power_of_two_below

RUN = 32
"""The most terms in a running float sum; longer ones are sums of such sums."""
_HELD = 8
"""The vectors of a row that a thread of any GPU can keep in registers between passes."""


@dataclass(frozen=True)
class Walk:
    """Some axes of a tensor, in steps of `lanes` along the last `inner` of them."""

    axes: Order
    sizes: Shape
    inner: int
    lanes: int

    @property
    def length(self) -> int:
        return math.prod(self.sizes[len(self.sizes) - self.inner :])

    @property
    def count(self) -> int:
        runs = math.prod(self.sizes[: len(self.sizes) - self.inner])
        return runs * self.per_run

    @property
    def per_run(self) -> int:
        return ceil_div(self.length, self.lanes)

    @property
    def has_gaps(self) -> bool:
        return bool(long_axes(tuple(range(len(self.sizes) - self.inner)), self.sizes))

    @contextmanager
    def at(self, step: Index) -> Iterator[tuple[Coordinates, Expr]]:
        """Yield a step's coordinates and which lanes count; the others repeat or are masked."""
        outer = self.sizes[: len(self.sizes) - self.inner]
        run, vector = unravel(step, (math.prod(outer), self.per_run))
        first, even = vector * self.lanes, divides(self.lanes, self.length)
        overlaps = not even and current().capabilities.lockstep == 1 and self.length >= self.lanes
        # A CPU needs no alignment, so the last vector ends with the row, unmasked.
        start = overlapping(first, self.lanes, self.length) if overlaps else first
        place = start + lane(self.lanes)
        coordinates = unravel(run, outer) + unravel(place, self.sizes[len(outer) :])
        if even or overlaps:
            yield coordinates, constant(True, BOOL) if even else place >= first
        else:
            with below(place, self.length) as exists:
                yield coordinates, exists


@dataclass(frozen=True)
class RowShape:
    shape: Shape
    order: Order
    across: Walk
    """From row to row."""
    along: Walk
    threads: int = 0
    """In a group, if they cooperate."""
    team: int = 1
    """The threads that share a row."""
    side: int = 1
    """The neighbouring threads that have neighbouring rows."""
    unroll: int = 1
    turns: int = 1
    """How many times each thread takes `unroll` steps."""
    parts: int = 1
    """Into how many parts each row is cut, if `is_split`."""
    is_split: bool = False

    @property
    def folded(self) -> Order:
        return self.along.axes


def _walk(shape: Shape, order: Order, axes: Sequence[int], lanes: int, merges: bool) -> Walk:
    own = tuple(axis for axis in order if axis in axes)
    others = [
        at for at, axis in enumerate(order) if axis in long_axes(order, shape) and axis not in own
    ]
    inner = sum(axis in own for axis in order[max(others, default=-1) + 1 :])
    return Walk(own, tuple(shape[axis] for axis in own), inner if merges else min(inner, 1), lanes)


def _fitting_lanes(length: int, most: int, capabilities: Capabilities) -> int:
    if capabilities.lockstep == 1:
        return power_of_two_below(typical(length + length // 2), most)
    lanes = power_of_two_below(length, most)
    if most > 4 and lanes == most:
        return lanes  # Narrow elements are worth loading by words even if they are not aligned.
    while not divides(lanes, length):
        lanes //= 2
    return lanes


def choose_row_shape(
    job: Job,
    shape: Shape,
    axes: Sequence[int],
    order: Order,
    lanes: int,
    words: int,
    may_split: bool,
    merges: bool = True,
) -> RowShape:
    """Fit rows to a device. `words` is the size of the states that threads exchange.

    `merges` lets a vector run on from the end of one axis into the next.
    """
    capabilities, kept = job.capabilities, [axis for axis in order if axis not in axes]
    lengthwise = any(axis in axes for axis in long_axes(order, shape)[-1:])
    length = _walk(shape, order, axes if lengthwise else kept, 1, merges).length
    if capabilities.lockstep == 1 and holds(operator.ge, length, (16 if lengthwise else 8) * lanes):
        # Several accumulators hide the latency; across rows, many make each visit to a row long.
        long_strips = not lengthwise and typical(math.prod(shape[axis] for axis in axes)) > 16
        vectors = 16 if long_strips and length >= 64 * lanes else 4
        vectors = job.choose("accumulators", vectors, (1, 2, 4, 8, 16))
        native = capabilities.vector_bytes // 4
        lanes = max(
            lanes,
            native * (vectors if lengthwise else power_of_two_below(vectors // words, vectors)),
        )
    lanes = _fitting_lanes(length, lanes, capabilities)
    across = _walk(shape, order, kept, 1 if lengthwise else lanes, merges)
    along = _walk(shape, order, axes, lanes if lengthwise else 1, merges)
    choose = _on_gpu if capabilities.schedule == "gpu" else _on_cpu
    return choose(job, RowShape(shape, order, across, along), words, may_split)


def _cut(base: RowShape, per_turn: int, most_turns: int | None, **fields: Any) -> RowShape:
    """Return `base` with enough turns for its rows, in parts if there would be too many."""
    turns = ceil_div(base.along.count, per_turn)
    if most_turns is None or turns <= most_turns:
        return dataclasses.replace(base, turns=turns, **fields)
    parts = ceil_div(turns, most_turns)
    return dataclasses.replace(
        base, turns=ceil_div(turns, parts), parts=parts, is_split=True, **fields
    )


def _on_cpu(job: Job, base: RowShape, _: int, may_split: bool) -> RowShape:
    capabilities = job.capabilities
    rows, steps = typical(base.across.count), typical(base.along.count)
    most = min(capabilities.max_loop_iterations // 16, RUN**3)
    if base.across.lanes > 1 and base.across.length > base.across.lanes and rows * steps > 2**13:
        # Wide vectors leave few columns to share among the cores, and each passes over the part.
        most = 64
    elif (
        base.along.lanes > 1
        and base.along.has_gaps
        and rows * steps > 2**13
        and typical(base.along.per_run) >= 16
    ):
        most = derive(min, base.along.per_run, most)  # So that the parts can follow memory.
    elif steps > 2**11 and rows < 4 * capabilities.compute_units * capabilities.lockstep:
        most = RUN**2
    unroll = (
        4
        if base.along.lanes * base.across.lanes <= 4 and capabilities.lockstep == 1 and steps >= 16
        else 1
    )
    return _cut(base, unroll, most if may_split else None, unroll=unroll)


def _on_gpu(job: Job, base: RowShape, words: int, may_split: bool) -> RowShape:
    capabilities = job.capabilities
    rows, steps = typical(base.across.count), typical(base.along.count)
    lanes = base.across.lanes * base.along.lanes
    room = capabilities.shared_bytes // (4 * words * base.across.lanes)
    threads = power_of_two_below(min(capabilities.max_threads, room), 256)
    neighbours = ceil_div(base.across.length, base.across.lanes)
    side = power_of_two_below(typical(neighbours), min(threads, 32))
    enough = capabilities.compute_units * 1024
    if side == 32 and rows < enough // 32 and threads <= steps <= 16 * threads:
        # Narrow strips make enough groups of a small matrix, and so save a second stage.
        side = 4 if rows >= capabilities.compute_units * 2 and rows * steps <= 16 * enough else side
    elif side == 32 and not may_split and rows < enough // 16:
        side = 8 if rows >= 16 * capabilities.compute_units else 4  # There is no second stage.

    # Few team sizes, so that few kernels serve all shapes. A thread takes about 4 steps or more,
    # unless the rows alone cannot fill the device.
    least_steps = 1 if rows * steps < 2 * enough else max(12 // lanes, 3)
    if not may_split and lanes == 1:
        least_steps = min(least_steps, 2)  # Each pass would pay for loads that do not coalesce.
    teams = [team // side for team in (threads, 32, 8, 4, 2 * side) if side < team <= threads]
    team = next((team for team in teams if steps > team * least_steps), 1)
    if side >= 8 and rows >= enough:
        team = 1
    elif not may_split and side == 1 and steps > _HELD and rows * steps >= _HELD * enough // 2:
        # With rows to spare, the smallest team that can hold one exchanges the least.
        team = power_of_two_above(ceil_div(steps, _HELD), threads)
    team = job.choose(
        "team", team, (n for n in (1, 4, 8, 16, 32, 64, 128, 256) if n * side <= threads)
    )
    fields: dict[str, Any] = {"threads": threads, "team": team, "side": side}

    most = None
    if may_split:
        most = min(capabilities.max_loop_iterations // 16, RUN**2)
        # A second stage costs a launch, and wider states cost more to exchange.
        if rows * team < enough and steps > 128 * team:
            most = derive(min, derive(max, ceil_div(rows * steps, 4 * enough), max(lanes, 8)), most)
    else:
        # Only large GPUs are sure to give a thread over 128 registers.
        roomy = team == threads and capabilities.compute_units >= 64
        held = job.choose("held", max(min(128 // lanes, 32), _HELD) if roomy else _HELD, (4, 16))
        if base.along.count <= held * team:
            unroll = max(ceil_div(base.along.count, team), 1)
            unroll = power_of_two_above(unroll, held) if varies(unroll) else unroll
            return dataclasses.replace(base, unroll=unroll, **fields)
    unroll = job.choose("unroll", 4 if steps > 2 * team else 2 if steps > team else 1, (2, 8))
    return _cut(base, team * unroll, most, unroll=unroll, **fields)
