"""The CPU shape: each thread adds up a tile in registers, straight from memory.

With the right operand in panels that stay in the second-level cache, that runs near the cores'
peak at any depth, so the depth is not blocked and each result is stored once.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from opsx.core.device import Capabilities
from opsx.core.dtypes import DType
from opsx.core.sizes import ceil_div, typical, varies
from opsx.kernels.control import Variable, below, loop, prefetch
from opsx.kernels.expr import Expr, minimum, select
from opsx.kernels.index import Coordinates, Index, lane, ravel, unravel
from opsx.kernels.schedules.contract.product import Product, padding_value
from opsx.kernels.schedules.items import each_item, overlapping, power_of_two_below
from opsx.kernels.schedules.turning import Vectors, turned

_CACHED_ELEMENTS = 2**15
"""A right operand up to this size is read again for each tile of rows."""
_MANY_USES = 64
"""A panel that serves this many tiles is not worth prefetching."""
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
    if not form.panel and product.rows == 1 and product.columns >= 32 * lanes:
        vectors *= 2  # Memory is quicker in longer runs.
    rows = _even_rows(product.rows, min(max(_registers(capabilities) // vectors, 1), 8))
    rows = product.job.choose(
        "rows", rows, (n for n in (2, 3, 4, 6, 7, 8, 12) if n * vectors <= 28)
    )
    return Tile(rows, vectors, lanes), False


def emit(product: Product) -> None:
    job, (tile, along_depth) = product.job, _choose(product)
    turns = not along_depth and _turns_results(product, tile)
    if turns:
        # With an even number of rows, few tiles make up whole vectors of them.
        tile = replace(tile, rows=tile.rows // 2 * 2 or 1)
    height = math.lcm(tile.rows, tile.lanes) if turns else tile.rows
    down, across = ceil_div(product.rows, height), ceil_div(product.columns, tile.columns)
    # An item is a group. Out of a loop over items, LLVM would hoist what the consumers need, and
    # then spill the sums.
    with each_item(job, "contract", product.batches * down * across, 2**20) as item:
        if job.capabilities.lockstep > 1 or _is_cached(product):
            *batch, y, x = unravel(item, (*product.batch_shape, down, across))
        else:
            *batch, x, y = unravel(item, (*product.batch_shape, across, down))
        work = _Work(product, tuple(batch), y * height, x * tile.columns, tile)
        if turns:
            work.store_turned(height)
        elif along_depth:
            work.store(work.dots())
        else:
            work.store(work.outer_products(_ahead(product, item, down, across)))


def _turns_results(product: Product, tile: Tile) -> bool:
    """Tell whether the result's rows are its neighbours in memory, and enough to fill vectors."""
    return (
        product.job.capabilities.lockstep == 1
        and product.dtype.itemsize == 4
        and typical(product.rows) >= 2 * tile.lanes
        and not product.stores_run(1, tile.lanes)
        and product.stores_run(tile.lanes, 1)
    )


def _ahead(product: Product, item: Index, down: int, across: int) -> tuple[Index, int] | None:
    """Return an item's share of the panels that are needed next: its start, and its stride.

    A panel comes from main memory once and is then used by many items, so each fetches a part.
    """
    panel, cached = product.form.panel, _is_cached(product)
    if panel < 2 or product.form.chunk or not product.has_right_for_each:
        return None
    if (cached and product.batches == 1) or not 1 < typical(down) < _MANY_USES:
        return None
    number, part = divmod(item, down)
    stride = ceil_div(panel, down)
    return ((number + (across if cached else 1)) * panel + part * stride) * product.depth, stride


def _is_cached(product: Product) -> bool:
    size = product.depth * product.columns
    return not varies(size) and size <= _CACHED_ELEMENTS


def _clamped(first: Index, count: int, size: int) -> list[Index]:
    """Return `count` places from `first` on. Those past the end repeat the last."""
    return [
        place if place.under(size).literal else Index.of(minimum(place.expr, size - 1), size)
        for place in (first + step for step in range(count))
    ]


