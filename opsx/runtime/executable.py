"""A blueprint at one set of sizes, ready to run."""

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from opsx.core import sizes, trees
from opsx.core.device import Device
from opsx.core.graph import Value
from opsx.kernels.driver import START_UNIT
from opsx.runtime.blueprint import Blueprint
from opsx.runtime.faults import Fault, merge_faults
from opsx.runtime.memory import Bin, pool
from opsx.runtime.numbers import Formula, Numbers, compute, packer
from opsx.runtime.profiling import PROFILE
from opsx.runtime.report import timed
from opsx.runtime.scratch import Need, Shared, crowds, pack, share_buffers
from opsx.runtime.steps import Action, CopyStep, KernelStep, Place
from opsx.runtime.tensor import Layout, Tensor, upload

_LEAST_SAVING = 2**16
_MOST_PACKED = 64
"""With more tensors than this alive together, packing would take too long."""
_MOST_EXCESS = 1.25
"""Up to this multiple of what is in use, whole buffers stay."""


class Executable:
    """Runs a blueprint's steps over a table that holds every buffer and number of the run.

    The table starts with the feeds. Intermediate buffers come from the pool and go back to it
    after each run, so a steady state allocates nothing and all plans share the same memory.
    """

    def __init__(self, blueprint: Blueprint, values: Sequence[int]) -> None:
        self.blueprint, self._values = blueprint, values
        self.inputs = [
            None if place[0].on_host else self.layout(place) for place in blueprint.inputs
        ]
        self.outputs = [self.layout(place) for place in blueprint.outputs]
        self._slots: dict[Any, int] = {}
        self._table: list[Any] = []
        for place in blueprint.inputs:
            self._add(place[0] if place[0].on_host else place)
        self._status = [
            (self._add(place), self._add((ticket, bytes)), self.layout(place), tuple(messages))
            for place, (ticket, messages) in blueprint.faults.items()
        ]
        self._numbers = self._add_numbers()
        self._drawn = self._numbers.drawn if self._numbers else []
        for place, tensor in blueprint.constants.items():
            self._add(place, tensor.buffer)
        self._results = [(self._add(p), self.layout(p)) for p in blueprint.outputs]
        self.scratch: list[tuple[int, Bin]] = []
        self._starts: dict[Place, int] = {}
        """The bytes before each tensor that lies within a larger buffer."""
        self._add_scratch()
        self._rest = self._table[len(self.inputs) :]
        self._actions: list[Action] | None = None
        self._timed: list[Action] = []
        devices = {step.device for step in blueprint.steps} | {
            device for step in blueprint.steps for _, device in step.reads
        }
        # Holding two devices' locks at once could deadlock, so such a run locks step by step.
        self._lock: Any = (
            next(iter(devices)).lock if len(devices) == 1 else contextlib.nullcontext()
        )
        self._locks_each_step = len(devices) > 1

    def size(self, item: Any) -> Any:
        return sizes.resolve(item, self._values)

    def layout(self, place: Place) -> Layout:
        return Layout(self.size(place[0].shape), place[0].dtype, place[1])

    def buffer(self, place: Place) -> int:
        return self._slots[place]

    def start(self, place: Place) -> int:
        return self._starts.get(place, 0)

    def number(self, value: Value) -> int:
        return self._slots[value]

    def packed(self, value: Value) -> int:
        return self._slots[value, bytes]

    def _add(self, key: Any, content: Any = None) -> int:
        self._slots[key] = len(self._table)
        self._table.append(content)
        return self._slots[key]

    def _add_numbers(self) -> Numbers | None:
        given, first = [at for at, layout in enumerate(self.inputs) if not layout], len(self._table)
        formulas: list[Formula] = []
        for number in self.blueprint.numbers:
            if number.formula:
                function, sources = number.formula
                formulas.append((self._add(number), function, [*map(self.number, sources)]))
            elif number not in self._slots:
                self._add(number, self.size(number.data))
        for step in self.blueprint.steps:
            for item in step.call.arguments if isinstance(step, KernelStep) else ():
                if isinstance(item, Value) and item.on_host and (item, bytes) not in self._slots:
                    slot = self._add((item, bytes))
                    formulas.append((slot, packer(item.dtype), [self.number(item)]))
        return Numbers(given, formulas, first, len(self._table)) if formulas else None

    def _add_scratch(self) -> None:
        needs: dict[Device, dict[Place, Need]] = {}
        for at, step in enumerate(self.blueprint.steps):
            for place in (*step.reads, *step.writes):
                if place not in self._slots:
                    on_device = needs.setdefault(place[1], {})
                    nbytes, first, _ = on_device.get(place) or (self.layout(place).nbytes, at, at)
                    on_device[place] = nbytes, first, at
        for device, on_device in needs.items():
            chosen = share_buffers(on_device, self._idle_outputs(device))
            rest = {place: on_device[place] for place in chosen if chosen[place] not in self._slots}
            bins = {chosen[place]: pool(device).bin(chosen[place].nbytes) for place in rest}
            whole = sum(bin.nbytes for bin in bins.values())
            alignment = math.lcm(device.capabilities.part_alignment, START_UNIT)
            packs = alignment and len(bins) <= _MOST_PACKED and self._is_wasteful(whole, on_device)
            if not (packs and self._add_parts(device, rest, alignment, whole)):
                self.scratch += [(self._add(shared), bin) for shared, bin in bins.items()]
            for place, shared in chosen.items():
                if place not in self._slots:
                    self._slots[place] = self._slots[shared]

    def _is_wasteful(self, nbytes: int, needs: dict[Place, Need]) -> bool:
        held = nbytes + sum(layout.bin.nbytes for layout in self.outputs)
        return nbytes > _LEAST_SAVING and held > _MOST_EXCESS * max(crowds(needs.values()).values())

    def _add_parts(
        self, device: Device, needs: dict[Place, Need], alignment: int, otherwise: int
    ) -> bool:
        """Make the needs parts of one buffer, if that takes clearly fewer bytes than otherwise."""
        if not all(isinstance(step, KernelStep) for step in self.blueprint.steps):
            return False
        spans = pack(needs, alignment)
        nbytes = max(span.stop for span in spans.values())
        if nbytes > device.capabilities.max_buffer_bytes:
            return False
        if (bin := pool(device).bin(nbytes)).nbytes > otherwise - _LEAST_SAVING:
            return False
        self.scratch.append((slot := self._add(device), bin))
        self._slots.update(dict.fromkeys(spans, slot))
        self._starts.update((place, span.start) for place, span in spans.items())
        return True

    def _idle_outputs(self, device: Device) -> list[Shared]:
        """Offer each output's buffer as scratch memory until it is first written."""
        steps, offered = self.blueprint.steps, []
        first = {place: at for at, step in reversed([*enumerate(steps)]) for place in step.writes}
        for place in self.blueprint.outputs if self.blueprint.fills_outputs else ():
            if place[1] is device and place in first:
                # Less a vector, since the caller's `out=` may end where the output does.
                nbytes = self.layout(place).nbytes - 256
                offered.append(Shared(nbytes, [(first[place], len(steps))]))
                self._slots[offered[-1]] = self._slots[place]
        return offered

    def ready(self) -> list[Action]:
        """Compile and bind whatever is not yet."""
        if self._actions is None:
            self.blueprint.build()
            actions: list[Action] = []
            for step in self.blueprint.steps:
                bound = step.bind(self)
                if self._locks_each_step and not isinstance(step, CopyStep):
                    bound = [functools.partial(_locked, step.device, action) for action in bound]
                actions += bound
            for device in {s.device for s in self.blueprint.steps if isinstance(s, KernelStep)}:
                with device.lock:
                    actions = device.combine(actions)
            self._actions = actions
        return self._actions

    def _profiled(self) -> list[Action]:
        """Return actions that run the steps one at a time, and record each."""
        if not self._timed:
            self._timed = [timed(step, self, step.bind(self)) for step in self.blueprint.steps]
        return self._timed

    @property
    def source(self) -> str:
        """The source of its kernels, in the order of their first launch."""
        steps = (step for step in self.blueprint.steps if isinstance(step, KernelStep))
        return "\n".join(dict.fromkeys(step.call.kernel.source for step in steps))

    def run(self, feeds: list[Any], outs: Sequence[Tensor | None] = ()) -> list[Tensor]:
        """Enqueue the work and return the results: the tensors in `outs`, or else new ones.

        A feed is a tensor, a NumPy array or a number, as the blueprint's input is.
        """
        table: list[Any] = []
        faults: tuple[Fault, ...] = ()
        uploaded = []
        for feed in feeds:
            if type(feed) is not Tensor:
                layout = self.inputs[len(table)]
                if layout is None:
                    table.append(feed)
                    continue
                feed = upload(feed, layout, share=True)
                uploaded.append(feed)
            table.append(feed.buffer)
            if feed.faults:
                faults += feed.faults
        table += self._rest
        if self._numbers is not None:
            self._numbers.fill(table)
        results = self._enqueue(table, outs, faults)
        for tensor in uploaded:
            if tensor.owner is None:  # It is the caller's memory, which may change once we return.
                with tensor.device.lock:
                    tensor.device.synchronize()
        return results

    def with_numbers(
        self, feeds: Sequence[Any], slots: Sequence[int], structure: Any
    ) -> Callable[[list[Any]], Any]:
        """Return a quicker `run` that keeps these numbers, and takes the buffers for `slots`.

        It nests the results as `structure` says.
        """
        start = [None if at in slots else feed for at, feed in enumerate(feeds)] + self._rest
        if self._numbers is not None:
            self._numbers.fill(start)
        places, (slot, layout), actions = [*enumerate(slots)], self._results[0], self.ready()
        lone, bin, lock = structure is trees.LEAF, layout.bin, self._lock
        is_bare = lone and not (self.scratch or self._status or self._drawn)

        def run(buffers: list[Any]) -> Any:
            table = start.copy()
            for at, place in places:
                table[place] = buffers[at]
            if not is_bare or PROFILE.get() is not None:
                results = self._enqueue(table, (), ())
                return results[0] if lone else trees.rebuild(structure, iter(results))
            table[slot] = buffer = bin.take()
            result = Tensor(layout, buffer, bin)
            with lock:
                for action in actions:
                    action(table)
            return result

        return run

    def _enqueue(
        self, table: list[Any], outs: Sequence[Tensor | None], faults: tuple[Fault, ...]
    ) -> list[Tensor]:
        if self._drawn:
            compute(self._drawn, table)
        results: list[Tensor] = []
        for slot, layout in self._results:
            result = outs[len(results)] if outs else None
            if result is None:
                bin = layout.bin
                result = Tensor(layout, bin.take(), bin)
            table[slot] = result.buffer
            results.append(result)
        for slot, ticket, layout, messages in self._status:
            faults += (fault := Fault(layout, messages),)
            table[slot], table[ticket] = fault.arguments
        try:
            for slot, bin in self.scratch:
                table[slot] = bin.take()
            actions = self._actions or self.ready()
            with self._lock:
                for action in actions if PROFILE.get() is None else self._profiled():
                    action(table)
        finally:
            for slot, bin in self.scratch:
                if table[slot] is not None:
                    bin.append(table[slot])
        if faults or outs:
            if len(faults) > len(self._status):
                faults = merge_faults(faults)
            for result in results:
                result.faults = faults
        return results


def _locked(device: Device, action: Action, table: list[Any]) -> None:
    with device.lock:
        action(table)
