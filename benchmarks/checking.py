"""Judging a result before it is timed. PyTorch does it, in float64, on the GPU if it has one."""

from collections.abc import Sequence
from typing import Any

import torch

from benchmarks.case import Case

_PEER_SLACK = 64
"""A peer need only do the same work: it may add in a worse order than opsx is allowed to."""
_PEER_STRIDE = 101
"""And of a large result, one element in this many shows that it did."""


class Judge:
    def __init__(self, case: Case, inputs: Sequence[torch.Tensor]) -> None:
        self._case, self._inputs = case, inputs
        if case.judge:
            return
        truth = case.truth or case.forms["torch"]
        if case.error:
            inputs = [x.double() if x.is_floating_point() else x for x in inputs]
        expected = truth(*inputs)
        self._shape, self._expected = expected.shape, expected.flatten()
        self._magnitude = self._expected
        if case.summed and expected.is_floating_point():
            self._magnitude = truth(*(x.abs() for x in inputs)).flatten()

    def fault(self, result: Any, peer: bool) -> str | None:
        """Return what is wrong with a result, if anything is."""
        result = torch.as_tensor(result)
        if self._case.judge:
            return self._case.judge(result.to(self._inputs[0].device), *self._inputs)
        if result.shape != self._shape:
            return f"its shape is {tuple(result.shape)}, not {tuple(self._shape)}"
        stride = _PEER_STRIDE if peer and result.numel() > 2**18 else 1
        result = result.to(self._expected.device).flatten()
        compared = [x[::stride] for x in (result, self._expected, self._magnitude)]
        # On a CPU, pieces that stay in the cache spare most of the time.
        pieces = zip(*(x.split(2**26 if x.is_cuda else 2**15) for x in compared), strict=True)
        count = len(compared[0])
        wrong = count - sum(int(self._right(*piece, peer).count_nonzero()) for piece in pieces)
        return f"{wrong} of {count} elements are wrong" if wrong else None

    def _right(self, result: Any, expected: Any, magnitude: Any, peer: bool) -> torch.Tensor:
        case = self._case
        if not expected.is_floating_point():
            if peer and case.peer_steps:
                return (result.int() - expected).abs_() <= case.peer_steps
            return result.long() == expected
        if not case.error:
            return result == expected
        unit = case.error * torch.finfo(torch.float32).eps * (_PEER_SLACK if peer else 1)
        bound = magnitude.abs().add_(case.floor).mul_(unit)
        if result.dtype == torch.float16:
            bound += expected.abs().clamp_(min=2**-14) / 1024
        return (expected - result).abs_() <= bound
