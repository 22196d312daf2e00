"""The sigmoid and tanh of an integer LSTM, as tables for each int16.

They follow gemmlowp's 16-bit fixed-point functions, whose errors a recurrent state carries along.
Numbers have 15 bits after the point unless said.
"""

import functools
import math
from typing import Any

import numpy as np

from opsx.core.dtypes import INT16
from opsx.frontends.tflite.tables import saturated, shift_rounding, times

_ONE = 2**15 - 1
_EVERY = np.arange(-(2**15), 2**15)


def _fixed(real: float, bits: int = 15) -> int:
    return round(math.ldexp(real, bits))


def _exp(x: Any, whole_bits: int) -> Any:
    """Return `exp(x)` for `x <= 0`: a series within a quarter, and a factor for each higher bit."""
    point = 15 - whole_bits
    quarter = 2**point // 4
    near = (x & (quarter - 1)) - quarter
    t = saturated(near << whole_bits) + _fixed(1 / 8)
    square = times(t, t)
    higher = shift_rounding(times(square, square), 2) + times(square, t)
    series = t + shift_rounding(times(higher, _fixed(1 / 3)) + square, 1)
    y = saturated(_fixed(math.exp(-1 / 8)) + times(series, _fixed(math.exp(-1 / 8))))
    for power in range(-2, min(whole_bits, 5)):
        factor = _fixed(math.exp(-(2.0**power)))
        y = np.where(((near - x) >> (point + power)) & 1, times(y, factor), y)
    return np.where(x == 0, _ONE, np.where(x < (-32 << point), 0, y))


def _two_over_one_plus(x: Any) -> Any:
    """Divide by Newton's method. The result has 13 bits after the point."""
    half = (x + _ONE + 1) >> 1
    y = _fixed(48 / 17, 13) + times(half, _fixed(-32 / 17, 13))
    for _ in range(3):
        y = y + saturated(times(y, 2**13 - times(half, y)) << 2)
    return y


@functools.cache
def sigmoid_table() -> Any:
    """The input has 3 bits before the point."""
    y = saturated(_two_over_one_plus(_exp(-abs(_EVERY), 3)) << 1)
    return np.select([_EVERY > 0, _EVERY < 0], [y, _ONE - y], 2**14).astype(INT16)


@functools.cache
def tanh_table(whole_bits: int) -> Any:
    y = saturated((_two_over_one_plus(_exp(-abs(_EVERY), whole_bits + 1)) - 2**13) << 2)
    return (np.sign(_EVERY) * y).astype(INT16)
