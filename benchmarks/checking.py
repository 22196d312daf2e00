"""Judging a result before it is timed. PyTorch does it, in float64, on the GPU if it has one."""

from collections.abc import Sequence
from typing import Any

import torch

from benchmarks.case import Case

_PEER_SLACK = 64
"""A peer need only do the same work: it may add in a worse order than opsx is allowed to."""


class Judge:
    def __init__(self, case: Case, inputs: Sequence[torch.Tensor]) -> None:
        self._case, self._inputs = case, inputs
        if case.judge:
            return
        truth = case.truth or case.forms["torch"]
        wide = [x.double() if x.is_floating_point() else x for x in inputs]
        self._expected = truth(*wide)
        if self._expected.is_floating_point():
            magnitude = truth(*(x.abs() for x in wide)) if case.summed else self._expected.abs()
            self._bound = magnitude.double().mul_(case.error * torch.finfo(torch.float32).eps)

    def fault(self, result: Any, peer: bool) -> str | None:
        """Return what is wrong with a result, if anything is."""
        result = torch.as_tensor(result).to(self._inputs[0].device)
        if self._case.judge:
            return self._case.judge(result, *self._inputs)
        expected = self._expected
        if result.shape != expected.shape:
            return f"its shape is {tuple(result.shape)}, not {tuple(expected.shape)}"
        if expected.is_floating_point():
            bound = self._bound * _PEER_SLACK if peer else self._bound
            if result.dtype == torch.float16:
                bound = bound + expected.double().abs().clamp(min=2**-14) / 1024
            right = (result.double() - expected).abs_() <= bound
        elif peer and self._case.peer_steps:
            right = (result.int() - expected).abs_() <= self._case.peer_steps
        else:
            right = result.long() == expected
        wrong = right.numel() - int(right.count_nonzero())
        return f"{wrong} of {right.numel()} elements are wrong" if wrong else None
