"""Describing a compiled graph: its launches, copies, fallbacks and memory."""

import functools
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from opsx.core.spec import TensorSpec
from opsx.runtime.profiling import PROFILE, Record
from opsx.runtime.steps import Action, CopyStep, KernelStep, OpaqueStep, Step, Table

if TYPE_CHECKING:
    from opsx.runtime.executable import Executable


@dataclass(frozen=True)
class Work:
    """One step of a run."""

    kind: str
    """A kernel's schedule, an opaque implementation's name, or "copy"."""
    device: str
    operators: Sequence[str]
    result: str


@dataclass(frozen=True)
class Report:
    work: Sequence[Work]
    fallbacks: Sequence[str]
    weight_bytes: int
    scratch_bytes: int
    """The buffers that intermediate tensors share."""
    boundary_bytes: int
    """The inputs and outputs."""

    @property
    def peak_bytes(self) -> int:
        return self.weight_bytes + self.scratch_bytes + self.boundary_bytes

    def __str__(self) -> str:
        copies = sum(work.kind == "copy" for work in self.work)
        kernels = len(self.work) - copies
        lines = [f"{_count(kernels, 'kernel', 'kernels')}, {_count(copies, 'copy', 'copies')}:"]
        lines += [
            f"{at:5}  {work.device}  {work.kind:10} {' + '.join(work.operators)} -> {work.result}"
            for at, work in enumerate(self.work, 1)
        ]
        lines += [f"Fallback: {reason}" for reason in self.fallbacks]
        lines.append(
            f"Peak memory: {_bytes(self.peak_bytes)} (weights {_bytes(self.weight_bytes)}, "
            f"intermediates {_bytes(self.scratch_bytes)}, "
            f"inputs and outputs {_bytes(self.boundary_bytes)})"
        )
        return "\n".join(lines)


def _count(number: int, one: str, many: str) -> str:
    return f"{number} {one if number == 1 else many}"


def _bytes(count: int) -> str:
    return f"{count / 2**20:.1f} MiB" if count >= 2**20 else f"{count / 2**10:.1f} KiB"


def _describe(step: Step, table: Table) -> Work:
    layouts = [table.layout(place) for place in step.writes]
    result = ", ".join(str(TensorSpec(layout.shape, layout.dtype)) for layout in layouts)
    if isinstance(step, KernelStep):
        kind, operators = step.call.kernel.name.rpartition("_")[0], step.call.fused
    elif isinstance(step, OpaqueStep):
        kind, operators = step.placed.implementation.name, [step.placed.origin]
    else:
        kind, operators = "copy", [f"from {step.reads[0][1] if step.reads else 'the host'}"]
    return Work(kind, step.device.id, operators, result)


def timed(step: Step, table: Table, actions: Sequence[Action]) -> Action:
    """Return an action that runs a step by itself, and adds it to the running profile."""
    work = _describe(step, table)
    nbytes = sum(table.layout(place).nbytes for place in (*step.reads, *step.writes))
    operations = table.size(step.call.operations) if isinstance(step, KernelStep) else 0

    def run(slots: list[Any]) -> None:
        if isinstance(step, CopyStep):  # It takes each device's lock in turn.
            start = time.perf_counter()
            actions[0](slots)
            seconds = time.perf_counter() - start
        else:
            timer = step.device.time_launch if isinstance(step, KernelStep) else step.device.time
            with step.device.lock:
                seconds = sum(timer(functools.partial(action, slots)) for action in actions)
        if (profile := PROFILE.get()) is not None:
            details = work.kind, work.device, tuple(work.operators), work.result
            profile.records.append(Record(*details, seconds, nbytes, operations))

    return run


def report(executable: "Executable") -> Report:
    blueprint = executable.blueprint
    fallbacks = (
        f"{' '.join(choice.refusals)} It runs on {choice.device}."
        for choice in blueprint.choices
        if choice.refusals
    )
    weights = {id(tensor): tensor.layout.bin.nbytes for tensor in blueprint.constants.values()}
    return Report(
        [_describe(step, executable) for step in blueprint.steps],
        list(dict.fromkeys(fallbacks)),
        sum(weights.values()),
        sum(bin.nbytes for _, bin in executable.scratch),
        sum(layout.bin.nbytes for layout in (*executable.inputs, *executable.outputs) if layout),
    )
