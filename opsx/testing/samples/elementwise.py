"""Arithmetic, comparisons, logic, rounding and conversions."""

from typing import Any

import opsx
from opsx.testing import (
    ARITHMETIC,
    DTYPE,
    DTYPES,
    FLOATS,
    IDENTICAL,
    INTEGERS,
    NUMBERS,
    TRANSCENDENTAL,
    Table,
    among,
    between,
    binary,
    call,
    data,
    extremes,
    magnitudes,
    unary,
)

_BITS = ("bool", *INTEGERS)
_WIDE = magnitudes(1e-30, 1e30)
_FEW = between(-3, 3)
_HALVES = among(*(n / 2 for n in range(-21, 22)))
_MISMATCHED = call(data(3, 4), data(3)).fails(opsx.ArgumentError)

_PAIRS = [
    *binary(),
    call(data(7, 37), data(37, dtype="int8")).only("uint8", "int32", "int64"),
    call(data(7, 37), 3).only(*INTEGERS),
    call(3, data(7, 37)).only(*INTEGERS),
    _MISMATCHED,
    call(data(4, dtype="int32"), 0.5).fails(opsx.DTypeError),
]

_NUMBER_PAIRS = [
    *_PAIRS,
    call(data(7, 37), -0.3).only(*FLOATS),
    call(data(1031, values=_WIDE), data(1031, values=_WIDE)).only(*FLOATS),
    call(data(1031, values=_HALVES), data(1031, values=_HALVES)).only(*FLOATS),
    call(data(1031, values=_FEW), data(1031, values=_FEW)).only(*INTEGERS),
]

_POWERS = [
    *binary(),
    *(call(data(7, 37), y) for y in (2, 3, 0)),
    *(call(data(7, 37), y).only(*FLOATS) for y in (0.5, -1.0)),
    call(data(1031), data(1031, values=between(-20, 20))),
    call(data(1031), data(1031, values=_HALVES)).only(*FLOATS),
    call(data(1031, values=magnitudes(1e-37, 1e37, signed=False)), data(1031)).only(*FLOATS),
    # A large exponent multiplies the error of the logarithm.
    call(data(4099, values=between(0.7, 1.45)), data(4099, values=between(-230, 230))).only(
        *FLOATS
    ),
    call(data(1031, values=between(0.9999, 1.0001)), 8e5).only("float32"),
    _MISMATCHED,
]

_CLIPS = [
    *unary(1, 2),
    call(data(7, 37), data(37), data(7, 1)),
    call(data(7, 37), min=data()),
    call(data(7, 37), max=data()),
    call(data(7, 37)),
    call(data(7, 37), 2, 1),
]

_SHIFTS = [*binary(second=between(-2, 70)), *_PAIRS[-5:], call(data(1031), data(1031))]

_SINGLES = [*unary(), *(call(data(1031, values=v)).only(*FLOATS) for v in (_WIDE, _HALVES))]

_ROUNDINGS = [
    *_SINGLES,
    # Adding a half rounds these wrongly.
    call(data(67, values=among(0.49999997, -0.49999997, 2**23 + 1, 2**23 - 0.5))).only("float32"),
]

_WHERE = [
    *(call(data(*pair.args[0].shape, dtype="bool"), *pair.args) for pair in binary()),
    call(data(7, 37, values=among(0, 1, 2)), data(37), data(7, 1)),
    call(data(7, 37, dtype="float32"), data(7, 37), data()),
    call(data(7, 37, dtype="bool"), 1, data(37)).only(*NUMBERS),
    call(data(3, dtype="bool"), data(4), data(4)).fails(opsx.ArgumentError),
]

_CASTS = [
    *unary("int32"),
    *(call(data(1031), dtype) for dtype in map(str, DTYPES)),
    *(call(data(1031, dtype=dtype), DTYPE) for dtype in ("float32", "int64")),
    *(
        call(data(1031, values=magnitudes(0.1, 1e21)), dtype).only(*FLOATS)
        for dtype in map(str, NUMBERS)
    ),
    call(data(4), "complex64").fails(opsx.DTypeError),
]

_BITCASTS = [
    *(sample.only("float32", "uint32") for sample in unary("int32")),
    call(data(1031), "uint8").only("bool", "int8"),
    call(data(1031), "int8").only("uint8"),
    call(data(1031), "int16").only("float16", "uint16"),
    call(data(1031), "uint64").only("float64", "int64"),
    call(data(1031, values=between(2**10, 2**14)), "float16").only("int16", "uint16"),
    call(data(1031, values=between(2**23, 2**30)), "float32").only("int32", "uint32"),
    call(data(1031, values=between(2**52, 2**62)), "float64").only("int64"),
    call(data(4), "int64").only("float32").fails(opsx.DTypeError),
]


def _tables(names: str, *columns: Any) -> list[Table]:
    return [Table(getattr(opsx, name), *columns, special=extremes) for name in names.split()]


TABLES = [
    *_tables("add multiply", _NUMBER_PAIRS, DTYPES, ARITHMETIC),
    *_tables("subtract divide floor_divide mod fmod", _NUMBER_PAIRS, NUMBERS, ARITHMETIC),
    *_tables("squared_difference absolute_difference", _NUMBER_PAIRS, NUMBERS, ARITHMETIC),
    *_tables("trunc_divide", _PAIRS, INTEGERS),
    *_tables("pow", _POWERS, NUMBERS, TRANSCENDENTAL),
    *_tables("minimum maximum", _NUMBER_PAIRS, DTYPES),
    *_tables("clip", _CLIPS, NUMBERS),
    *_tables("copysign", [*binary(), _MISMATCHED], FLOATS, IDENTICAL),
    *_tables("negative positive abs", _SINGLES, NUMBERS, IDENTICAL),
    *_tables("sign", _SINGLES, NUMBERS),
    *_tables("square reciprocal", _SINGLES, NUMBERS, ARITHMETIC),
    *_tables("floor ceil trunc round", _ROUNDINGS, NUMBERS, IDENTICAL),
    *_tables("equal not_equal less less_equal greater greater_equal", _NUMBER_PAIRS, DTYPES),
    *_tables("isnan isinf isfinite signbit", _SINGLES, DTYPES),
    *_tables("bitwise_and bitwise_or bitwise_xor", _PAIRS, _BITS),
    *_tables("bitwise_invert", unary(), _BITS),
    *_tables("bitwise_left_shift bitwise_right_shift", _SHIFTS, INTEGERS),
    *_tables("logical_and logical_or logical_xor", [*binary(), _MISMATCHED], DTYPES),
    *_tables("logical_not", unary(), DTYPES),
    *_tables("where", _WHERE, DTYPES, IDENTICAL),
    *_tables("astype", _CASTS, DTYPES),
    *_tables("bitcast", _BITCASTS, NUMBERS),
]
