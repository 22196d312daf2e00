"""Pooling and transposed convolution agree with PyTorch."""

import math

import numpy as np
import pytest
from oracle import check_oracle, in_torch

import opsx
from opsx.core.dtypes import FLOATS

RANKS = [1, 2, 3]


def is_even(*_, padding=0, **__):
    """Tell whether PyTorch can express the padding."""
    return not isinstance(padding, str) and np.ndim(padding) < 2


@pytest.mark.parametrize("rank", RANKS)
def test_max_pooling_matches_torch(rank):
    def accepts(x, *args, **kwargs):
        # PyTorch gives the place of a window's last NaN.
        return is_even(**kwargs) and not ("return_indices" in kwargs and np.isnan(x).any())

    pool = in_torch(lambda t, *a, **k: getattr(t.nn.functional, f"max_pool{rank}d")(*a, **k))
    check_oracle(getattr(opsx, f"max_pool{rank}d"), pool, dtypes=FLOATS, accepts=accepts)


@pytest.mark.parametrize("rank", RANKS)
def test_average_pooling_matches_torch(rank):
    check_oracle(
        getattr(opsx, f"avg_pool{rank}d"),
        in_torch(lambda t, *a, **k: getattr(t.nn.functional, f"avg_pool{rank}d")(*a, **k)),
        accepts=lambda *_, **k: is_even(**k) and "dilation" not in k,
    )


@pytest.mark.parametrize("rank", RANKS)
def test_lp_pooling_matches_a_sum_of_powers(rank):
    @in_torch
    def norm(torch, x, p, size, stride=None, padding=0, dilation=1):
        ones = torch.ones(x.shape[1], 1, *np.broadcast_to(size, rank), dtype=x.dtype)
        convolve = getattr(torch.nn.functional, f"conv{rank}d")
        total = convolve(x.abs() ** p, ones, None, stride or size, padding, dilation, x.shape[1])
        return total ** (1 / p)

    check_oracle(
        getattr(opsx, f"lp_pool{rank}d"),
        norm,
        accepts=lambda *_, **k: is_even(**k) and "ceil_mode" not in k,
    )


@pytest.mark.parametrize(
    ("padding", "expected"),
    [("same", [1.5, 2.5, 3]), ("same_lower", [1, 1.5, 2.5]), ([(1, 1)], [1, 1.5, 2.5, 3])],
)
def test_uneven_padding_goes_where_it_is_named(padding, expected):
    x = np.float32([[[1, 2, 3]]])
    y = opsx.avg_pool1d(x, 2, 1, padding, count_include_pad=False, device="ref")
    assert y.ravel().tolist() == expected


@pytest.mark.parametrize("rank", RANKS)
def test_transposed_convolution_matches_torch(rank):
    @in_torch
    def convolve(torch, x, weight, *args, padding=0, **kwargs):
        function = getattr(torch.nn.functional, f"conv_transpose{rank}d")
        if is_even(padding=padding):
            return function(x, weight, *args, padding=padding, **kwargs)
        y = function(x, weight, *args, **kwargs)
        if padding == "same":
            extra = np.subtract(y.shape[2:], np.multiply(x.shape[2:], kwargs["stride"]))
            padding = [(n // 2, math.ceil(n / 2)) for n in extra]
        return y[..., *(slice(a, -b or None) for a, b in padding)]

    check_oracle(getattr(opsx, f"conv_transpose{rank}d"), convolve, dtypes=FLOATS)


def test_col2im_matches_torch():
    fold = in_torch(lambda torch, *args, **kwargs: torch.nn.functional.fold(*args, **kwargs))
    check_oracle(opsx.col2im, fold, dtypes=FLOATS, accepts=lambda _, size, *a, **k: len(size) == 2)


def test_max_unpool_matches_torch():
    @in_torch
    def unpool(torch, x, indices, size):
        function = getattr(torch.nn.functional, f"max_unpool{len(size)}d")
        return function(x, indices.long(), 2, output_size=size)

    check_oracle(opsx.max_unpool, unpool, dtypes=FLOATS)
