"""The `scatter` schedule: a tensor with some of its elements replaced, each at most once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from opsx.core.spec import Shape
from opsx.kernels.control import masked
from opsx.kernels.expr import Expr
from opsx.kernels.index import Coordinates, Index
from opsx.kernels.job import Job
from opsx.kernels.rules import Schedule
from opsx.kernels.schedules.map import sweep


@dataclass(frozen=True)
class Scatter(Schedule):
    """Starts from input 0, and makes one update for each element of `shape`.

    `update(coordinates, *other readers)` returns where, what, and whether. If input 0 is the
    caller's `out=`, nothing else is touched.
    """

    shape: Shape
    update: Callable[..., tuple[Sequence[Any], Expr, Expr]]
    fuses_store: bool = field(default=False, kw_only=True)
    allowance: int | None = field(default=None, kw_only=True)

    def emit(self, job: Job) -> None:
        copy_first_input(job)

        def write(at: Coordinates) -> None:
            place, value, wanted = self.update(at, *job.inputs[1:])
            with masked(wanted):
                job.destination[job.address(job.root, [*map(Index.of, place)])] = value

        if 0 not in self.shape:
            sweep(job, self.shape, tuple(range(len(self.shape))), write, "scatter")


def copy_first_input(job: Job) -> None:
    """Fill the destination with input 0, unless it is there already."""
    base = job.inputs[0]
    if job.target.overwrites.get(job.root) is not base.value:
        sweep(job, base.shape, job.layouts.stored(job.output), lambda at: job.store(at, base[at]))
