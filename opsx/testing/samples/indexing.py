"""Reading and writing at indices that a tensor holds."""

import opsx
from opsx import ArgumentError
from opsx.testing import DTYPES, IDENTICAL, Input, Table, among, between, call, data


def _below(size: int, *shape: int, dtype: str = "int64") -> Input:
    """Indices into an axis of `size`, from either end."""
    return data(*shape, dtype=dtype, values=between(-size, size - 1))


def _always(index: int, *shape: int, dtype: str = "int64") -> Input:
    return data(*shape, dtype=dtype, values=among(index))


_GATHER = [
    call(data(13, 37), _below(13, 3, 5)),
    call(data(3, 7, 16), _below(7, 11, dtype="int32"), 1),
    call(data(5, 300), _below(300, 2, 9, dtype="int8"), -1),
    call(data(5, 3), _below(5)),
    call(data(2, 3, 7, 2), _below(7, 2, 5, dtype="uint64"), 2, batch_dims=1),
    call(data(4, 7), _below(7, 4), 1, batch_dims=1),
    call(data(5, 3), _below(5, 0, 2)),
    call(data(1031), _below(1031, 66_067, dtype="uint16")),
    *(call(data(5, 3), _always(index, 2)).fails(IndexError) for index in (5, -6, 2**32)),
    call(data(5, 3), _always(2**32 - 1, 2, dtype="uint32")).fails(IndexError),
    call(data(0, 3), _always(0, 2)).fails(IndexError),
    call(data(5), data(2, dtype="float32")).fails(TypeError),
]

_TAKE = [
    call(data(5, 7), _below(35, 3, 4)),
    call(data(5, 7), _below(7, 9), 1),
    call(data(5, 7), _always(35, 1)).fails(IndexError),
]

_EMBEDDING = [
    call(_below(31, 2, 9), data(31, 48)),
    call(_below(7, 5, dtype="int32"), data(7, 3)),
    call(_always(7, 5), data(7, 3)).fails(IndexError),
]

_ALONG = [
    call(data(7, 37), _below(37, 7, 11), 1),
    call(data(5, 3, 16), _below(5, 9, 3, 16, dtype="int32"), 0),
    call(data(5, 3), _below(3, 5, 0), -1),
    call(data(5, 3), _always(-4, 5, 2), 1).fails(IndexError),
    call(data(5, 3), _below(3, 5), 1).fails(ArgumentError),
    call(data(5, 3), _below(3, 6, 2), 1).fails(ArgumentError),
]

_GATHER_ND = [
    call(data(5, 7, 13), _below(5, 3, 4, 2)),
    call(data(5, 7, 6), _below(5, 3, dtype="int32")),
    call(data(3, 5, 4), _below(5, 3, 2, 1), 1),
    call(data(2, 3, 5, 6), _below(5, 2, 3, 2), 2),
    call(data(5, 7), _below(5, 0, 2)),
    # In range of the whole tensor, but not of its own axis.
    call(data(9, 3), _always(3, 4, 2)).fails(IndexError),
    call(data(5, 7), _below(5, 4, 3)).fails(ArgumentError),
]

_REDUCTIONS = ("none", "add", "mul", "max", "min")

_SCATTER_ELEMENTS = [
    *(call(data(7, 13), _below(13, 5, 29), data(5, 29), 1, reduction=r) for r in _REDUCTIONS),
    call(data(5, 3, 4), _below(5, 9, 3, 2, dtype="int32"), data(9, 3, 2)),
    call(data(5, 3), _below(5, 2, 3), 1),
    call(data(3, 7, 5), _below(7, 3, 41, 5), data(3, 41, 5), 1, reduction="add"),
    call(data(5, 3), _below(5, 0, 3), data(0, 3)),
    call(data(1031), _below(1031, 5003), data(5003), reduction="add"),
    # More updates of one place than an invocation on llvmpipe can loop over.
    call(data(3), _always(1, 70_001), data(70_001), reduction="add").only("float32", "int32"),
    call(data(3), _below(3, 70_001), data(70_001)).only("float32", "uint8"),
    call(data(5, 3), _always(5, 2, 3), data(2, 3)).fails(IndexError),
    call(data(5, 3), _below(5, 2, 3), data(3, 3)).fails(ArgumentError),
    call(data(5), _below(5, 2), data(2), reduction="mean").fails(ArgumentError),
]

_SCATTER_ND = [
    *(call(data(5, 37), _below(5, 9, 1), data(9, 37), reduction=r) for r in _REDUCTIONS),
    call(data(5, 7, 16), _below(5, 3, 4, 2, dtype="int32"), data(3, 4, 16)),
    call(data(5, 7), _below(5, 2), data()),
    call(data(5, 0), _below(5, 2, 1), data(2, 0)),
    call(data(2, 70_001), _below(2, 3, 1), data(3, 70_001), reduction="add").only("float32"),
    call(data(9, 3), _always(3, 4, 2), data(4)).fails(IndexError),
]

_REVERSE_SEQUENCE = [
    call(data(5, 7, 3), data(5, dtype="int64", values=between(0, 7))),
    call(data(9, 4), data(4, dtype="int32", values=between(0, 9)), batch_axis=1, time_axis=0),
    *(call(data(2, 3), _always(length, 2)).fails(IndexError) for length in (4, -1)),
    call(data(2, 3), _always(1, 3)).fails(ArgumentError),
]

TABLES = [
    Table(opsx.gather, _GATHER, DTYPES, IDENTICAL),
    Table(opsx.take, _TAKE, DTYPES, IDENTICAL),
    Table(opsx.embedding, _EMBEDDING, DTYPES, IDENTICAL),
    Table(
        opsx.take_along_axis,
        [*_ALONG, call(data(1, 7, 3), _below(7, 4, 5, 1), 1)],
        DTYPES,
        IDENTICAL,
    ),
    Table(
        opsx.gather_elements,
        [*_ALONG, call(data(6, 7, 3), _below(7, 4, 9, 1), 1)],
        DTYPES,
        IDENTICAL,
    ),
    Table(opsx.gather_nd, _GATHER_ND, DTYPES, IDENTICAL),
    Table(opsx.reverse_sequence, _REVERSE_SEQUENCE, DTYPES, IDENTICAL),
    Table(opsx.scatter_elements, _SCATTER_ELEMENTS, DTYPES),
    Table(opsx.scatter_nd, _SCATTER_ND, DTYPES),
]
