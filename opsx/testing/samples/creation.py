"""Tensors made from numbers alone, and triangles."""

import opsx
from opsx.testing import (
    DTYPE,
    DTYPES,
    FLOATS,
    IDENTICAL,
    NUMBERS,
    SHAPES,
    Table,
    call,
    data,
    of_largest,
)

_FULL = [
    *(call(shape, 1, DTYPE) for shape in SHAPES[:5]),
    call((3, 5), data()),
    call((2, 3, 5), data(3, 1)),
    call(7, -2.5).only("float32"),
    call(7, 2**64 - 1, DTYPE).only("uint64"),
    call(7, 300, DTYPE).only("int8").fails(opsx.DTypeError),
    call((3, -1), 0).fails(opsx.ArgumentError),
]

_ARANGE = [
    call(101, dtype=DTYPE),
    call(3, 120, 7, DTYPE),
    call(100, 2, -3, DTYPE),
    call(5, 2, dtype=DTYPE),
    call(66_067).only("int64"),
    call(-(2**40), 2**40, 2**37 + 1).only("int64"),
    call(2**64 - 9, 2**64, 2, DTYPE).only("uint64"),
    call(-1.5, 2.0, 0.1, DTYPE).only(*FLOATS),
    call(0, 5, 0).fails(opsx.ArgumentError),
    call(0, 300, dtype=DTYPE).only("uint8").fails(opsx.DTypeError),
]

_EYE = [
    call(13, dtype=DTYPE),
    *(call(5, 9, k, DTYPE) for k in (2, -1, 2**40)),
    call(0, 3, dtype=DTYPE),
    call(-1).fails(opsx.ArgumentError),
]

_TRIANGLES = [
    call(data(13, 13)),
    call(data(2, 3, 5, 16), 2),
    call(data(9, 4), -3),
    call(data(3, 1), -(2**40)),
    call(data(2, 0, 5), 1),
    call(data(5)).fails(opsx.ArgumentError),
]

TABLES = [
    Table(opsx.full, _FULL, DTYPES, IDENTICAL),
    Table(opsx.arange, _ARANGE, NUMBERS, of_largest(4e-7)),
    Table(opsx.eye, _EYE, DTYPES, IDENTICAL),
    Table(opsx.tril, _TRIANGLES, DTYPES, IDENTICAL),
    Table(opsx.triu, _TRIANGLES, DTYPES, IDENTICAL),
]
