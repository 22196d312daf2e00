"""The speeds that opsx aims for, and whether a run met them."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import opsx
from benchmarks.case import Case
from benchmarks.contenders import torch_place
from benchmarks.measuring import Measurement

NEAR_LIMIT = 0.9
"""A case this close to its limit meets its row, whatever the peers do."""


@dataclass(frozen=True)
class Verdict:
    target: str
    met: bool | None
    """None if nothing was measured."""
    detail: str = ""

    @property
    def word(self) -> str:
        return {True: "met", False: "MISSED", None: "not run"}[self.met]

    def __str__(self) -> str:
        return f"{self.word:8}{self.target:38}{self.detail}"


@dataclass(frozen=True)
class Target:
    name: str
    covers: Callable[[Case], bool]
    ratio: float
    peers: tuple[str, ...] = ()
    """The best of these is the yardstick; without any, the case's limit is."""
    on_average: bool = False

    def score(self, measurement: Measurement) -> float | None:
        return measurement.ratio(self.peers) if self.peers else measurement.share_of_limit

    def credit(self, measurement: Measurement) -> float:
        """Return the score, raised to the target if the case is at its limit."""
        score = self.score(measurement)
        return max(score, self.ratio) if measurement.share_of_limit >= NEAR_LIMIT else score

    def judge(self, measurements: Sequence[Measurement]) -> Verdict:
        covered = [each for each in measurements if self.covers(each.case)]
        if failed := sum("opsx" in each.faults for each in covered):
            return Verdict(self.name, False, f"{failed} of {len(covered)} cases failed")
        if not (scored := [each for each in covered if self.score(each)]):
            return Verdict(self.name, None)
        mean = statistics.geometric_mean(map(self.score, scored))
        if self.on_average:
            credited = statistics.geometric_mean(map(self.credit, scored))
            detail = f"{mean:.2f}x over {len(scored)} cases; {credited:.2f}x crediting the limit"
            return Verdict(self.name, credited >= self.ratio, detail)
        met, worst = sum(self.credit(m) >= self.ratio for m in scored), min(scored, key=self.credit)
        detail = (
            f"{met} of {len(scored)} cases; mean {mean:.2f}x, "
            f"worst {self.score(worst):.2f}x ({worst.case.title})"
        )
        return Verdict(self.name, met == len(scored), detail)


def _suite(case: Case) -> bool:
    return case.size != "tiny" and case.kind in ("memory", "compute", "matmul")


def _large(case: Case) -> bool:
    return _suite(case) and case.size == "large"


def _streams(awkward: bool) -> Callable[[Case], bool]:
    return lambda case: _large(case) and case.kind == "memory" and case.awkward == awkward


def _matmul(case: Case) -> bool:
    return case.kind == "matmul" and min(n for x in case.inputs for n in x.shape) >= 1024


_CPU_PEERS = "numpy", "torch", "onnxruntime"
_CALLS = [
    Target("Eager call: 2x a raw launch's time", lambda case: case.kind == "eager", 1 / 2),
    Target("Plan call: 1.4x a raw launch's time", lambda case: case.kind == "plan", 1 / 1.4),
]
_CPU = [
    Target("Suite: 2x the best peer", _suite, 2, _CPU_PEERS, on_average=True),
    Target("Each large case: 0.8x the best peer", _large, 0.8, _CPU_PEERS),
    Target("Matmul: 1x OpenBLAS", _matmul, 1, ("numpy",)),
    Target("Fused chain: 10x PyTorch", lambda case: case.kind == "chain", 10, ("torch",)),
]
_GPU = [
    Target("Large, memory-bound: 90% of a copy", _streams(awkward=False), 0.9),
    Target("The same, awkward shapes: 70%", _streams(awkward=True), 0.7),
    Target("Suite: 3x tinygrad", _suite, 3, ("tinygrad",), on_average=True),
]
_CUDA = [
    Target("Suite: 2x PyTorch", _suite, 2, ("torch",), on_average=True),
    Target("Each case: 0.9x PyTorch", _suite, 0.9, ("torch",)),
    Target("Matmul: 0.85x cuBLAS", _matmul, 0.85, ("torch",)),
    Target("Fused chain: 2x torch.compile", lambda case: case.kind == "chain", 2, ("torch",)),
]
_GLES_GPU = [Target("Large, memory-bound: 75% of a copy", _streams(awkward=False), 0.75)]


def targets_for(device: opsx.Device) -> list[Target]:
    if device.backend == "gles":
        return _GLES_GPU if device.kind == "gpu" else []
    if device.backend != "cl":
        return []
    if device.kind == "cpu":
        return _CPU + _CALLS
    return _GPU + (_CUDA if torch_place(device) == "cuda" else []) + _CALLS
