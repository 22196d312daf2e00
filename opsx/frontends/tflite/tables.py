"""Functions of one quantized number, worked out for each of its values as LiteRT computes them.

A maker takes the input and output tensors. Its result need not be clamped.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from opsx.core.dtypes import FLOAT32, INT16
from opsx.frontends.tflite.integers import every_step, round_away
from opsx.frontends.tflite.tensors import Tensor
from opsx.ops.requantization import fixed_point

Function: TypeAlias = Callable[[Any], Any]
Steps: TypeAlias = tuple[Any, Any]
"""A scale and a zero point."""


def _sampled(function: Function, source: Tensor, target: Tensor) -> Any:
    if source.dtype == INT16:
        return _interpolated(function, (source.scale, source.zero), (target.scale, target.zero))
    real = source.scale * (every_step(source) - source.zero).astype(FLOAT32)
    return round_away(function(real).astype(FLOAT32) * (1 / target.scale)) + target.zero


def _interpolated(function: Function, source: Steps, target: Steps) -> Any:
    """Return straight lines between 513 samples, each moved to halve the error at the middle."""
    (low, high), (least, most) = (
        FLOAT32.type(scale) * (np.array([-32768, 32767]) - zero).astype(FLOAT32)
        for scale, zero in (source, target)
    )
    step, inverse = (high - low) / 512, 65536 / (most - least)
    points = low + np.arange(513, dtype=FLOAT32) * step
    exact, middles = (function(x).astype(FLOAT32) * inverse for x in (points, points + step / 2))
    samples = round_away(exact)
    errors = round_away((exact[1:] + samples[:-1]) / 2) - round_away(middles[:-1])
    samples[:-1] -= round_away(errors / 2)
    samples[-1] = round_away(function(np.asarray(high)).astype(FLOAT32) * inverse)
    samples = saturated(np.nan_to_num(samples)).astype(np.int32)
    lines = samples[:-1, None] + ((np.diff(samples)[:, None] * np.arange(128) + 64) >> 7)
    return lines.reshape(-1).astype(INT16)


@functools.cache
def softmax_powers() -> Any:
    """Return `exp` from -10 to 0."""
    return _interpolated(np.exp, (10 / 65535, 32767), (2 / 65535, 0))


@functools.cache
def softmax_inverses() -> Any:
    """Return `1 / x` from 1 to 2."""
    return _interpolated(lambda x: 1 / (1 + x), (1 / 65535, -32768), (2 / 65535, 0))


def _sigmoid(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def sigmoid_of_int16(scale: float, *, tanh: bool) -> Any:
    """Interpolate the sigmoid between samples 1/24 apart. `tanh(x)` is `2 * sigmoid(2x) - 1`."""
    multiplier, shift, exponent = scale * 4096 * 3, 0, math.log2(scale) + 12
    if round(exponent) in ((0, 1) if tanh else (0,)) and abs(exponent - round(exponent)) < 1e-3:
        multiplier = 3 << round(exponent)
    else:
        while multiplier <= 32767 / 2 and shift <= 30:
            multiplier, shift = multiplier * 2, shift + 1
    x = (np.arange(-32768, 32768) * int(multiplier) + ((1 << shift) >> 1)) >> shift
    samples = np.minimum(np.rint(65536 * _sigmoid(np.arange(256) / 24)), 65535).astype(np.int64)
    bits = 8 if tanh else 9
    whole, part = np.minimum(abs(x) >> bits, 254), abs(x) & (2**bits - 1)
    line = (samples[whole] << bits) + part * (samples[whole + 1] - samples[whole])
    line = np.where((abs(x) >> bits) < 255, line, 0xFFFF << 8 if tanh else 0x7FFF << 10)
    if tanh:
        return (np.where(x < 0, 2**23 - line - 1, line - 2**23) + 2**7) >> 8
    return (np.where(x < 0, 2**25 - line - 1, line) + 2**9) >> 10


def _squash(source: Tensor, target: Tensor, *, tanh: bool) -> Any:
    if source.dtype == INT16:
        return sigmoid_of_int16(source.scale.item(), tanh=tanh)
    return _sampled(np.tanh if tanh else _sigmoid, source, target)


def shift_rounding(x: Any, count: int) -> Any:
    return round_away(x / 2.0**count).astype(np.int64)


def times(x: Any, y: Any) -> Any:
    """Multiply numbers that have 15 bits after the point."""
    return (x * y + 2**14) >> 15


def saturated(x: Any) -> Any:
    return np.clip(x, -32768, 32767)


def _hard_swish(source: Tensor, target: Tensor) -> Any:
    """Multiply `x` by a ramp from 0 at -3 to 1 at 3, in 16-bit fixed point."""

    def short(scale: Any) -> tuple[int, int]:
        multiplier, shift = map(int, fixed_point(scale))
        return min((multiplier + 2**15) >> 16, 32767), shift

    x, fine = (every_step(source) - source.zero) * 128, source.scale / 128
    to_ramp, ramp_shift = short(fine / FLOAT32.type(3 / 32768))
    to_target, target_shift = short(fine / target.scale)
    ramp = saturated(times(saturated(x << max(ramp_shift - 1, 0)), to_ramp) << (ramp_shift > 0))
    ramp = (shift_rounding(ramp, max(-ramp_shift, 0)) + 2**15) >> 1
    product = np.trunc(ramp * times(x, to_target) / 2**15)
    return shift_rounding(product, -target_shift) + target.zero


def _rsqrt(source: Tensor, target: Tensor) -> Any:
    if source.dtype == INT16:
        most = target.scale * 32767
        return _sampled(lambda x: np.where(x > 0, 1 / np.sqrt(x), most), source, target)
    steps = every_step(source) - source.zero
    scale = 1 / float(np.sqrt(source.step) * target.step)
    multiplier, shift = map(int, fixed_point(scale))
    inverse = np.rint(2**20 / np.sqrt(np.maximum(steps, 1))).astype(np.int64)
    rounded = shift_rounding((inverse * multiplier + 2**30) >> 31, 20 - shift)
    return np.where(steps > 0, rounded + target.zero, np.inf)


def _sqrt(source: Tensor, target: Tensor) -> Any:
    real = source.scale * (every_step(source) - source.zero).astype(FLOAT32)
    return np.trunc(np.sqrt(np.maximum(real, 0)) / target.scale) + target.zero


def _gelu(x: Any) -> Any:
    return 0.5 * x * np.vectorize(math.erfc)(x * FLOAT32.type(-(0.5**0.5))).astype(FLOAT32)


def gelu_by_tanh(source: Tensor, target: Tensor) -> Any:
    def gelu(x: Any) -> Any:
        return 0.5 * x * (1 + np.tanh((2 / math.pi) ** 0.5 * (x + 0.044715 * x * x * x)))

    return _sampled(gelu, source, target)


def _log(source: Tensor, target: Tensor) -> Any:
    least = (every_step(target)[0] - target.zero) * target.scale
    return _sampled(lambda x: np.where(x > 0, np.log(x), least), source, target)


MAKERS: dict[str, Callable[[Tensor, Tensor], Any]] = {
    "ELU": functools.partial(_sampled, lambda x: np.where(x < 0, np.expm1(x), x)),
    "EXP": functools.partial(_sampled, np.exp),
    "GELU": functools.partial(_sampled, _gelu),
    "HARD_SWISH": _hard_swish,
    "LOG": _log,
    "LOGISTIC": functools.partial(_squash, tanh=False),
    "RSQRT": _rsqrt,
    "SQRT": _sqrt,
    "TANH": functools.partial(_squash, tanh=True),
}
