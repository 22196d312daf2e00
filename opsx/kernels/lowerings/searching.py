"""Lowerings of the search for elements that are not zero."""

from dataclasses import dataclass, field

from opsx.kernels.control import guarded, masked
from opsx.kernels.index import Coordinates, Index
from opsx.kernels.job import Job
from opsx.kernels.lowering import Lowering
from opsx.kernels.rules import Schedule
from opsx.kernels.schedules.map import sweep
from opsx.ops import searching


@dataclass(frozen=True)
class Compact(Schedule):
    """Each place at which the totals rise writes itself."""

    fuses_store: bool = field(default=False, kw_only=True)

    def emit(self, job: Job) -> None:
        (totals,) = job.inputs

        def write(at: Coordinates) -> None:
            (place,) = at
            before = guarded(place > 0, lambda: totals[place - 1], 0)
            with masked((totals[place] != before) & (before < job.output.size)):
                job.destination[Index.of(before)] = place

        sweep(job, totals.shape, (0,), write, "compact")


compact = Lowering(searching._compact, lambda *_: Compact())
