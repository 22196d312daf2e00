"""The `scan` schedule: running totals along an axis.

On a CPU a thread walks along each row; on a GPU a team does, if rows lie along memory. Rows that
are too long for that, or too few to fill the device, are cut into parts: the parts' totals are
scanned first, and each part then starts from the total before it.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from opsx.core.dtypes import DType
from opsx.core.graph import Value
from opsx.core.sizes import ceil_div, derive
from opsx.kernels.control import Variable, barrier, below, loop, masked, thread
from opsx.kernels.expr import Expr, constant, maximum, select, shuffle, spread
from opsx.kernels.index import Index, arrange, lane, ravel, unravel
from opsx.kernels.job import Job
from opsx.kernels.rules import Order, Schedule
from opsx.kernels.schedules.items import each_item, group_size, power_of_two_below
from opsx.kernels.schedules.map import vector_lanes
from opsx.kernels.storage import LocalArray

Grid = tuple[int, int, int]
"""The sizes before the axis, along it, and after it in memory."""
Place = tuple[Index, Index, Index]
Load = Callable[[Place], Expr]
Store = Callable[[Place, Expr], None]

_RADIX = 4


@dataclass(frozen=True)
class Scan(Schedule):
    """Gives each element of input 0 the total of those before it along `axis`, in any grouping."""

    axis: int
    exclusive: bool
    reverse: bool
    identity: Any
    dtype: DType
    """Of a total."""
    combine: Callable[[Expr, Expr], Expr]
    lift: Callable[[Expr], Expr] = lambda x: x
    finish: Callable[[Expr], Expr] = lambda total: total
    in_order: bool = False
    """Whether elements must be combined one by one after all. No loop may have a limit then."""
    allowance: int | None = field(default=4, kw_only=True)
    extra_buffers: int = field(default=1, kw_only=True)

    def order(self, inputs: Any, rank: int) -> Order:
        return inputs[0]  # type: ignore[no-any-return]

    def effort(self, inputs: Sequence[Value], output: Value) -> int:
        return 20 * output.size

    def emit(self, job: Job) -> None:
        (x,) = job.inputs
        split = x.order.index(self.axis)
        before, after = (
            tuple(x.shape[axis] for axis in axes)
            for axes in (x.order[:split], x.order[split + 1 :])
        )

        def coordinates(at: Place) -> tuple[Index, ...]:
            return arrange(x.order, (*unravel(at[0], before), at[1], *unravel(at[2], after)))

        self.run(
            job,
            (math.prod(before), x.shape[self.axis], math.prod(after)),
            lambda at: self.lift(x[coordinates(at)]),
            lambda at, total: job.store(coordinates(at), self.finish(total)),
            self.exclusive,
        )

    def run(self, job: Job, grid: Grid, load: Load, store: Store, exclusive: bool) -> None:
        walk = _choose_walk(self, job, grid)
        if not walk.is_split:
            return walk.scan(load, store, exclusive)
        parts = (grid[0], walk.parts, grid[2])
        totals, starts = (job.scratch(math.prod(parts), self.dtype, n) for n in ("total", "start"))
        walk.total(load, lambda at, total: totals.__setitem__(ravel(at, parts), total))
        self.run(
            job,
            parts,
            lambda at: totals[ravel(at, parts)],
            lambda at, total: starts.__setitem__(ravel(at, parts), total),
            exclusive=True,
        )
        walk.scan(load, store, exclusive, lambda at: starts[ravel(at, parts)])


@dataclass(frozen=True)
class Walk:
    """How threads pass over the parts of rows. A step is a vector for each thread of a team."""

    rule: Scan
    job: Job
    grid: Grid
    along: int
    """The lanes of a vector that lies along a row."""
    across: int
    """The lanes of a vector that lies across rows."""
    team: int
    steps: int
    """In each part."""
    parts: int
    is_split: bool

    @property
    def _identity(self) -> Expr:
        return constant(self.rule.identity, self.rule.dtype)

    @contextmanager
    def _each_part(self, name: str) -> Iterator[Place]:
        outer, _, inner = self.grid
        sizes = (outer, self.parts, ceil_div(inner, self.across))
        if self.team > 1:
            kernel = self.job.kernel(name, math.prod(sizes), self.team)
        else:
            kernel = each_item(self.job, name, math.prod(sizes), 4 * derive(min, self.steps, 512))
        with kernel as item:
            row, part, vector = unravel(item, sizes)
            column = vector * self.across + lane(self.across)
            with below(column, inner):
                yield row, part, column

    @contextmanager
    def _each_step(self, part: Place, load: Load) -> Iterator[tuple[Place, Expr]]:
        """Yield places in the order of the scan, with their elements; or the identity, if none."""
        with loop(self.steps, "step") as step:
            member = thread() if self.team > 1 else Index()
            vector = step * self.team + member
            if self.rule.reverse:
                vector = Index.of(
                    (self.steps * self.team - 1 - vector).expr, self.steps * self.team
                )
            place = (part[1] * self.steps * self.team + vector) * self.along + lane(self.along)
            at = part[0], place, part[2]
            with below(place, self.grid[1]) as exists:
                yield at, select(exists, load(at), self._identity)

    def total(self, load: Load, store: Store) -> None:
        combine = self.rule.combine
        with self._each_part("totals") as part:
            running = Variable(self._identity, self.along * self.across, "total")
            with self._each_step(part, load) as (_, elements):
                running.value = combine(running.value, elements)
            total = running.value
            while total.lanes > self.across:
                total = combine(total[: total.lanes // 2], total[total.lanes // 2 :])
            if self.team == 1:
                return store(part, total)
            total = self._across_team(total)[1]
            with masked(thread() == 0):
                store(part, total)

    def scan(self, load: Load, store: Store, exclusive: bool, start: Load | None = None) -> None:
        combine = self.rule.combine
        with self._each_part("scan") as part:
            carry = Variable(start(part) if start else self._identity, self.across, "carry")
            with self._each_step(part, load) as (at, elements):
                totals, own = self._along_lanes(elements, exclusive)
                before = earlier = carry.value
                if self.team > 1:
                    others, own = self._across_team(own)
                    before = combine(earlier, others)
                store(at, before if totals is None else combine(before, totals))
                carry.value = combine(earlier, own)

    def _along_lanes(self, x: Expr, exclusive: bool) -> tuple[Expr | None, Expr]:
        """Return a vector's running totals, unless they are of nothing, and its whole total."""
        if self.along == 1:
            return None if exclusive else x, x
        lanes, x = range(self.along), spread(x, self.along)
        back = 1 if self.rule.reverse else -1

        def shifted(x: Expr, distance: int) -> Expr:
            sources = (at + back * distance for at in lanes)
            return shuffle([(x, at) if at in lanes else (self._identity, 0) for at in sources])

        for level in range(self.along.bit_length() - 1):
            x = self.rule.combine(shifted(x, 1 << level), x)
        return shifted(x, 1) if exclusive else x, x[0 if self.rule.reverse else -1]

    def _across_team(self, own: Expr) -> tuple[Expr, Expr]:
        """Return the total of the threads before this one, and that of all."""
        rounds, member = ceil_div(self.team.bit_length() - 1, 2), thread()
        # Each round has its own stretch, so that one barrier is enough between two.
        shared = LocalArray(self.rule.dtype, (rounds + 1) * self.team, name="totals")

        def behind(stretch: int, distance: int) -> Expr:
            other = Index.of(maximum((member - distance).expr, 0), self.team)
            return select(member >= distance, shared[stretch * self.team + other], self._identity)

        for stretch in range(rounds + 1):
            shared[stretch * self.team + member] = own
            barrier()
            for distance in range(_RADIX**stretch, self.team, _RADIX**stretch)[: _RADIX - 1]:
                own = self.rule.combine(behind(stretch, distance), own)
        return behind(rounds, 1), shared[(rounds + 1) * self.team - 1]


