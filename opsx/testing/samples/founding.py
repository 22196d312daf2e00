"""PReLU, one-hot, dropout and quantization."""

import numpy as np

import opsx
from opsx.testing import (
    ARITHMETIC,
    DTYPE,
    DTYPES,
    EXACT,
    FLOATS,
    IDENTICAL,
    INTEGERS,
    SHAPES,
    Input,
    Table,
    among,
    between,
    binary,
    call,
    data,
    extremes,
    unary,
)

_QUANTIZED = ("int8", "uint8", "int16", "uint16", "int32", "uint32")
_SCALES = between(0.01, 2)
_HALVES = among(*np.arange(-300, 300) / 2)


def _indices(*shape: int, depth: int = 5, dtype: str = "int64") -> Input:
    return data(*shape, dtype=dtype, values=between(-2, depth + 1))


_PRELU = [
    *binary(),
    call(data(7, 37), 0.25),
    call(data(2, 5, 7, 3), data(3)),
    call(data(5, 9), data(9, dtype="float16")),
    call(data(1, 3, 8, 8), data(3)).fails(opsx.ArgumentError),
    call(data(4, dtype="int32"), 2).fails(opsx.DTypeError),
]

_ONE_HOT = [
    call(_indices(7, 11), 5, dtype=DTYPE),
    *(
        call(_indices(*shape), 5, dtype=DTYPE)
        for shape in [(), (0,), (3, 0), (2, 1, 2, 1, 2, 1, 2)]
    ),
    *(call(_indices(3, 7), 5, on=data(), off=data(1), axis=axis) for axis in (0, 1, -1)),
    call(_indices(13, depth=1031, dtype="int32"), 1031, on=1, off=0, dtype=DTYPE),
    call(_indices(37, depth=1), 1, dtype=DTYPE),
    call(_indices(20_011, depth=10, dtype="uint8"), 10).only("float32"),
    # Any index at all: those that only match once they are cut to 32 bits must not.
    call(data(67), 7, on=2.5, off=-1.0).only(*INTEGERS),
    call(data(67, values=among(1, 2**32 + 1, -(2**32) + 2)), 3).only("int64"),
    call(_indices(7, 11), 5, on=data(), off=None, out=data(7, 11, 5)),
    call(_indices(7, 11), 5, off=None, axis=0, out=data(5, 7, 11)),
    call(_indices(3), 0).fails(opsx.ArgumentError),
    call(_indices(3), 5, axis=2).fails(opsx.AxisError),
    call(_indices(3), 5, off=None).fails(opsx.ArgumentError),
    call(data(3, dtype="float32"), 5).fails(opsx.DTypeError),
]

_DROPOUT = [
    *unary(0.3, seed=7),
    *(call(data(7, 37), p, seed=2**63 + 5, return_mask=True) for p in (0.0, 0.5, 1.0)),
    call(data(1031), 0.9, seed=-1, return_mask=True, mask_dtype=DTYPE),
    call(data(4), 1.5, seed=1).fails(opsx.ArgumentError),
    call(data(4), 0.5, seed=0.5).fails(opsx.DTypeError),
]

_DROPOUT_BACKWARD = [
    *(call(data(*shape), data(*shape, dtype="bool"), 0.3) for shape in SHAPES),
    *(call(data(7, 37), data(7, 37, values=among(0, 1)), p) for p in (0.0, 0.5, 1.0)),
    call(data(4), data(3, dtype="bool"), 0.5).fails(opsx.ArgumentError),
]

_QUANTIZE = [
    *unary(0.02, 3, "int8"),
    *(call(data(1031), 0.003, 100, dtype) for dtype in _QUANTIZED),
    *(call(data(1031), 1e-9, 100, dtype).only("float32") for dtype in ("int32", "uint32")),
    *(call(data(1031, values=_HALVES), 1.0, 0, "int8", rounding=way) for way in ("even", "away")),
    # Near a tie, only a correctly rounded quotient gives the right step.
    call(
        data(4099, values=among(*np.arange(-255, 255) * 0.05)), 0.1, 128, "uint8", rounding="away"
    ),
    *(
        call(
            data(5, 5, 5),
            data(5, dtype="float32", values=_SCALES),
            data(5, dtype="uint8", values=between(0, 255)),
            "uint8",
            axis=axis,
        )
        for axis in (0, 1, -1)
    ),
    call(data(4), 0.0, 0, "int8").fails(opsx.ArgumentError),
    call(data(4), 1.0, 200, "int8").fails(opsx.ArgumentError),
    call(data(4), 1.0, 0, "int64").fails(opsx.DTypeError),
]

_DEQUANTIZE = [
    *unary(0.02, 3),
    *(
        call(data(5, 5, 5), data(5, dtype=dtype, values=_SCALES), data(5), axis=axis)
        for axis, dtype in enumerate(FLOATS)
    ),
    call(data(4, 3), data(3, dtype="float32", values=_SCALES), 0).fails(opsx.ArgumentError),
]

TABLES = [
    Table(opsx.prelu, _PRELU, FLOATS, ARITHMETIC, special=extremes),
    Table(opsx.one_hot, _ONE_HOT, DTYPES, IDENTICAL),
    Table(opsx.dropout, _DROPOUT, FLOATS, ARITHMETIC),
    Table(opsx.dropout_backward, _DROPOUT_BACKWARD, FLOATS, ARITHMETIC),
    Table(opsx.quantize, _QUANTIZE, FLOATS, EXACT, special=extremes),
    Table(opsx.dequantize, _DEQUANTIZE, _QUANTIZED, ARITHMETIC),
]
