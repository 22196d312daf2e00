"""Lowerings of non-maximum suppression."""

import math
from dataclasses import dataclass, field

from opsx.core.device import Capabilities
from opsx.core.dtypes import INT32
from opsx.core.sizes import ceil_div, derive
from opsx.core.spec import Signature
from opsx.kernels.control import Variable, barrier, below, branch, break_if, loop, thread
from opsx.kernels.expr import Expr, as_expr, maximum, minimum, select, strict
from opsx.kernels.index import Index, lane, unravel
from opsx.kernels.job import Job
from opsx.kernels.lowering import MAX_WORDS, lowering
from opsx.kernels.math.rounding import exact_divide
from opsx.kernels.rules import Schedule
from opsx.kernels.schedules.items import group_size, launch_number, stretches
from opsx.kernels.schedules.map import sweep
from opsx.kernels.storage import Memory
from opsx.ops import detection

Box = list[Expr]


def _area(box: Box) -> Expr:
    return strict(maximum(box[2] - box[0], 0) * maximum(box[3] - box[1], 0))


def _intersection_over_union(a: Box, b: Box) -> Expr:
    shared = _area([*map(maximum, a[:2], b[:2]), *map(minimum, a[2:], b[2:])])
    return exact_divide(shared, strict(_area(a) + _area(b)) - shared)


@dataclass(frozen=True)
class Suppress(Schedule):
    """A group walks along each row. A box that is still there clears the later ones it covers."""

    fuses_store: bool = field(default=False, kw_only=True)
    extra_buffers: int = field(default=1, kw_only=True)

    def emit(self, job: Job) -> None:
        _, candidates, most, _ = job.inputs
        shape, capabilities = job.output.shape, job.capabilities
        sweep(
            job,
            shape,
            (0, 1, 2),
            lambda at: job.store(at, (at[2] < candidates[at[:2]]) & (most[()] > 0)),
        )
        threads = 1 if capabilities.lockstep == 1 else group_size(capabilities)
        lanes = job.target.dialect.native_lanes if threads == 1 else 1
        taken = job.scratch(math.prod(shape[:2]), INT32, "taken")
        # A box costs a turn of the outer loop, and a sweep of the row.
        per_launch = capabilities.max_loop_iterations // (ceil_div(shape[2], threads * lanes) + 4)
        for first, length in stretches(shape[2], derive(max, per_launch, 1)):
            with job.kernel("suppress", taken.count, threads) as row:
                self._walk(job, row, taken, first, length, threads, lanes)

    def _walk(
        self, job: Job, row: Index, taken: Memory, first: int, length: int, threads: int, lanes: int
    ) -> None:
        corners, candidates, most, overlap = job.inputs
        at, alive = unravel(row, job.output.shape[:2]), job.destination
        member = thread() if threads > 1 else Index()
        start, end = launch_number(first), candidates[at]
        count = Variable(taken[row] if first else as_expr(0), name="taken")

        def box(place: Index) -> Box:
            return [corners[(*at, side, place)] for side in range(4)]

        with loop(minimum(end - start, length), "box", turns=length) as turn:
            break_if(count.value >= most[()])
            own = start + turn
            with branch(alive[job.address(job.root, (*at, own))] != 0):
                count.value += 1
                chosen, full = box(own), count.value >= most[()]
                steps = (end - own + (threads * lanes - 2)) // (threads * lanes)
                longest = ceil_div(job.output.shape[2], threads * lanes)
                with loop(steps, "later", turns=longest) as step:
                    later = own + 1 + (step * threads + member) * lanes + lane(lanes)
                    place = job.address(job.root, (*at, later))
                    with branch(later[0] < end), below(later, job.output.shape[2]):
                        covered = _intersection_over_union(chosen, box(later)) > overlap[()]
                        alive[place] = select(covered | full, 0, alive[place])
            if threads > 1:
                barrier(buffers=True)
        with branch(member == 0):
            taken[row] = count.value


@lowering(detection._suppress)
def suppress(signature: Signature, capabilities: Capabilities) -> Suppress | str:
    most = (capabilities.max_loop_iterations - 8) * group_size(capabilities)
    if most < MAX_WORDS and signature.outputs[0].shape[2] > most:
        return f"it takes at most {most:,} boxes. Keep the best ones first, with top_k."
    return Suppress()
