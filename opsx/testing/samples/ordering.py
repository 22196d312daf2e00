"""Running totals, sorting, and the operators whose result's size depends on the data."""

from typing import Any

import numpy as np

import opsx
from opsx import ArgumentError, AxisError
from opsx.core.dtypes import DType
from opsx.core.spec import Shape
from opsx.testing import (
    DOT,
    DTYPE,
    DTYPES,
    FLOATS,
    IDENTICAL,
    INTEGERS,
    Table,
    among,
    between,
    call,
    data,
    extremes,
    summed,
)
from opsx.testing.samples.reductions import factors

_SCANS = [
    call(data(7, 37), 1),
    call(data(37, 19), 0, exclusive=True),
    call(data(3, 1031), -1, reverse=True),
    call(data(3, 67, 16), 1, exclusive=True, reverse=True),
    call(data(5, 7)),
    call(data()),
    call(data(5, 1), 1, exclusive=True),
    call(data(2, 0), 1),
    call(data(7, 37), 1, dtype=DTYPE).only(*INTEGERS),
    call(data(2, 70_001), 1, exclusive=True, reverse=True).only("float32", "int32"),
    call(data(70_001, 2), 0).only("float32", "int32"),
    call(data(3, 4), 2).fails(AxisError),
]

_FEW = among(0, 1, 2, 5)

_SORTS = [
    call(data(7, 37)),
    call(data(37, 5), 0, descending=True),
    call(data(3, 1031, values=_FEW), descending=True),
    call(data(3, 131, 2), 1),
    call(data(5, 7), None),
    call(data(300, 3)),
    call(data(5, 1)),
    call(data(2, 0)),
    call(data(2, 4096, values=_FEW)),
    call(data(70_001)).only("float32", "int64"),
    call(data(3, 4), 2).fails(AxisError),
]

_TOP_K = [
    call(data(7, 37), 5),
    call(data(131, 3), 70, 0, largest=False),
    call(data(3, 1031, values=_FEW), 9),
    call(data(2, 5003), 1),
    call(data(2, 5003), 300, largest=False),
    call(data(5, 3), 3),
    call(data(5, 3), 0),
    call(data(70_001), 20).only("float32", "int64"),
    call(data(5, 3), 4).fails(ArgumentError),
]

_NONZERO = [
    call(data(7, 37, values=_FEW)),
    call(data(3, 5, 7)),
    call(data(5, values=among(0))),
    call(data(2, 0)),
    call(data(70_001, values=_FEW)).only("bool", "float32"),
]

_COMPRESS = [
    call(data(13, dtype="bool"), data(13, 5), 0),
    call(data(9, dtype="int32", values=_FEW), data(3, 13), -1),
    call(data(15, dtype="bool"), data(3, 5)),
    call(data(4, dtype="bool", values=among(0)), data(4, 2), 0),
    call(data(5, dtype="bool", values=among(1)), data(4)).fails(IndexError),
    call(data(2, 2, dtype="bool"), data(4)).fails(ArgumentError),
]

_UNIQUE = [
    call(data(131, values=between(0, 40))),
    call(data(7, 9), True, True, True),
    call(data(37, 3, values=among(0, 1)), True, True, True, 0),
    call(data(2, 19, 2, values=among(0, 1)), True, True, True, -2, sorted=False),
    call(data(37, values=_FEW), return_counts=True, sorted=False),
    call(data(0), True, True, True),
    call(data(), return_inverse=True),
]


def _boxes(rng: np.random.Generator, shape: Shape, dtype: DType) -> Any:
    """Whole coordinates, so that no rounding decides whether two boxes overlap."""
    corners = rng.integers(0, 24, (*shape[:-1], 2))
    return np.concatenate([corners, corners + rng.integers(-9, 10, corners.shape)], -1)


def _detections(images: int, classes: int, count: int, *args: Any, **kwargs: Any) -> Any:
    return call(
        data(images, count, 4, values=_boxes), data(images, classes, count), *args, **kwargs
    )


_NON_MAX_SUPPRESSION = [
    _detections(2, 3, 37, 10, 0.31, -0.5),
    _detections(1, 2, 1031, 2**62, 0.31),
    _detections(1, 2, 1031, 150, 0.31),
    call(data(1, 67, 4, values=among(2, 3, 4, 6)), data(1, 1, 67), 20, 0.31, center_boxes=True),
    call(data(1, 67, 4, values=_boxes), data(1, 2, 67, values=_FEW), 67, 0.0, 1),
    _detections(1, 1, 5, 0, 0.5),
    _detections(1, 2, 0, 3, 0.5),
    _detections(1, 1, 5, 3, 1.5).fails(ArgumentError),
    call(data(1, 5, 4), data(1, 5), 3).fails(ArgumentError),
]


def _length(x: Any, axis: int | None = None, **_: Any) -> Any:
    return x.size if axis is None else x.shape[axis]


TABLES = [
    Table(opsx.cumsum, _SCANS, DTYPES, DOT),
    Table(opsx.cumprod, _SCANS, DTYPES, summed(lambda n: n, _length), values=factors),
    Table(opsx.sort, _SORTS, DTYPES, IDENTICAL, special=extremes),
    Table(opsx.argsort, _SORTS, DTYPES, special=extremes),
    Table(opsx.top_k, _TOP_K, DTYPES, IDENTICAL, special=extremes),
    Table(opsx.nonzero, [*_NONZERO, call(data()).fails(ArgumentError)], DTYPES),
    Table(opsx.argwhere, [*_NONZERO, call(data())], DTYPES),
    Table(opsx.compress, _COMPRESS, DTYPES, IDENTICAL),
    Table(opsx.unique, _UNIQUE, DTYPES, special=extremes),
    Table(opsx.non_max_suppression, _NON_MAX_SUPPRESSION, FLOATS),
]
