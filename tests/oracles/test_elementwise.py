"""Elementwise references against PyTorch for floats, and Python's exact integers."""

import math
import operator
from fractions import Fraction

import numpy as np
import pytest
from oracle import check_oracle, in_torch

import opsx
from opsx.testing import FLOATS, INTEGERS

SAME_IN_TORCH = """
    add subtract multiply divide floor_divide minimum maximum copysign negative positive abs
    square reciprocal floor ceil trunc round not_equal less less_equal greater greater_equal isnan
    isinf isfinite signbit logical_and logical_or logical_xor logical_not exp expm1 log log1p log2
    log10 sqrt rsqrt sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh erf erfc
    hypot logaddexp pow
""".split()  # noqa: SIM905

IN_TORCH = {
    **{name: lambda torch, *xs, name=name: getattr(torch, name)(*xs) for name in SAME_IN_TORCH},
    "equal": lambda torch, x, y: x == y,
    "sign": lambda torch, x: torch.where(x.isnan(), x, x.sign()),
    "squared_difference": lambda torch, x, y: (x - y) ** 2,
    "absolute_difference": lambda torch, x, y: (x - y).abs(),
    "where": lambda torch, condition, x, y: torch.where(condition != 0, x, y),
}


def small(*args, **kwargs):
    return all(np.size(item) < 5000 for item in args)


def small_arrays(*args):
    return small(*args) and all(isinstance(item, np.ndarray) for item in args)


@pytest.mark.parametrize("name", IN_TORCH)
def test_floats_agree_with_torch(name):
    check_oracle(getattr(opsx, name), in_torch(IN_TORCH[name]), dtypes=FLOATS, accepts=small_arrays)


@pytest.mark.parametrize(("op", "function"), [(opsx.mod, operator.mod), (opsx.fmod, math.fmod)])
def test_float_remainders_agree_with_python(op, function):
    def remainder(x, y):
        return function(float(x), float(y)) if y and math.isfinite(x) else math.nan

    check_oracle(op, np.vectorize(remainder, [float]), dtypes=FLOATS, accepts=small_arrays)


def test_clip_agrees_with_numpy():
    check_oracle(opsx.clip, lambda x, min=None, max=None: np.clip(x, min, max), accepts=small)


def truncated(x, y):
    return int(Fraction(x, y)) if y else 0


def power(x, y):
    return pow(x, y, 2**64) if y >= 0 else x ** (y % 2) if abs(x) == 1 else 0


EXACTLY = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "floor_divide": lambda x, y: x // y if y else 0,
    "mod": lambda x, y: x % y if y else 0,
    "trunc_divide": truncated,
    "fmod": lambda x, y: x - y * truncated(x, y) if y else 0,
    "pow": power,
    "minimum": min,
    "maximum": max,
    "absolute_difference": lambda x, y: abs(x - y),
    "squared_difference": lambda x, y: (x - y) ** 2,
    "negative": operator.neg,
    "abs": abs,
    "sign": lambda x: (x > 0) - (x < 0),
    "round": round,
    "less": operator.lt,
    "equal": operator.eq,
    "signbit": lambda x: x < 0,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "bitwise_invert": operator.invert,
    "bitwise_left_shift": lambda x, y: x << (y if 0 <= y < 64 else 64),
    "bitwise_right_shift": lambda x, y: x >> (y if 0 <= y < 64 else 64),
}


def on_python_numbers(function):
    """Apply `function` to each element as a Python number, and wrap the results to 64 bits."""

    def oracle(*operands):
        each = np.frompyfunc(lambda *numbers: function(*numbers) % 2**64, len(operands), 1)
        return np.asarray(each(*(np.asarray(x).astype(object) for x in operands)), np.uint64)

    return oracle


@pytest.mark.parametrize("name", EXACTLY)
def test_integers_agree_with_exact_arithmetic(name):
    oracle = on_python_numbers(EXACTLY[name])
    check_oracle(getattr(opsx, name), oracle, dtypes=INTEGERS, accepts=small)


def test_floats_become_integers_by_truncating_and_saturating():
    def cast(x, dtype):
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        return on_python_numbers(lambda n: int(min(max(n, low), high)) if n == n else 0)(x)

    def accepts(x, dtype):
        return x.dtype.kind == "f" and np.dtype(dtype).kind in "iu" and small(x)

    check_oracle(opsx.astype, cast, accepts=accepts)


def test_bitcast_keeps_the_bytes():
    x = np.array([1.0, -2.0], np.float32)
    assert opsx.bitcast(x, "uint32", device="ref").tolist() == [0x3F80_0000, 0xC000_0000]
