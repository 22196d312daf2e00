"""The `contract` schedule: matrix products, and convolutions as implicit ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from opsx.core.graph import Value
from opsx.kernels.job import Job
from opsx.kernels.rules import Order, Schedule
from opsx.kernels.schedules.contract import cpu, gpu
from opsx.kernels.schedules.contract.product import Form, Product


@dataclass(frozen=True)
class Contract(Schedule):
    form: Form

    def order(self, inputs: object, rank: int) -> Order:
        axes = tuple(range(rank))
        if not self.form.windows:
            return axes
        # A convolution's groups are runs of its channels, which come last.
        group = rank - len(self.form.windows) - 3
        return (*axes[:group], *axes[group + 1 : -1], group, rank - 1)

    def operations(self, inputs: Sequence[Value], output: Value) -> int:
        depth = self.form.chunk or inputs[1].shape[-2]
        return (8 if self.form.packed else 2) * output.size * depth

    @property
    def passes(self) -> int:
        return math.prod(window.size for window in self.form.windows)

    def emit(self, job: Job) -> None:
        shape = gpu if job.capabilities.schedule == "gpu" else cpu
        shape.emit(Product(job, self.form))