def _remaining(first: Index, count: int, size: int) -> Any:
    """Return how many of `count` places from `first` on are below `size`: a number or a value."""
    if not first.terms and not varies(size):
        return min(size - first.offset, count)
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
    def _runs(self) -> Iterator[tuple[Callable[[Index], Coordinates], int | Expr]]:
        """Loop over the runs of the depth in which addresses rise evenly.

        Each is a function from a step to its coordinates, and a length.
        """
        product = self.product
        if chunk := product.form.chunk:
            first = product.first_depth(self.batch)
            length = _remaining(first, chunk, product.depth)
            yield lambda step: unravel(first + step, product.depth_shape), length
        else:
            with ExitStack() as loops:
                taps = [loops.enter_context(loop(n, "tap", unroll=1)) for n in product.taps]
                yield partial(product.in_depth_order, taps), product.channels

    def _left(self, rows: list[Index], depth: Coordinates) -> Iterator[Expr]:
        for row in rows:
            value, real = self.product.left(self.batch, row, depth)
            fill = self.product.fill()
            yield select(real, value, padding_value(value.dtype) if fill is None else fill)

    def outer_products(self, ahead: tuple[Index, int] | None = None) -> list[list[Expr]]:
        """Add up vectors of columns, each times one element of a row."""
        product, tile = self.product, self.tile
        rows = _clamped(self.row, tile.rows, product.rows)
        columns = [self.column + at * tile.lanes + lane(tile.lanes) for at in range(tile.vectors)]
        sums = [[product.zeros(tile.lanes) for _ in columns] for _ in rows]
        with (
            self._runs() as (depth_at, length),
            loop(length, "k", unroll=_unrolling(length)) as step,
        ):
            depth, rights = depth_at(step), []
            if ahead:
                product.prefetch_panels(ahead[0] + ravel(depth, product.depth_shape) * ahead[1])
            for column in columns:
                with below(column, product.stored_columns):
                    rights.append(product.right(self.batch, column, depth)[0])
                if product.form.chunk and not product.form.panel:
                    # No processor foresees so many rows. The next tile goes on with each.
                    prefetch(product.right(self.batch, column[0] + tile.columns, depth)[0])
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

        with self._runs() as (depth_at, length):
            with loop(length // lanes, "k", unroll=1) as step:
                add(wide, depth_at(step * lanes + lane(lanes)))
            with loop(length % lanes, "k", unroll=1) as step:
                add(narrow, depth_at(step + length // lanes * lanes))
        return [
            [_across_lanes(a.value) + b.value for a, b in zip(*pair, strict=True)]
            for pair in zip(wide, narrow, strict=True)
        ]

    def store(self, sums: list[list[Expr]]) -> None:
        """Store the tile in a loop, so that the fused consumers are compiled only once."""
        product, tile = self.product, self.tile
        results = Vectors(product.dtype, tile.rows * tile.vectors, tile.lanes, "results")
        for at, total in enumerate(total for row in sums for total in row):
            results[at] = total
        whole = _whole_lanes(product, tile)
        lanes = whole or tile.lanes
        height = _remaining(self.row, tile.rows, product.rows)
        width = ceil_div(_remaining(self.column, tile.columns, product.columns), lanes)
        with (
            loop(height, "row", extent=tile.rows, unroll=1) as y,
            loop(width, "vector", extent=tile.columns // lanes, unroll=1) as x,
        ):
            row, start = Index.of((self.row + y).expr, product.rows), x * lanes
            if whole:
                first = overlapping(self.column + start, lanes, product.columns)
                column, start = first + lane(lanes), Index.of((first - self.column).expr)
            else:
                column = _vector(self.column + start, lanes, product.columns)
            total = results.array[y * tile.columns + start + lane(lanes)]
            with below(column, product.columns):
                product.job.store(product.place(self.batch, row, column), total)

    def store_turned(self, height: int) -> None:
        """Add up the tiles of `height` rows, and store them in vectors of rows."""
        product, tile, lanes = self.product, self.tile, self.tile.lanes
        results = Vectors(product.dtype, height * tile.vectors, lanes, "results")
        square = Vectors(product.dtype, lanes, lanes, "square")
        rows = _remaining(self.row, height, product.rows)
        with loop(ceil_div(rows, tile.rows), "tile", extent=height // tile.rows, unroll=1) as nth:
            sums = replace(self, row=self.row + nth * tile.rows).outer_products()
            for at, total in enumerate(total for row in sums for total in row):
                results[nth * tile.rows * tile.vectors + at] = total
        width = ceil_div(_remaining(self.column, tile.columns, product.columns), lanes)
        with (
            loop(width, "vector", extent=tile.vectors, unroll=1) as x,
            loop(ceil_div(rows, lanes), "square", extent=height // lanes, unroll=1) as y,
        ):
            vectors = [results[(y * lanes + at) * tile.vectors + x] for at in range(lanes)]
            for at, vector in enumerate(turned(vectors)):
                square[at] = vector
            row, first = _vector(self.row + y * lanes, lanes, product.rows), self.column + x * lanes
            count = _remaining(first, lanes, product.columns)
            with loop(count, "column", extent=lanes, unroll=1) as step, below(row, product.rows):
                column = Index.of((first + step).expr, product.columns)
                product.job.store(product.place(self.batch, row, column), square[step])


def _unrolling(length: int | Expr) -> int:
    """Unroll the channels of an image, which are too few to be worth a loop."""
    return length if isinstance(length, int) and length <= 4 else 1


def _whole_lanes(product: Product, tile: Tile) -> int:
    """Return the lanes that store a ragged row unmasked, by overlapping at its end; or 0."""
    columns = product.columns
    if product.job.capabilities.lockstep > 1 or varies(columns) or columns % tile.lanes == 0:
        return 0
    lanes = power_of_two_below(columns, tile.lanes)
    return lanes if columns % tile.columns >= lanes else 0


def _vector(first: Index, lanes: int, size: int) -> Index:
    """Return the vector that starts at `first`, a multiple of `lanes` that is below `size`."""
    return Index.of((first // lanes).expr, ceil_div(size, lanes)) * lanes + lane(lanes)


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
