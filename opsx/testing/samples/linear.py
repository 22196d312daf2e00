"""Matrix products and convolutions."""

from typing import Any

import opsx
from opsx.testing import FLOATS, NUMBERS, Sample, Table, between, call, data
from opsx.testing.tolerances import DOT, RANDOM_DOT

_BAD = opsx.ArgumentError
_WIDE = "float32", "int32"


def _product(a: tuple[int, ...], b: tuple[int, ...]) -> Sample:
    return call(data(*a), data(*b))


_MATMUL = [
    _product((19, 37), (37, 71)),
    _product((37,), (37, 5)),
    _product((2, 7, 37), (37,)),
    *(
        _product(*shapes).only("float32", "float16", "int8")
        for shapes in [((64, 32), (32, 64)), ((2, 1, 5, 7), (3, 7, 9)), ((131,), (131,))]
    ),
    *(
        _product(*shapes).only("float32")
        for shapes in [
            ((131, 67), (67, 257)),
            ((1, 260), (260, 1031)),
            ((13, 1), (1, 17)),
            ((5,), (2, 3, 5, 4)),
            ((3, 16, 8), (3, 8, 16)),
            ((2, 1, 2, 1, 2, 1, 3, 4), (2, 1, 2, 1, 2, 4, 3)),
            ((3, 0), (0, 5)),
            ((0, 3), (3, 5)),
            ((0, 2, 3), (1, 3, 5)),
        ]
    ),
    _product((3, 70_001), (70_001, 2)).only(*_WIDE),
    call(data(9, 4099, values=between(0, 1)), data(4099, 5, values=between(0, 1)))
    .only("float32")
    .within(DOT),
    _product((3, 4), (5, 2)).fails(_BAD),
    _product((2, 3, 4), (3, 4, 2)).fails(_BAD),
    _product((), (3,)).fails(_BAD),
    call(data(2, 2, dtype="bool"), data(2, 2, dtype="bool")).fails(opsx.DTypeError),
]

_LINEAR = [
    call(data(2, 19, 37), data(23, 37), data(23)),
    call(data(64), data(10, 64), data(10)),
    call(data(3, 131), data(67, 131)).only("float32"),
    call(data(32, 64), data(1, 64), data(1)).only("float32"),
    call(data(3, 0), data(4, 0), data(4)).only("float32"),
    call(data(3, 4), data(4, 5)).fails(_BAD),
    call(data(3, 4), data(5, 4), data(4)).fails(_BAD),
]


def _layer(x: tuple[int, ...], outputs: int, *taps: int, groups: int = 1, **kwargs: Any) -> Sample:
    weight = data(outputs, x[1] // groups, *taps)
    return call(data(*x), weight, data(outputs), groups=groups, **kwargs)


_BAD_WINDOWS: list[dict[str, Any]] = [
    {"dilation": 3},
    {"stride": 0},
    {"stride": (1, 1, 1)},
    {"padding": -1},
    {"padding": (1, 1, 1, 1)},
    {"padding": "full"},
]

_CONV2D = [
    _layer((2, 5, 9, 11), 7, 3, 3, padding=1),
    _layer((2, 6, 9, 11), 6, 3, 3, padding=1, groups=6),
    *(
        sample.only("float32")
        for sample in [
            _layer((1, 16, 8, 8), 32, 3, 3, padding=1),
            _layer((2, 16, 6, 6), 24, 1, 1),
            _layer((1, 13, 7, 5), 67, 1, 1, stride=2),
            _layer((1, 3, 23, 19), 16, 7, 7, stride=2, padding=3),
            _layer((2, 1, 12, 13), 9, 5, 3, dilation=(1, 2), padding="valid"),
            _layer((1, 24, 7, 9), 12, 2, 3, groups=3, stride=(2, 3), padding="same"),
            _layer((1, 4, 7, 8), 8, 2, 2, groups=4, stride=2, padding="same_lower"),
            _layer((1, 9, 5, 5), 1, 3, 3, padding=[(0, 4), (2, 0)], dilation=2),
            _layer((1, 2, 9, 9), 2, 9, 7, groups=2, padding=(1, 0)),
            _layer((3, 8, 4, 4), 5, 4, 4),
            call(data(1, 2, 1, 1), data(3, 2, 3, 3), padding=1),
            _layer((0, 3, 5, 5), 4, 3, 3),
            _layer((1, 0, 5, 5), 4, 3, 3),
        ]
    ),
    call(data(3, 5, 5), data(4, 3, 3, 3)).fails(_BAD),
    call(data(1, 3, 5, 5), data(4, 2, 3, 3)).fails(_BAD),
    call(data(1, 4, 5, 5), data(3, 2, 3, 3), groups=2).fails(_BAD),
    call(data(1, 3, 5, 5), data(4, 3, 3, 3), data(3)).fails(_BAD),
    *(_layer((1, 3, 5, 5), 4, 3, 3, **bad).fails(_BAD) for bad in _BAD_WINDOWS),
]

_CONV1D = [
    _layer((2, 5, 37), 7, 3, padding=[(2, 0)], dilation=2),
    _layer((1, 8, 67), 8, 5, groups=8, stride=2, padding="same").only("float32"),
    _layer((1, 2, 35_003), 2, 35_001).only("float32"),
    call(data(1, 3, 5, 5), data(4, 3, 3, 3)).fails(_BAD),
]

_CONV3D = [
    _layer((2, 4, 5, 6, 7), 6, 3, 2, 3, groups=2, stride=(1, 2, 1), padding=(1, 0, 1)),
    _layer((1, 3, 4, 5, 6), 3, 2, 2, 2, groups=3, padding="same").only("float32"),
]

_USUAL = (*FLOATS, "int8", "int64")

TABLES = [
    Table(opsx.matmul, _MATMUL, NUMBERS, RANDOM_DOT),
    Table(opsx.linear, _LINEAR, ("float32", "float16", "int32"), RANDOM_DOT),
    Table(opsx.conv2d, _CONV2D, _USUAL, RANDOM_DOT),
    Table(opsx.conv1d, _CONV1D, ("float32", "float16"), RANDOM_DOT),
    Table(opsx.conv3d, _CONV3D, ("float32",), RANDOM_DOT),
]
