"""The founding operators' references, against PyTorch and exact arithmetic."""

import math
from fractions import Fraction

import numpy as np
import pytest
from oracle import check_oracle, in_torch

import opsx
from opsx.ops.random import _random_words


def test_prelu():
    def prelu(torch, x, alpha):
        x, alpha = torch.broadcast_tensors(x, torch.as_tensor(alpha, dtype=x.dtype))
        if not x.numel():
            return x
        return torch.nn.functional.prelu(x.reshape(1, -1), alpha.reshape(-1)).reshape(x.shape)

    # PyTorch multiplies a zero by its slope, which gives NaN for one that is not finite.
    check_oracle(opsx.prelu, in_torch(prelu), accepts=lambda x, alpha: np.isfinite(alpha).all())


def test_one_hot():
    def one_hot(indices, depth, on=1, off=0, axis=-1, dtype=None, out=None):
        axis %= indices.ndim + 1
        shape = (*indices.shape[:axis], depth, *indices.shape[axis:])
        out = np.full(shape, np.reshape(off, ()), np.result_type(on, off)) if out is None else out
        for place, index in np.ndenumerate(indices):
            if 0 <= index < depth:
                out[(*place[:axis], index, *place[axis:])] = np.reshape(on, ())
        return out

    check_oracle(opsx.one_hot, one_hot)


def philox(counter, key):
    """Philox4x32-10 in Python's integers."""
    for _ in range(10):
        high0, low0 = divmod(0xD2511F53 * counter[0], 2**32)
        high1, low1 = divmod(0xCD9E8D57 * counter[2], 2**32)
        counter = [high1 ^ counter[1] ^ key[0], low1, high0 ^ counter[3] ^ key[1], low0]
        key = [(key[0] + 0x9E3779B9) % 2**32, (key[1] + 0xBB67AE85) % 2**32]
    return counter


@pytest.mark.parametrize(
    "line",
    [
        "0 0 0 0 0 0 6627e8d5 e169c58d bc57ac4c 9b00dbd8",
        "ffffffff " * 6 + "408f276d 41c83b0e a20bc7c6 6d5451fd",
        "243f6a88 85a308d3 13198a2e 03707344 a4093822 299f31d0 d16cfe09 94fdcceb 5001e420 24126ea1",
    ],
)
def test_the_philox_oracle_gives_the_known_answers_of_random123(line):
    words = [int(word, 16) for word in line.split()]
    assert philox(words[:4], words[4:6]) == words[6:]


def test_the_random_stream_of_seed_0_starts_with_the_known_answer():
    words = _random_words(np.uint64(0), shape=(4,), device="ref")
    assert np.asarray(words).tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]


def dropout_backward(dy, mask, p):
    return np.where(mask, dy / np.float64(1 - p), 0) if p < 1 else np.where(mask, dy * 0, 0)


def test_dropout():
    def dropout(x, p, seed, return_mask=False, mask_dtype=bool):
        key = seed % 2**32, seed % 2**64 >> 32
        words = [word for at in range(x.size // 4 + 1) for word in philox([at, 0, 0, 0], key)]
        mask = np.reshape(words[: x.size], x.shape) >= round(p * 2**32)
        y = dropout_backward(x, mask, p)
        return (y, mask) if return_mask else y

    check_oracle(opsx.dropout, dropout, accepts=lambda x, *_, **__: x.size < 2000)


def test_dropout_backward():
    check_oracle(opsx.dropout_backward, dropout_backward)


def along(x, axis, parameter):
    return parameter if axis is None else np.reshape(parameter, [-1] + [1] * (~axis % x.ndim))


def test_quantize():
    def step(quotient, zero_point, dtype, rounding):
        if math.isnan(quotient):
            return zero_point
        exact = Fraction(min(max(quotient, -1e12), 1e12))
        away = math.floor(abs(exact) + Fraction(1, 2)) * (1 if exact > 0 else -1)
        steps = round(exact) if rounding == "even" else away
        return min(max(steps + zero_point, np.iinfo(dtype).min), np.iinfo(dtype).max)

    def quantize(x, scale, zero_point, dtype, axis=None, rounding="even"):
        quotient = x.astype(np.float32) / np.float32(along(x, axis, scale))
        return np.frompyfunc(step, 4, 1)(quotient, along(x, axis, zero_point), dtype, rounding)

    narrow = ("float16", "float32")
    check_oracle(opsx.quantize, quantize, dtypes=narrow, accepts=lambda x, *_, **__: x.size < 5000)


def test_dequantize():
    def dequantize(q, scale, zero_point, axis=None):
        steps = q.astype(np.int64) - np.asarray(along(q, axis, zero_point), np.int64)
        return steps * along(q, axis, scale)

    check_oracle(opsx.dequantize, dequantize)


def first_best(choose):
    def place(row):
        nans = [at for at, item in enumerate(row) if item != item]
        return nans[0] if nans else row.index(choose(row))

    return place


def total(row):
    finite = all(map(math.isfinite, row)) and row and isinstance(row[0], float)
    return math.fsum(row) if finite else sum(row)


def mean(row, dtype):
    if dtype.kind == "f":
        return total(row) / len(row) if row else math.nan
    return math.trunc(Fraction(total(row), len(row) or 1))


ROW_FUNCTIONS = {
    opsx.sum: lambda row, _: total(row),
    opsx.mean: mean,
    opsx.prod: lambda row, _: math.prod(row),
    opsx.max: lambda row, _: row[first_best(max)(row)],
    opsx.min: lambda row, _: row[first_best(min)(row)],
    opsx.argmax: lambda row, _: first_best(max)(row),
    opsx.argmin: lambda row, _: first_best(min)(row),
}


@pytest.mark.parametrize("op", ROW_FUNCTIONS, ids=lambda op: op.name)
def test_reductions_in_pythons_numbers(op):
    def reduce(x, axis=None, keepdims=False, dtype=None):
        axes = range(x.ndim) if axis is None else sorted(np.ravel(axis).astype(int) % x.ndim)
        shape = [1 if a in axes else n for a, n in enumerate(x.shape) if keepdims or a not in axes]
        rows = np.moveaxis(x, list(axes), range(-len(axes), 0))
        rows = rows.reshape(math.prod(shape), math.prod(x.shape[a] for a in axes)).tolist()
        results = [ROW_FUNCTIONS[op](row, np.dtype(dtype)) for row in rows]
        if any(isinstance(item, float) for item in results) or np.dtype(dtype or int).kind == "f":
            return np.reshape(np.array(results, float), shape)
        return np.reshape(np.array([item % 2**64 for item in results], np.uint64), shape)

    check_oracle(op, reduce, accepts=lambda x, *_, **__: x.size < 3200)


@pytest.mark.parametrize(
    ("op", "view"),
    [
        (opsx.reshape, lambda torch, x, shape: x.reshape(shape)),
        (opsx.broadcast_to, lambda torch, x, shape: x.expand(shape)),
        (opsx.transpose, lambda torch, x, axes=None: x.permute(axes or [*range(x.ndim)][::-1])),
    ],
    ids=["reshape", "broadcast_to", "transpose"],
)
def test_views(op, view):
    check_oracle(op, in_torch(view))
