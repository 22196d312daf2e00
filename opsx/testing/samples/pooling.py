"""Pooling, transposed convolution and the adding up of patches."""

import math
from typing import Any

import numpy as np

import opsx
from opsx.testing import (
    COMPOSITE,
    DOT,
    FLOATS,
    INTEGERS,
    SUM,
    Sample,
    Table,
    among,
    between,
    call,
    data,
    extremes,
    summed,
)

_WINDOWS: dict[int, list[tuple[tuple[int, ...], Any, dict[str, Any]]]] = {
    1: [
        ((2, 3, 37), 3, {"stride": 2, "padding": 1}),
        ((1, 1, 5), 2, {"ceil_mode": True}),
        ((1, 2, 131), 4, {"stride": 1, "dilation": 3, "padding": [(2, 1)]}),
        ((1, 2, 301), 67, {"stride": 19, "padding": 30, "ceil_mode": True}),
        ((1, 2, 70_003), 70_001, {"stride": 1}),
    ],
    2: [
        ((2, 3, 13, 17), 3, {"stride": 2, "padding": 1}),
        ((1, 16, 8, 64), 2, {}),
        ((1, 5, 11, 46), 3, {"stride": 2, "ceil_mode": True}),
        ((1, 2, 5, 5), 2, {"padding": 1, "ceil_mode": True}),
        ((1, 2, 2, 2), 3, {"stride": 2, "ceil_mode": True}),
        ((1, 3, 9, 37), (2, 3), {"stride": (1, 2), "dilation": (3, 2), "padding": 1}),
        ((1, 3, 7, 10), 3, {"stride": 2, "padding": "same"}),
        ((1, 3, 7, 10), 2, {"stride": 1, "padding": "same_lower"}),
        ((1, 2, 19, 20), 13, {"stride": 1, "padding": 6}),
        ((2, 5, 7, 7), 7, {}),
        ((1, 2, 41, 9), (37, 2), {"stride": 3, "padding": (5, 1), "ceil_mode": True}),
        ((1, 3, 5, 7), 1, {"stride": 2}),
        ((0, 3, 5, 7), 2, {}),
    ],
    3: [
        ((2, 2, 5, 7, 11), 2, {}),
        ((1, 2, 7, 5, 9), 3, {"stride": 2, "padding": 1, "ceil_mode": True}),
        ((1, 1, 9, 8, 7), (4, 3, 3), {"stride": 1, "dilation": (2, 1, 2)}),
    ],
}


def _pools(rank: int, *args: Any, **extra: Any) -> list[Sample]:
    samples = [call(data(*x), *args, size, **kw, **extra) for x, size, kw in _WINDOWS[rank]]
    image = data(1, 2, *(4,) * rank)
    bad = [call(image, *args, 5), call(image, *args, 2, 0), call(data(4, 4), *args, 2)]
    return samples + [sample.fails(opsx.ArgumentError) for sample in bad]


def _maxima(rank: int) -> list[Sample]:
    ties = data(2, 2, *(7,) * rank, values=among(0, 1))
    indexed = [sample for sample in _pools(rank, return_indices=True) if not sample.raises]
    return [*_pools(rank), *indexed[::2], call(ties, 3, 2, 1, return_indices=True)]


def _taps(x: Any, size: Any, *_: Any, **__: Any) -> int:
    return math.prod(np.broadcast_to(size, x.ndim - 2))


_MEAN = summed(lambda n: 4 + 2 * np.log2(n), _taps)

