"""Activations, norms and statistics against PyTorch."""

import warnings

import numpy as np
import pytest
from oracle import check_oracle, in_torch

import opsx
from opsx.testing import FLOATS


def functional(name):
    return lambda torch, *args, **kwargs: getattr(torch.nn.functional, name)(*args, **kwargs)


def selu(torch, x, alpha=None, scale=None):
    return torch.selu(x) if alpha is None else scale * torch.nn.functional.elu(x, alpha)


def hard_sigmoid(torch, x, alpha=None, beta=None):
    return torch.nn.functional.hardsigmoid(x) if alpha is None else (alpha * x + beta).clip(0, 1)


def batch_norm(torch, x, mean=None, variance=None, weight=None, bias=None, eps=1e-5):
    return torch.nn.functional.batch_norm(x, mean, variance, weight, bias, mean is None, eps=eps)


def instance_norm(torch, x, weight=None, bias=None, eps=1e-5):
    return torch.nn.functional.instance_norm(x, weight=weight, bias=bias, eps=eps)


def over_last_axes(name):
    return lambda torch, x, shape, *args, **kwargs: functional(name)(
        torch, x, np.atleast_1d(shape).tolist(), *args, **kwargs
    )


def normalize(torch, x, p=2, axis=1, eps=1e-12):
    return torch.nn.functional.normalize(x, p, axis, eps)


def local_response_norm(torch, x, size, *args, axis=1, before=None):
    # Reversing the channels of an even window moves its longer side.
    flips = [] if before in (None, size // 2) else [1]
    y = torch.nn.functional.local_response_norm(x.movedim(axis, 1).flip(flips), size, *args)
    return y.flip(flips).movedim(1, axis)


def reduction(name, **defaults):
    def reduce(torch, x, axis=None, keepdims=False, **kwargs):
        # To PyTorch, no axes mean all of them; so each call gets one more, of size 1.
        axes = range(x.ndim) if axis is None else [a % x.ndim for a in np.atleast_1d(axis)]
        with warnings.catch_warnings(action="ignore"):
            y = getattr(torch, name)(
                x[..., None], dim=[*axes, x.ndim], keepdim=keepdims, **defaults | kwargs
            )
        return y[..., 0] if keepdims else y

    return reduce


SAME = "relu relu6 leaky_relu elu celu silu sigmoid softplus softsign mish group_norm"
ORACLES = {
    **{name: functional(name) for name in SAME.split()},
    "selu": selu,
    "log_sigmoid": functional("logsigmoid"),
    "hard_sigmoid": hard_sigmoid,
    "hard_swish": functional("hardswish"),
    "softmax": lambda torch, x, axis=-1: x.softmax(axis),
    "log_softmax": lambda torch, x, axis=-1: x.log_softmax(axis),
    "batch_norm": batch_norm,
    "instance_norm": instance_norm,
    "layer_norm": over_last_axes("layer_norm"),
    "rms_norm": over_last_axes("rms_norm"),
    "normalize": normalize,
    "local_response_norm": local_response_norm,
    **{name: reduction(name) for name in ("any", "all", "logsumexp")},
    **{name: reduction(name, correction=0) for name in ("var", "std")},
}


@pytest.mark.parametrize("name", ORACLES)
def test_agrees_with_torch(name):
    # PyTorch's norms fold their parameters together first, which turns infinities into NaN.
    check_oracle(
        getattr(opsx, name),
        in_torch(ORACLES[name]),
        dtypes=FLOATS,
        accepts=lambda x, *_, **__: x.size > 0 or not name.endswith("norm"),
        special=not name.endswith("norm"),
    )


def test_gelu_agrees_with_torch():
    # PyTorch's 1 + erf cancels in the tail, so its float64 judges only the narrower floats there.
    def gelu(torch, x, how="none"):
        tail = x * torch.special.erfc(-x / 2**0.5) / 2
        y = torch.nn.functional.gelu(x, approximate=how)
        return torch.where(x.abs() > 5, tail, y) if how == "none" else y

    check_oracle(opsx.gelu, in_torch(gelu), dtypes=["float16", "float32"])
