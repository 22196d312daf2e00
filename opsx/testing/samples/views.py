"""Operators that only change where elements are."""

import numpy as np

import opsx
from opsx.testing import BROADCASTS, DTYPES, IDENTICAL, Table, call, data, unary

_RESHAPE = [
    call(data(6, 35), (5, -1, 7)),
    *unary(-1, shapes=[(), (2, 1, 3, 1, 2, 3, 1, 2), (257, 257)]),
    call(data(1), ()),
    call(data(3, 0, 5), (0, 7)),
    call(data(3, 4), (5, -1)).fails(opsx.ArgumentError),
]

_TRANSPOSE = [
    *unary(),
    call(data(67, 131)),
    call(data(2, 20_011)),
    *(call(data(2, 3, 5, 8), axes) for axes in [(0, 2, 3, 1), (0, 3, 1, 2), (1, 0, 2, -1)]),
    call(data(2, 3, 2, 3, 2, 3, 2, 3), (3, 1, 7, 0, 2, 6, 4, 5)),
    call(data(3, 4), (0,)).fails(opsx.ArgumentError),
]

_BROADCAST_TO = [
    call(data(7, 1), (3, 7, 37)),
    *(call(data(*x), np.broadcast_shapes(x, y)) for y, x in BROADCASTS),
    call(data(3, 4), (4,)).fails(opsx.ArgumentError),
]

TABLES = [
    Table(opsx.reshape, _RESHAPE, DTYPES, IDENTICAL),
    Table(opsx.transpose, _TRANSPOSE, DTYPES, IDENTICAL),
    Table(opsx.broadcast_to, _BROADCAST_TO, DTYPES, IDENTICAL),
]
