"""3x3 convolutions with constant weights, by Winograd's minimal filtering (Lavin and Gray).

Overlapping tiles of the input are transformed, multiplied by transformed weights in a batch of
matrix products, and transformed back. That takes up to four times fewer multiplications, but has
a larger error than a plain sum, so only models use it.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from opsx.core.device import Capabilities
from opsx.core.dtypes import FLOAT32
from opsx.core.op import Array, op, primitive
from opsx.core.sizes import ceil_div
from opsx.core.spec import Shape, Signature
from opsx.kernels.control import guarded, masked
from opsx.kernels.expr import Expr, multiply_add
from opsx.kernels.index import Coordinates
from opsx.kernels.job import Job
from opsx.kernels.lowering import Lowering
from opsx.kernels.rules import Schedule
from opsx.kernels.schedules.map import sweep
from opsx.ops.linear import _matmul
from opsx.ops.views import reshape, transpose
from opsx.ops.windows import as_windows

Matrix = Sequence[Sequence[float]]


class _Transforms(NamedTuple):
    inputs: Matrix
    weights: Matrix
    outputs: Matrix


_TRANSFORMS = {
    4: _Transforms(
        [[4, 0, -5, 0, 1, 0], [0, -4, -4, 1, 1, 0], [0, 4, -4, -1, 1, 0],
         [0, -2, -1, 2, 1, 0], [0, 2, -1, -2, 1, 0], [0, 4, 0, -5, 0, 1]],
        [[1 / 4, 0, 0], [-1 / 6, -1 / 6, -1 / 6], [-1 / 6, 1 / 6, -1 / 6],
         [1 / 24, 1 / 12, 1 / 6], [1 / 24, -1 / 12, 1 / 6], [0, 0, 1]],
        [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]],
    ),
    2: _Transforms(
        [[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]],
        [[1, 0, 0], [1 / 2, 1 / 2, 1 / 2], [1 / 2, -1 / 2, 1 / 2], [0, 0, 1]],
        [[1, 1, 1, 0], [0, 1, -1, -1]],
    ),
}  # fmt: skip
"""By the side of a tile of results, from the one that saves most."""

_LEAST_PRODUCTS = {"cpu": 4_000_000, "gpu": 80_000_000}
"""The pixels times channels times outputs that make up for two more kernels."""


def _combine(factors: Sequence[float], values: Sequence[Expr]) -> Expr:
    terms = sorted((t for t in zip(factors, values, strict=True) if t[0]), key=lambda t: t[0] != 1)
    total = terms[0][1]
    for factor, value in terms[1:]:
        total = multiply_add(value, float(factor), total)
    return total


def _transform(matrix: Matrix, tile: Sequence[Sequence[Expr]]) -> list[list[Expr]]:
    """Return `matrix @ tile @ matrix.T`. Each row of the matrix holds a 1."""
    columns = [[_combine(factors, row) for row in tile] for factors in matrix]
    return [[_combine(factors, column) for column in columns] for factors in matrix]


@dataclass(frozen=True)
class _IntoTiles(Schedule):
    side: int
    before: Shape

    def emit(self, job: Job) -> None:
        (x,), span = job.inputs, self.side + 2

        def compute(at: Coordinates) -> None:
            image, down, across, channel = at

            def element(i: int, j: int) -> Expr:
                row = down * self.side + i - self.before[0]
                column = across * self.side + j - self.before[1]
                inside = row.under(x.shape[1]) & column.under(x.shape[2])
                return guarded(inside, lambda: x[image, row, column, channel], 0)

            tile = [[element(i, j) for j in range(span)] for i in range(span)]
            for i, values in enumerate(_transform(_TRANSFORMS[self.side].inputs, tile)):
                for j, value in enumerate(values):
                    job.store((i * span + j, *at), value)

        sweep(job, job.output.shape[1:], (0, 1, 2, 3), compute, "into_tiles", 2 * span**2)


@dataclass(frozen=True)
class _FromTiles(Schedule):
    side: int

    def emit(self, job: Job) -> None:
        (x,), span, (_, height, width, _) = job.inputs, self.side + 2, job.output.shape

        def compute(at: Coordinates) -> None:
            image, down, across, channel = at
            tile = [[x[i * span + j, *at] for j in range(span)] for i in range(span)]
            for i, values in enumerate(_transform(_TRANSFORMS[self.side].outputs, tile)):
                for j, value in enumerate(values):
                    row, column = down * self.side + i, across * self.side + j
                    with masked(row.under(height) & column.under(width)):
                        job.store((image, row, column, channel), value)

        sweep(job, x.shape[1:], (0, 1, 2, 3), compute, "from_tiles", 2 * span**2)


@op
def _into_tiles(x: Array, shape: Shape, side: int, before: Shape) -> Array:
    """Transform (images, height, width, channels) to (places, images, down, across, channels)."""
    return primitive([x], shape, x.dtype, side=side, before=before)


@op
def _from_tiles(x: Array, shape: Shape, side: int) -> Array:
    return primitive([x], shape, x.dtype, side=side)


LOWERINGS = [
    Lowering(_into_tiles, lambda signature, _: _IntoTiles(**signature.attributes, dense=(0,))),
    Lowering(_from_tiles, lambda signature, _: _FromTiles(**signature.attributes)),
]


@functools.cache
def _weight_transform(side: int) -> Any:
    return np.kron(*[_TRANSFORMS[side].weights] * 2).astype(FLOAT32)


def tile_side(signature: Signature, capabilities: Capabilities) -> int:
    """Return the side of the tiles with which a convolution gains, or 0 if it does not."""
    (x, *_), (result,) = signature.inputs, signature.outputs
    windows = as_windows(signature.attributes["windows"])
    if [window[:3] for window in windows] != [(3, 1, 1)] * 2 or signature.attributes["groups"] > 1:
        return 0
    (images, outputs, height, width), channels = result.shape, x.shape[1]
    if (
        {spec.dtype for spec in (*signature.inputs, result)} != {FLOAT32}
        or any(count % 8 != 0 or count < 24 for count in (channels, outputs))
        or result.size * channels < _LEAST_PRODUCTS[capabilities.schedule]
    ):
        return 0
    widest = max(channels, outputs)
    for side in _TRANSFORMS:
        tiles = images * ceil_div(height, side) * ceil_div(width, side)
        largest = 4 * (side + 2) ** 2 * widest * (tiles + widest)
        # With few tiles, reading the larger weights takes longer than the products that it saves.
        if tiles >= max(widest // 8, 36):
            return side if largest < min(capabilities.max_buffer_bytes, 2**32) else 0
    return 0


def convolve(x: Any, weight: Any, signature: Signature, side: int) -> Any:
    (images, outputs, height, width), channels = signature.outputs[0].shape, x.shape[1]
    before = tuple(window.before for window in as_windows(signature.attributes["windows"]))
    places, grid = (side + 2) ** 2, (images, ceil_div(height, side), ceil_div(width, side))
    taps = reshape(transpose(weight, (2, 3, 1, 0)), (9, channels * outputs))
    weights = reshape(_matmul(_weight_transform(side), taps, FLOAT32), (places, channels, outputs))
    tiles = _into_tiles(transpose(x, (0, 2, 3, 1)), (places, *grid, channels), side, before)
    products = _matmul(reshape(tiles, (places, -1, channels)), weights, FLOAT32)
    y = _from_tiles(
        reshape(products, (places, *grid, outputs)), (images, height, width, outputs), side
    )
    return transpose(y, (0, 3, 1, 2))
