"""Running one group's kernels by themselves, on made-up data."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from opsx.core import sizes
from opsx.core.graph import Fixed, Value
from opsx.kernels.driver import KernelDevice
from opsx.kernels.job import Call
from opsx.runtime import programs
from opsx.runtime.numbers import packer
from opsx.runtime.steps import KernelStep, Place
from opsx.runtime.tensor import Layout, Tensor, empty, upload


class Rig:
    """Holds the data that all variants of a group share. It is the `Table` that they bind to."""

    def __init__(self, device: KernelDevice, default: Sequence[Call]) -> None:
        self.device = device
        self._tensors: dict[Value, Tensor] = {}
        self._slots: dict[Value, int] = {}
        self._table: list[Any] = []
        written = {value for call in default for value in call.writes}
        generator = np.random.default_rng(0)
        for value in {x: None for call in default for x in call.reads if x not in written}:
            layout = self.layout((value, device))
            # Small integers serve as indices too. No kernel leaves its buffers, whatever the data.
            noise = generator.random(layout.shape, np.float32) * (
                1 if value.dtype.kind == "f" else 4
            )
            self._tensors[value] = upload(np.asarray(noise).astype(value.dtype), layout)
        self._result = default[-1].writes[-1]

    def size(self, item: Any) -> Any:
        return tuple(map(self.size, item)) if isinstance(item, tuple) else sizes.hint(item)

    def layout(self, place: Place) -> Layout:
        return Layout(self.size(place[0].shape), place[0].dtype, self.device)

    def _slot(self, value: Value, content: Any) -> int:
        if value not in self._slots:
            self._slots[value] = len(self._table)
            self._table.append(content)
        return self._slots[value]

    def buffer(self, place: Place) -> int:
        if place[0] not in self._tensors:
            self._tensors[place[0]] = empty(self.layout(place))
        return self._slot(place[0], self._tensors[place[0]].buffer)

    def start(self, place: Place) -> int:
        return 0

    def packed(self, value: Value) -> int:
        fixed = value.formula and isinstance(value.formula[0], Fixed) and value.formula[0]
        return self._slot(value, packer(value.dtype)(fixed() if fixed else 1))

    number = packed

    def bind(self, calls: Sequence[Call]) -> list[Any]:
        """Return the launches of a variant."""
        steps = (
            KernelStep(self.device, (), (), call, programs.program(self.device, call.kernel))
            for call in calls
        )
        return [functools.partial(each, self._table) for step in steps for each in step.bind(self)]

    def result(self, launches: Sequence[Any]) -> Any:
        """Return what a variant stores, over a value that shows what it skipped."""
        tensor = self._tensors[self._result]
        tensor.write(77)
        with self.device.lock:
            for launch in launches:
                launch()
        return tensor.numpy()

    def seconds(self, launches: Sequence[Any]) -> float:
        with self.device.lock:
            return sum(map(self.device.time_launch, launches))
