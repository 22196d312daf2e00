"""Joining, padding, repeating, rearranging and slicing tensors."""

import numpy as np

import opsx
from opsx import ArgumentError, AxisError
from opsx.testing import DTYPES, IDENTICAL, Table, call, data

_CONCAT = [
    call([data(3, 7, 5), data(3, 2, 5)], 1),
    call([data(5, 3), data(5, 1), data(5, 0), data(5, 13)], -1),
    call([data(2, 16), data(2, 32), data(2, 48)], 1),
    call([data(size % 4 + 1, 3) for size in range(41)]),
    call([data(2, 3), data(), data(5)], None),
    call([data(7)]),
    call([data(0, 3), data(0, 2)], 1),
    call([data(66_067), data(3)]),
    call([data(3, 2), data(3, 4, dtype="int8")], 1).only("int32", "int64"),
    call([data(3, 2), data(4, 3)]).fails(ArgumentError),
    call([data(), data()]).fails(AxisError),
]

_STACK = [
    call([data(3, 7)] * 3),
    call([data(5, 3)] * 6, -1),
    call([data()] * 2),
    call([data(3), data(4)]).fails(ArgumentError),
]

_PAD = [
    call(data(2, 3, 7, 9), ((0, 0), (0, 0), (1, 1), (2, 0))),
    call(data(5, 16), ((2, 1), (0, 0)), constant_values=data()),
    call(data(1031), (3, 70), constant_values=1),
    call(data(5, 7), ((-1, 2), (3, -2))),
    call(data(0, 3), 1),
    call(data(), 1),
    *(
        sample
        for mode in ("edge", "reflect", "symmetric", "wrap")
        for sample in (
            call(data(2, 5, 37), ((0, 0), (2, 1), (3, 4)), mode),
            call(data(3, 1, 6), ((11, 8), (2, 2), (-2, 9)), mode),
        )
    ),
    call(data(3), (-2, -2)).fails(ArgumentError),
    call(data(0), 1, "edge").fails(ArgumentError),
    call(data(3), 1, "mirror").fails(ArgumentError),
    call(data(3, 3), ((1, 1),) * 3).fails(ArgumentError),
]

_TILE = [
    call(data(3, 7), (2, 3)),
    call(data(5), (2, 1, 2)),
    call(data(2, 3, 16), 2),
    call(data(3, 2), (0, 2)),
    call(data(2, 1, 2, 1, 2, 1, 2, 2), (1, 2, 2, 1, 1, 3, 2, 1)),
    call(data(3), -1).fails(ArgumentError),
]

_SQUEEZE = [
    call(data(1, 7, 1, 3)),
    call(data(1, 7, 1, 3), -2),
    call(data(1, 1), (0, 1)),
    call(data(3, 1), 0).fails(ArgumentError),
]

_EXPAND_DIMS = [
    call(data(7, 3), 1),
    call(data(7, 3), (-1, 0)),
    call(data(), 0),
    call(data(3), 2).fails(AxisError),
]

_SPACE_TO_DEPTH = [
    call(data(2, 3, 4, 10), 2),
    call(data(1, 2, 6, 9), 3, mode="CRD"),
    call(data(2, 4, 6, 3), 2, channels_last=True),
    call(data(1, 2, 5, 4), 2).fails(ArgumentError),
]

_DEPTH_TO_SPACE = [
    call(data(2, 12, 3, 5), 2),
    call(data(1, 18, 2, 3), 3, mode="CRD"),
    call(data(2, 3, 5, 8), 2, channels_last=True),
    call(data(1, 6, 2, 2), 2).fails(ArgumentError),
]

_SPACE_TO_BATCH = [
    call(data(2, 4, 6, 3), (2, 3)),
    call(data(1, 5, 7, 2), (2, 3), ((1, 0), (0, 2))),
    call(data(3, 7), (4,), ((2, 3),)),
    call(data(1, 5, 4), (2,)).fails(ArgumentError),
]

_BATCH_TO_SPACE = [
    call(data(12, 2, 2, 3), (2, 3)),
    call(data(6, 3, 3, 2), (2, 3), ((1, 0), (0, 2))),
    call(data(12, 3), (4,), ((2, 3),)),
    call(data(3, 2, 2), (2,)).fails(ArgumentError),
]

_STRIDED_SLICE = [
    call(data(7, 37), (1, 3), (6, -2), (2, 3)),
    call(data(3, 5, 33), (-1,), (-(2**63),), (-2,), (2,)),
    call(data(4, 64), (None, 16), (2**63 - 1, 48)),
    call(data(7), 5, 2),
    call(data(7), 2, None, 2**62),
    call(data(7), 0, 3, 0).fails(ArgumentError),
    call(data(7, 3), (0, 1), (3,)).fails(ArgumentError),
]

_GETITEM = [
    call(data(7, 37), np.s_[1:5, ::2]),
    call(data(3, 5, 7), np.s_[-1, None, ..., 4:0:-3]),
    call(data(3, 5), np.s_[2, -5]),
    call(data(), np.s_[None, ...]),
    call(data(3, 5), np.s_[9:, -9::-1]),
    call(data(3), 3).fails(IndexError),
    call(data(3), (0, 0)).fails(IndexError),
    call(data(3), 1.5).fails(TypeError),
]

_FLIP = [
    call(data(7, 37), 1),
    call(data(3, 5, 16), (0, -2)),
    call(data(2, 0, 3)),
    call(data(1031)),
    call(data()),
]

_SPLIT = [
    call(data(5, 12), 3, 1),
    call(data(13, 3), (2, 2, -3, 99)),
    call(data(22, 2), 11),
    call(data(7), 2).fails(ArgumentError),
]

_UNSTACK = [call(data(3, 7)), call(data(5, 2, 3), -2), call(data(1))]

TABLES = [
    Table(opsx.concat, _CONCAT, DTYPES, IDENTICAL),
    Table(opsx.stack, _STACK, DTYPES, IDENTICAL),
    Table(opsx.pad, _PAD, DTYPES, IDENTICAL),
    Table(opsx.tile, _TILE, DTYPES, IDENTICAL),
    Table(opsx.squeeze, _SQUEEZE, DTYPES, IDENTICAL),
    Table(opsx.expand_dims, _EXPAND_DIMS, DTYPES, IDENTICAL),
    Table(opsx.space_to_depth, _SPACE_TO_DEPTH, DTYPES, IDENTICAL),
    Table(opsx.depth_to_space, _DEPTH_TO_SPACE, DTYPES, IDENTICAL),
    Table(opsx.space_to_batch, _SPACE_TO_BATCH, DTYPES, IDENTICAL),
    Table(opsx.batch_to_space, _BATCH_TO_SPACE, DTYPES, IDENTICAL),
    Table(opsx.strided_slice, _STRIDED_SLICE, DTYPES, IDENTICAL),
    Table(opsx.getitem, _GETITEM, DTYPES, IDENTICAL),
    Table(opsx.flip, _FLIP, DTYPES, IDENTICAL),
    Table(opsx.split, _SPLIT, DTYPES, IDENTICAL),
    Table(opsx.unstack, _UNSTACK, DTYPES, IDENTICAL),
]
