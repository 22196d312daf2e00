"""The steps of a run: kernel launches, opaque routines and copies between devices."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np

from opsx.core.device import Device
from opsx.core.graph import Value
from opsx.core.implementation import Routine
from opsx.kernels.driver import START_UNIT, KernelDevice
from opsx.runtime.placement import Placed
from opsx.runtime.programs import Program
from opsx.runtime.tensor import Layout, Tensor

if TYPE_CHECKING:
    from opsx.kernels.generate import Call

Place: TypeAlias = tuple[Value, Device]
"""A value's buffer on one device."""
Action: TypeAlias = Callable[[list[Any]], Any]


class Table(Protocol):
    """Where a run of one size keeps its buffers and numbers."""

    def size(self, item: Any) -> Any: ...
    def layout(self, place: Place) -> Layout: ...
    def buffer(self, place: Place) -> int: ...
    def start(self, place: Place) -> int: ...
    def number(self, value: Value) -> int: ...
    def packed(self, value: Value) -> int: ...


@dataclass
class Step:
    device: Device
    reads: Sequence[Place]
    writes: Sequence[Place]

    def bind(self, table: Table) -> list[Action]:
        """Return what to call, in order, with the table of a run."""
        raise NotImplementedError


@dataclass
class KernelStep(Step):
    device: KernelDevice
    call: "Call"
    program: Program

    def bind(self, table: Table) -> list[Action]:
        arguments: list[bytes | int] = []
        starts = []
        for item in self.call.arguments:
            if not isinstance(item, Value):
                arguments.append(_word(table.size(item)))
            elif item.on_host:
                arguments.append(table.packed(item))
            else:
                arguments.append(table.buffer((item, self.device)))
                starts.append(_word(table.start((item, self.device)) // START_UNIT))
        capabilities = self.device.capabilities
        arguments += starts if capabilities.part_alignment else []
        groups, most = table.size(self.call.groups), capabilities.max_groups
        if budget := capabilities.max_dispatch_work:
            work = max(table.size(self.call.group_work), 1)
            most = min(most, max(budget // work, 1))
        compiled = self.program.compiled()
        with self.device.lock:
            launches = [
                self.device.prepare(
                    compiled,
                    self.call.kernel,
                    min(most, groups - first),
                    [_word(first), *arguments],
                )
                for first in range(0, groups, most)
            ]
        return [*map(self._flushed, launches)] if budget else launches

    def _flushed(self, launch: Action) -> Action:
        def run(slots: list[Any]) -> Any:
            event = launch(slots)
            self.device.flush()
            return event

        return run


def _word(number: int) -> bytes:
    return struct.pack("=I", number % 2**32)


@dataclass
class OpaqueStep(Step):
    placed: Placed
    routine: Routine

    def bind(self, table: Table) -> list[Action]:
        inputs, outputs = (
            [(table.layout(place), table.buffer(place)) for place in places]
            for places in (self.reads, self.writes)
        )
        routine = self.routine

        def run(slots: list[Any]) -> None:
            routine(
                [Tensor(layout, slots[slot]) for layout, slot in inputs],
                [Tensor(layout, slots[slot]) for layout, slot in outputs],
            )

        return [run]


@dataclass
class CopyStep(Step):
    """Brings a value to `device` from another device, or from the host if it is a number."""

    def bind(self, table: Table) -> list[Action]:
        (target,) = self.writes
        layout, slot = table.layout(target), table.buffer(target)
        if self.reads:
            source_layout, source = table.layout(self.reads[0]), table.buffer(self.reads[0])

            def fetch(slots: list[Any]) -> Any:
                return Tensor(source_layout, slots[source]).numpy(copy=False)
        else:
            number = table.number(target[0])

            def fetch(slots: list[Any]) -> Any:
                return np.asarray(slots[number], layout.dtype)

        return [lambda slots: Tensor(layout, slots[slot]).write(fetch(slots))]
