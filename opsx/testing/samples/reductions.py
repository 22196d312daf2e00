"""Reductions along any set of axes."""

from typing import Any

import numpy as np

import opsx
from opsx.core.dtypes import DType
from opsx.core.spec import Shape
from opsx.testing import (
    DTYPE,
    DTYPES,
    FLOATS,
    INTEGERS,
    PRODUCT,
    SUM,
    Table,
    among,
    between,
    call,
    data,
    extremes,
    reducing,
)


def factors(rng: np.random.Generator, shape: Shape, dtype: DType) -> Any:
    """Values whose long products neither overflow nor vanish: odd integers, floats near 1."""
    if dtype.kind == "f":
        return rng.choice([-1, 1], shape) * np.exp(rng.normal(0, 0.004, shape))
    return rng.random(shape) < 0.98 if dtype.kind == "b" else rng.integers(-50, 50, shape) | 1


_BAD_AXES = [
    call(data(3, 4), 2).fails(opsx.AxisError),
    call(data(3, 4), (0, -2)).fails(opsx.ArgumentError),
]

_TOTALS = [
    *reducing(),
    call(data(7, 37), 1, dtype=DTYPE).only(*INTEGERS),
    call(data(3, 1031), 1, dtype="float32").only("float16"),
    *_BAD_AXES,
]

_SUMS = [
    *_TOTALS,
    call(data(7, 37), 0, dtype="float32").only("bool", *INTEGERS),
    # Terms of one sign, on which a running sum or a narrow one drifts.
    call(data(3, 4099, values=between(1, 9)), 1),
    call(data(100_003, 2, values=among(0.1)), 0).only(*FLOATS),
]

_SELECTIONS = [
    *reducing(empty=False),
    call(data(7, 1031, values=among(0, 1, 2)), 1),
    call(data(1031, 7, values=among(0, 1, 2)), 0),
    call(data(2, 0), 1).fails(opsx.ArgumentError),
    *_BAD_AXES,
]

TABLES = [
    Table(opsx.sum, _SUMS, DTYPES, SUM),
    Table(opsx.mean, _SUMS, DTYPES, SUM),
    Table(opsx.prod, _TOTALS, DTYPES, PRODUCT, values=factors),
    *(
        Table(op, _SELECTIONS, DTYPES, special=extremes)
        for op in (opsx.max, opsx.min, opsx.argmax, opsx.argmin)
    ),
]