_TRANSPOSED: dict[int, list[Sample]] = {
    1: [
        call(data(2, 3, 17), data(3, 5, 4), data(5), stride=2, padding=1),
        call(data(1, 4, 7), data(4, 1, 16), stride=8, padding=4, groups=4),
        call(data(1, 2, 9), data(2, 3, 3), stride=4, dilation=6, output_padding=3),
        call(data(1, 2, 9), data(2, 3, 3), padding=3),
    ],
    2: [
        call(data(2, 3, 5, 7), data(3, 4, 3, 3), data(4), stride=2, padding=1, output_padding=1),
        call(data(1, 24, 6, 9), data(24, 5, 2, 2), data(5), stride=2),
        call(data(1, 4, 5, 7), data(4, 3, 3, 2), data(6), padding=(1, 0), groups=2, dilation=2),
        call(data(1, 4, 5, 3), data(4, 3, 3, 5), stride=(3, 2), dilation=(2, 3), groups=2),
        call(data(1, 2, 4, 5), data(2, 3, 3, 3), stride=2, padding="same"),
        call(data(1, 2, 4, 5), data(2, 3, 3, 3), stride=2, padding=((0, 2), (1, 0))),
        call(data(1, 2, 4, 5), data(2, 3, 1, 2), stride=3),
        call(data(1, 4, 4, 5), data(4, 3, 4, 6), stride=(2, 3), padding=(1, 4), groups=2),
        call(data(1, 2, 4, 5), data(2, 3, 4, 2), stride=2, padding=(5, 0), output_padding=1),
        call(data(0, 2, 4, 5), data(2, 3, 3, 3), stride=2),
        call(data(1, 2, 4, 5), data(3, 2, 3, 3)).fails(opsx.ArgumentError),
        call(data(1, 2, 1, 1), data(2, 2, 3, 3), padding=2).fails(opsx.ArgumentError),
    ],
    3: [
        call(data(1, 2, 3, 4, 5), data(2, 3, 3, 2, 3), data(3), stride=2, padding=(1, 0, 1)),
        call(data(2, 2, 3, 2, 5), data(2, 3, 2, 2, 2), stride=2),
        call(data(1, 2, 3, 4, 5), data(2, 3, 2, 2, 3)),
    ],
}

_PATCHES = [
    call(data(2, 18, 20), (5, 7), (2, 3)),
    call(data(1, 18, 20), (7, 9), 3, stride=2, padding=1),
    call(data(1, 8, 12), (6, 8), 2, stride=2),
    call(data(1, 4, 6), (7, 6), 2, stride=2, dilation=(2, 3)),
    call(data(1, 10, 4), (11,), 5, stride=2),
    call(data(1, 8, 24), (3, 4, 5), 2),
    call(data(1, 7, 20), (5, 7), (2, 3)).fails(opsx.ArgumentError),
]

_UNPOOLED = [
    call(data(2, 3, 4, 5), data(2, 3, 4, 5, dtype="int64", values=between(0, 79)), (8, 10)),
    call(data(1, 2, 3), data(1, 2, 3, dtype="int32", values=between(0, 6)), (7,)),
    call(data(1, 1, 2), data(1, 1, 2, dtype="int64", values=among(4)), (4,)).fails(IndexError),
]

_NUMBERS = (*FLOATS, *INTEGERS)


def _family(rank: int) -> list[Table]:
    def named(name: str) -> Any:
        return getattr(opsx, f"{name}{rank}d")

    averages = [*_pools(rank), *_pools(rank, count_include_pad=False)]
    norms = [*_pools(rank, 2), call(data(1, 2, *(5,) * rank), 1.5, 2)]
    return [
        Table(named("max_pool"), _maxima(rank), _NUMBERS, special=extremes),
        Table(named("avg_pool"), averages, FLOATS, _MEAN),
        Table(named("lp_pool"), norms, FLOATS, COMPOSITE),
        Table(named("conv_transpose"), _TRANSPOSED[rank], (*FLOATS, "int32"), DOT, special=None),
    ]


TABLES = [
    *(table for rank in (1, 2, 3) for table in _family(rank)),
    Table(opsx.col2im, _PATCHES, _NUMBERS, SUM),
    Table(opsx.max_unpool, _UNPOOLED, _NUMBERS),
]
