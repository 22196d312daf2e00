"""Updating rows of a matrix that may be named many times, in order and without atomics."""

from collections.abc import Callable
from dataclasses import dataclass, field

from opsx.core.sizes import ceil_div, derive
from opsx.kernels.control import Variable, below, branch, break_if, loop
from opsx.kernels.expr import Expr, minimum
from opsx.kernels.index import Index, lane
from opsx.kernels.job import Job
from opsx.kernels.rules import Schedule
from opsx.kernels.schedules.items import each_item, launch_number, power_of_two_below, stretches
from opsx.kernels.schedules.map import job_cost, vector_lanes
from opsx.kernels.schedules.scatter import copy_first_input


@dataclass(frozen=True)
class Updates(Schedule):
    """Starts from input 0; each row of input 2 in turn then meets the row that input 1 names."""

    combine: Callable[[Expr, Expr], Expr] | None
    """Of the old value and an update. None replaces it."""
    grouped: bool
    """Whether the updates of each row are neighbours, so that a thread can own them."""
    fuses_store: bool = field(default=False, kw_only=True)
    allowance: int | None = field(default=None, kw_only=True)

    def emit(self, job: Job) -> None:
        copy_first_input(job)
        count, width = job.inputs[2].shape
        lanes = power_of_two_below(width, vector_lanes(job, count * width))
        apply = self._by_groups if self.grouped else self._in_turn
        for first, length in stretches(count, job.capabilities.max_loop_iterations // 4):
            apply(job, first, length, lanes)

    def _in_turn(self, job: Job, first: int, length: int, lanes: int) -> None:
        """A thread owns some columns, and walks through all the updates."""
        x, rows, updates = job.inputs
        vectors, strip = ceil_div(x.shape[1], lanes), 1
        if job.capabilities.lockstep == 1:
            strip = ceil_div(vectors, job.capabilities.compute_units)
        cost = derive(min, length, 1024) * job_cost(job)
        with each_item(job, "update", ceil_div(vectors, strip), cost) as item, loop(length) as turn:
            at = turn + launch_number(first)
            row, start = Index.of(rows[at], x.shape[0]), item * strip
            with loop(minimum((vectors - start).expr, strip), "vector") as vector:
                column = (start + vector) * lanes + lane(lanes)
                with below(column, x.shape[1]):
                    place, value = job.address(job.root, (row, column)), updates[at, column]
                    if self.combine:
                        value = self.combine(job.destination[place], value)
                    job.destination[place] = value

    def _by_groups(self, job: Job, first: int, length: int, lanes: int) -> None:
        """A thread owns a vector of one row: that of its last update, or first if combined."""
        x, rows, updates = job.inputs
        vectors = ceil_div(x.shape[1], lanes)
        with each_item(job, "update", length * vectors, job_cost(job)) as item:
            turn, vector = divmod(item, vectors)
            at, column = turn + launch_number(first), vector * lanes + lane(lanes)
            row = rows[at]
            place = job.address(job.root, (Index.of(row, x.shape[0]), column))
            step = -1 if self.combine else 1
            beside = (turn + step).within(length)
            owns = ~beside | (rows[at + beside.astype(row.dtype) * step] != row)
            with branch(owns), below(column, x.shape[1]):
                if self.combine is None:
                    job.destination[place] = updates[at, column]
                    return
                total = Variable(job.destination[place], lanes, "total")
                with loop(length - turn, "later") as later:
                    break_if(rows[at + later] != row)
                    total.value = self.combine(total.value, updates[at + later, column])
                job.destination[place] = total.value
