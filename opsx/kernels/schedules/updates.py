"""Updating rows of matrices that may be named many times, in order and without atomics."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field

from opsx.core.sizes import ceil_div, derive, varies
from opsx.kernels.control import Variable, below, branch, break_if, loop
from opsx.kernels.expr import Expr, minimum, select
from opsx.kernels.index import Index, divides, lane, unravel
from opsx.kernels.job import Job
from opsx.kernels.rules import Schedule
from opsx.kernels.schedules.items import each_item, launch_number, power_of_two_below, stretches
from opsx.kernels.schedules.map import job_cost, vector_lanes
from opsx.kernels.schedules.scatter import copy_first_input


@dataclass(frozen=True)
class Updates(Schedule):
    """Starts from input 0, a batch of matrices. Input 1 names the rows that input 2 meets."""

    combine: Callable[[Expr, Expr], Expr] | None
    """Of the old value and an update. None replaces it."""
    grouped: bool
    """Whether the updates of each row are neighbours, so that a thread can own them."""
    fuses_store: bool = field(default=False, kw_only=True)
    fuses_reshape: bool = field(default=True, kw_only=True)
    allowance: int | None = field(default=None, kw_only=True)

    def emit(self, job: Job) -> None:
        copy_first_input(job)
        _, rows, updates = job.inputs
        _, count, width = updates.shape
        # Lanes need the same row, to be neighbours in memory.
        most = vector_lanes(job, updates.value.size) if rows.shape[2] == 1 else 1
        lanes = power_of_two_below(width, most)
        # A GPU would load the tail of a row with elements that other threads are updating.
        while job.capabilities.lockstep > 1 and not divides(lanes, width):
            lanes //= 2
        apply = self._by_groups if self.grouped else self._in_turn
        for first, length in stretches(count, job.capabilities.max_loop_iterations // 4):
            apply(job, first, length, lanes)

    def _in_turn(self, job: Job, first: int, length: int, lanes: int) -> None:
        """A thread owns some columns of one matrix, and walks through all their updates."""
        x, rows, updates = job.inputs
        batch, height, width = x.shape
        vectors, strip = ceil_div(width, lanes), 1
        if job.capabilities.lockstep == 1 and width > 1:
            strip = ceil_div(vectors, ceil_div(job.capabilities.compute_units, batch))
        sizes = (batch, ceil_div(vectors, strip))
        cost = derive(min, length * strip, 1024) * job_cost(job)
        with each_item(job, "update", math.prod(sizes), cost) as item, loop(length) as turn:
            (matrix, number), at = unravel(item, sizes), turn + launch_number(first)
            start = number * strip
            count = minimum((vectors - start).expr, strip) if varies(strip) or strip > 1 else 1
            with loop(count, "vector") as vector:
                column = (start + vector) * lanes + lane(lanes)
                row = Index.of(rows.broadcast((matrix, at, column)), height)
                with below(column, width) if lanes > 1 else nullcontext():
                    place = job.destination_of((matrix, row, column))
                    value = updates[matrix, at, column]
                    if self.combine:
                        value = self.combine(job.destination[place], value)
                    job.destination[place] = value

    def _by_groups(self, job: Job, first: int, length: int, lanes: int) -> None:
        """A vector belongs to the thread of its last update, or of its first if they combine."""
        x, rows, updates = job.inputs
        batch, height, width = x.shape
        sizes = (batch, length, ceil_div(width, lanes))
        with each_item(job, "update", math.prod(sizes), job_cost(job)) as item:
            matrix, turn, vector = unravel(item, sizes)
            at, column = turn + launch_number(first), vector * lanes + lane(lanes)

            def row(ahead: Expr | Index | int) -> Expr:
                return rows.broadcast((matrix, at + ahead, column))

            own, step = row(0), -1 if self.combine else 1
            place = job.destination_of((matrix, Index.of(own, height), column))
            beside = (turn + step).within(length)
            with branch(~beside | (row(select(beside, step, 0)) != own)), below(column, width):
                if self.combine is None:
                    job.destination[place] = updates[matrix, at, column]
                    return
                total = Variable(job.destination[place], lanes, "total")
                with loop(length - turn, "later") as later:
                    break_if(row(later) != own)
                    total.value = self.combine(total.value, updates[matrix, at + later, column])
                job.destination[place] = total.value
