"""Running one case for opsx and its peers."""

import functools
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import opsx
from benchmarks.case import Case, Input
from benchmarks.checking import Judge
from benchmarks.contenders import CONTENDERS
from benchmarks.limits import Limits
from benchmarks.timing import rough_seconds, seconds_per_call, settle


@dataclass
class Measurement:
    case: Case
    seconds: dict[str, float] = field(default_factory=dict)
    """For each contender whose result was right."""
    faults: dict[str, str] = field(default_factory=dict)
    """Why each of the others was not timed."""
    limit: float = 0
    """The seconds of a copy or a best matrix product of as much work, or of a raw launch."""

    @property
    def share_of_limit(self) -> float:
        return self.limit / self.seconds["opsx"]

    def ratio(self, peers: Sequence[str]) -> float | None:
        """Return how many times as fast as the best of `peers` opsx is."""
        times = [self.seconds[peer] for peer in peers if peer in self.seconds]
        return min(times) / self.seconds["opsx"] if times else None


class Bench:
    def __init__(self, device: opsx.Device, peers: Sequence[str], budget: float) -> None:
        self._device, self._budget, self._timed = device, budget, ["opsx", *peers]
        self._contenders = {name: CONTENDERS[name](device) for name in {*self._timed, "torch"}}
        self._limits = Limits(device, budget)
        # Neighbouring cases often share their inputs.
        kept = 24 if device.capabilities.memory_bytes >= 2**36 else 4
        self._upload = functools.lru_cache(kept * len(self._contenders))(self._upload_one)

    def measure(self, case: Case) -> Measurement:
        measurement = Measurement(case)
        judge = Judge(case, self._inputs("torch", case))
        for name in self._timed:
            if name in case.forms and "opsx" not in measurement.faults:
                try:
                    self._run(name, judge, measurement)
                except Exception as error:  # One failure must not cost the rest of the run.
                    measurement.faults[name] = f"{type(error).__name__}: {error}"
        return measurement

    def _run(self, name: str, judge: Judge, measurement: Measurement) -> None:
        case, contender = measurement.case, self._contenders[name]
        call = contender.bind(case.forms[name], case.inputs, self._inputs(name, case))
        start, result = time.perf_counter(), call()
        contender.wait()
        first, result = time.perf_counter() - start, contender.download(result)
        if fault := judge.fault(result, peer=name != "opsx"):
            measurement.faults[name] = fault
            return
        if self._device.kind == "cpu":
            settle()
        if name != "opsx":
            measurement.seconds[name] = rough_seconds(call, contender.wait, self._budget, first)
            return
        measurement.seconds[name] = seconds_per_call(call, contender.wait, self._budget)
        if case.size == "tiny":
            measurement.limit = self._limits.launch
        else:
            inputs = sum(spec.nbytes for spec in case.inputs)
            measurement.limit = self._limits.seconds(inputs + result.nbytes, case.flops)

    def _inputs(self, name: str, case: Case) -> list[Any]:
        return [self._upload(name, spec, at) for at, spec in enumerate(case.inputs)]

    def _upload_one(self, name: str, spec: Input, position: int) -> Any:
        return self._contenders[name].upload(spec.array(position))
