"""The CPU shape: each thread adds up a tile in registers, straight from memory.

With the right operand in panels that stay in the second-level cache, that runs near the cores'
peak at any depth, so the depth is not blocked and each result is stored once.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from opsx.core.device import Capabilities
from opsx.core.dtypes import DType
from opsx.core.sizes import ceil_div, varies
from opsx.kernels.control import Variable, below, loop
from opsx.kernels.expr import Expr, minimum, select
from opsx.kernels.index import Coordinates, Index, lane, unravel
from opsx.kernels.schedules.contract.product import Product, padding_value
from opsx.kernels.schedules.items import each_item
from opsx.kernels.storage import LocalArray

_CACHED_ELEMENTS = 2**15
"""A right operand up to this size is read again for each tile of rows."""
_EFFICIENCY = {4: 1.0, 3: 0.97, 2: 0.87, 1: 0.5}
"""The speed of tiles that are so many vectors wide: a narrow one loads more for each product."""


@dataclass(frozen=True)
class Tile:
    rows: int
    vectors: int
    lanes: int

    @property
    def columns(self) -> int:
        return self.vectors * self.lanes


def _lanes(capabilities: Capabilities, dtype: DType) -> int:
    return max(capabilities.vector_bytes // dtype.itemsize, 2)


def _registers(capabilities: Capabilities) -> int:
    """Return the vectors that a tile may take: three quarters of the register file."""
    return 24 if capabilities.vector_bytes >= 64 else 12


def panel_width(capabilities: Capabilities, dtype: DType, columns: int) -> int:
    """Return the columns of a tile. With 1, the lanes run along the depth instead."""
    lanes, most = _lanes(capabilities, dtype), _registers(capabilities) // 6
    if varies(columns):
        return lanes if columns <= lanes else lanes * most
    if columns <= lanes // 4:
        return 1
    return lanes * min(
        range(most, 0, -1), key=lambda n: ceil_div(columns, n * lanes) * n / _EFFICIENCY[n]
    )


def _even_rows(rows: int, most: int) -> int:
    """Return the rows of a tile that waste least, where each tile costs half a row more."""
    if varies(rows):
        return most
    return min(range(most, min(most, rows, 4) - 1, -1), key=lambda n: ceil_div(rows, n) * (n + 0.5))


def _choose(product: Product) -> tuple[Tile, bool]:
    """Return the tile, and whether its sums have lanes along the depth."""
    capabilities, form = product.job.capabilities, product.form
    lanes = _lanes(capabilities, product.dtype)
    if capabilities.lockstep > 1:
        # Every load goes thread by thread here, so the tile is square to need the fewest.
        rows, vectors = (1 if product.rows == 1 else 8), (1 if product.columns <= 4 else 2)
        return Tile(rows * 4 // product.dtype.itemsize or 1, vectors, 4), False
    if form.panel == 1 or (
        not form.panel and product.prefers_depth(product.right, product.columns)
    ):
        columns = 1 if product.columns == 1 else _registers(capabilities) // 6
        return Tile(_even_rows(product.rows, 4), columns, 1), True
    width = form.panel or panel_width(capabilities, product.dtype, product.columns)
    vectors = ceil_div(width, lanes)
    if not form.panel and product.rows == 1 and product.columns >= 64 * lanes:
        vectors *= 4
    rows = _even_rows(product.rows, min(max(_registers(capabilities) // vectors, 1), 8))
    rows = product.job.choose(
        "rows", rows, (n for n in (2, 3, 4, 6, 7, 8, 12) if n * vectors <= 28)
    )
    return Tile(rows, vectors, lanes), False


def emit(product: Product) -> None:
    job, (tile, along_depth) = product.job, _choose(product)
    down, across = ceil_div(product.rows, tile.rows), ceil_div(product.columns, tile.columns)
    with each_item(job, "contract", product.batches * down * across, 4 * product.depth) as item:
        if job.capabilities.lockstep > 1 or _is_cached(product):
            *batch, y, x = unravel(item, (*product.batch_shape, down, across))
        else:
            *batch, x, y = unravel(item, (*product.batch_shape, across, down))
        work = _Work(product, tuple(batch), y * tile.rows, x * tile.columns, tile)
        work.store(work.dots() if along_depth else work.outer_products())


def _is_cached(product: Product) -> bool:
    size = product.depth * product.columns
    return not varies(size) and size <= _CACHED_ELEMENTS


def _clamped(first: Index, count: int, size: int) -> list[Index]:
    """Return `count` places from `first` on. Those past the end repeat the last."""
    return [
        place if place.under(size).literal else Index.of(minimum(place.expr, size - 1), size)
        for place in (first + step for step in range(count))
    ]


def _remaining(first: Index, count: int, size: int) -> int | Expr:
    """Return how many of `count` places from `first` on are below `size`."""
    whole = (first + (count - 1)).under(size).literal
    return count if whole else minimum((size - first).expr, count)


@dataclass(frozen=True)
class _Work:
    """The tile of one item."""

    product: Product
    batch: Coordinates
    row: Index
    column: Index
    tile: Tile

    @contextmanager
    def _runs(self) -> Iterator[tuple[Index, int | Expr]]:
        """Loop over the runs of the depth in which addresses rise evenly: (start, length)."""
        product, (*taps, channels) = self.product, self.product.depth_shape
        if chunk := product.form.chunk:
            first = product.first_depth(self.batch)
            yield first, _remaining(first, chunk, product.depth)
        else:
            with loop(math.prod(taps), "tap", unroll=1) as tap:
                yield tap * channels, channels

    def _left(self, rows: list[Index], depth: Coordinates) -> Iterator[Expr]:
        for row in rows:
            value, real = self.product.left(self.batch, row, depth)
            fill = self.product.fill()
            yield select(real, value, padding_value(value.dtype) if fill is None else fill)

    def _depth(self, first: Index, step: Index) -> Coordinates:
        shape = self.product.depth_shape
        if self.product.form.chunk:
            return unravel(first + step, shape)
        return (*unravel(first // shape[-1], shape[:-1]), step)

    def outer_products(self) -> list[list[Expr]]:
        """Add up vectors of columns, each times one element of a row."""
        product, tile = self.product, self.tile
        rows = _clamped(self.row, tile.rows, product.rows)
        columns = [self.column + at * tile.lanes + lane(tile.lanes) for at in range(tile.vectors)]
        stored = _stored_columns(product)
        sums = [[product.zeros(tile.lanes) for _ in columns] for _ in rows]
        with self._runs() as (first, length), loop(length, "k", unroll=1) as step:
            depth, rights = self._depth(first, step), []
            for column in columns:
                with below(column, stored):
                    rights.append(product.right(self.batch, column, depth)[0])
            _accumulate(product, sums, self._left(rows, depth), rights)
        return [[total.value for total in row] for row in sums]

    def dots(self) -> list[list[Expr]]:
        """Add up rows times columns, in vectors along the depth and then what is left over."""
        product, tile = self.product, self.tile
        lanes = _lanes(product.job.capabilities, product.dtype)
        rows = _clamped(self.row, tile.rows, product.rows)
        columns = _clamped(self.column, tile.columns, product.columns)
        wide, narrow = ([[product.zeros(n) for _ in columns] for _ in rows] for n in (lanes, 1))

        def add(sums: list[list[Variable]], depth: Coordinates) -> None:
            rights = [product.right(self.batch, column, depth)[0] for column in columns]
            _accumulate(product, sums, self._left(rows, depth), rights)

        with self._runs() as (first, length):
            with loop(length // lanes, "k", unroll=1) as step:
                add(wide, self._depth(first, step * lanes + lane(lanes)))
            with loop(length % lanes, "k", unroll=1) as step:
                add(narrow, self._depth(first, step + length // lanes * lanes))
        return [
            [_across_lanes(a.value) + b.value for a, b in zip(*pair, strict=True)]
            for pair in zip(wide, narrow, strict=True)
        ]

    def store(self, sums: list[list[Expr]]) -> None:
        """Store the tile in a loop, so that the fused consumers are compiled only once."""
        product, tile = self.product, self.tile
        results = LocalArray(product.dtype, tile.rows * tile.columns, "private", "results")
        for at, total in enumerate(total for row in sums for total in row):
            results[at * tile.lanes + lane(tile.lanes)] = total
        height = _remaining(self.row, tile.rows, product.rows)
        width = ceil_div(_remaining(self.column, tile.columns, product.columns), tile.lanes)  # type: ignore[arg-type]
        with (
            loop(height, "row", extent=tile.rows, unroll=1) as y,
            loop(width, "vector", extent=tile.vectors, unroll=1) as x,
        ):
            row = Index.of((self.row + y).expr, product.rows)
            vector = Index.of(
                (self.column // tile.lanes + x).expr, ceil_div(product.columns, tile.lanes)
            )
            column = vector * tile.lanes + lane(tile.lanes)
            total = results[y * tile.columns + x * tile.lanes + lane(tile.lanes)]
            with below(column, product.columns):
                product.job.store(product.place(self.batch, row, column), total)


def _stored_columns(product: Product) -> int:
    """Return the columns that the right operand has in memory."""
    panel = product.form.panel or 1
    return ceil_div(product.columns, panel) * panel


def _accumulate(
    product: Product, sums: list[list[Variable]], lefts: Iterator[Expr], rights: list[Expr]
) -> None:
    for row, left in zip(sums, lefts, strict=True):
        for total, right in zip(row, rights, strict=True):
            total.value = product.multiply_add(left, right, total.value)


def _across_lanes(vector: Expr) -> Expr:
    while vector.lanes > 1:
        vector = vector[: vector.lanes // 2] + vector[vector.lanes // 2 :]
    return vector