def _choose_walk(rule: Scan, job: Job, grid: Grid) -> Walk:
    capabilities, (outer, length, inner) = job.capabilities, grid
    lanes, along, team = vector_lanes(job, math.prod(grid)), 1, 1
    on_gpu = capabilities.schedule == "gpu"
    if inner == 1 and not rule.in_order:
        along = power_of_two_below(length, lanes)
        if on_gpu and length > 8 * along:
            most = group_size(capabilities)
            team = most if length > 64 * along else min(capabilities.lockstep, most)
    # A CPU streams a few cache lines of each row far quicker than one.
    across = power_of_two_below(
        inner, 4 * lanes if capabilities.lockstep == 1 and inner >= 512 else lanes
    )
    steps = ceil_div(length, along * team)
    threads = outer * ceil_div(inner, across) * team

    wanted = capabilities.compute_units * (1024 if on_gpu else 1)
    least = (4 if team > 1 else 16) if on_gpu else 2**14
    most = capabilities.max_loop_iterations // 16
    # On a CPU a second pass costs about what a second core saves.
    starved = threads * (2 if on_gpu else 4) <= wanted and steps > 2 * least
    if rule.in_order or not (starved or steps > most):
        return Walk(rule, job, grid, along, across, team, steps, 1, False)
    share = derive(min, derive(max, ceil_div(steps * threads, wanted), least), most)
    return Walk(rule, job, grid, along, across, team, share, ceil_div(steps, share), True)
