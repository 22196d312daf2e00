"""Matrix products agree with NumPy, and convolutions with PyTorch."""

import math

import numpy as np
import pytest
from oracle import check_oracle, in_torch

import opsx


def test_matmul_matches_numpy():
    check_oracle(opsx.matmul, np.matmul)


def test_linear_matches_its_definition():
    check_oracle(opsx.linear, lambda x, weight, bias=0: x @ weight.T + bias)


def widths(padding, length, span, stride):
    """Return the zeros before and after one axis, as ONNX defines them."""
    if not isinstance(padding, str):
        return np.broadcast_to(padding, 2).tolist()
    total = max((math.ceil(length / stride) - 1) * stride + span - length, 0)
    small, large = total // 2, total - total // 2
    return {"valid": (0, 0), "same": (small, large), "same_lower": (large, small)}[padding]


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_convolution_matches_torch(rank):
    @in_torch
    def convolve(torch, x, weight, bias=None, *, stride=1, padding=0, dilation=1, groups=1):
        spans = (np.array(weight.shape[2:]) - 1) * dilation + 1
        paddings = padding if isinstance(padding, list | tuple) else [padding] * rank
        axes = zip(paddings, x.shape[2:], spans, np.broadcast_to(stride, rank), strict=True)
        pairs = [widths(*axis) for axis in axes]
        x = torch.nn.functional.pad(x, [int(width) for pair in pairs[::-1] for width in pair])
        function = getattr(torch.nn.functional, f"conv{rank}d")
        return function(x, weight, bias, stride, 0, dilation, groups)

    # PyTorch drops the outputs of an input that has no channels.
    check_oracle(getattr(opsx, f"conv{rank}d"), convolve, accepts=lambda x, *_, **__: x.shape[1])
