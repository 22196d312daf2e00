"""The GPU shape: a group stages both operands in shared memory, a step of the depth at a time.

The next step is fetched while the present one is multiplied. Where there are few results, the
group's threads form slices that each take a share of every step, and are added up at the end.
Shared memory is only accessed in vectors of four, which every dialect can do.
"""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial

from opsx.core.dtypes import BOOL, INT32
from opsx.core.sizes import ceil_div, hint, varies
from opsx.kernels import dots
from opsx.kernels.control import (
    Variable,
    barrier,
    below,
    branch,
    copies,
    loop,
    masked,
    thread,
)
from opsx.kernels.conversions import truncate
from opsx.kernels.expr import Expr, constant, select, shuffle, spread
from opsx.kernels.index import Coordinates, Index, divides, lane, unravel
from opsx.kernels.job import Job
from opsx.kernels.schedules.contract import warps
from opsx.kernels.schedules.contract.product import Product
from opsx.kernels.schedules.contract.tiles import Tile, WarpTile, choose_tile
from opsx.kernels.storage import LocalArray

_EXACT_TERMS = 2**24 // 256**2
"""How many products of bytes float32 can add up without rounding."""

Read = Callable[[Coordinates, Index, Coordinates], tuple[Expr, Expr]]
Fetched = list[tuple[Expr, Expr]]
"""A thread's share of one step of an operand, and where each value is real."""


@dataclass(frozen=True)
class _Operand:
    """An operand's way from memory to its stage: `tile.depth` rows of `extent` elements."""

    product: Product
    read: Read
    size: int
    extent: int
    tile: Tile
    along_depth: bool
    whole: bool
    """Whether the tiles are known to divide the product evenly."""

    @property
    def is_left(self) -> bool:
        return self.read == self.product.left

    @property
    def stride(self) -> int:
        """The elements from one row of the stage to the next. Padding spreads them over banks."""
        return self.extent + 4 * (self.along_depth or isinstance(self.tile, WarpTile))

    @property
    def run(self) -> int:
        """The depth that a thread fetches at once, for each of four rows or columns."""
        shares = self.extent * self.tile.depth // (4 * self.tile.threads)
        return min(max(shares, 1), 4) if self.along_depth else 1

    def _blocks(self) -> list[tuple[Index, Index, Expr]]:
        """Return where this thread's blocks start, across and in depth, and if it stores them."""
        quads, runs, threads = self.extent // 4, self.tile.depth // self.run, self.tile.threads
        blocks = []
        for turn in range(ceil_div(quads * runs, threads)):
            item = thread() + turn * threads
            if self.along_depth:
                # Eight neighbours fetch whole 32-byte sectors, and store to different banks.
                low, near = min(8 // self.run, runs), min(self.run, quads)
                shape = (quads // near, runs // low, near, low)
                far, high, quad, run = unravel(item % (quads * runs), shape)
                quad, run = far * near + quad, high * low + run
            else:
                run, quad = divmod(item % (quads * runs), quads)
            blocks.append((quad * 4, run * self.run, item.within(quads * runs)))
        return blocks

    def _is_below(self, index: Index, size: int) -> Expr:
        return index.within(size) if self.whole else index.under(size)

    def fetch(self, batch: Coordinates, first: Index, step: Index) -> Fetched:
        fetched, chunk = [], self.product.form.chunk
        for across, depth, _ in self._blocks():
            places = [across + at for at in range(4)] if self.along_depth else [across + lane(4)]
            start = step * self.tile.depth + depth
            along = self.product.first_depth(batch) + start + lane(self.run)
            even = divides(self.run, self.product.depth)
            inside = self._is_below(along[0] if even else along, self.product.depth)
            if chunk and not divides(self.tile.depth, chunk):
                inside &= start.under(chunk)
            for place in places:
                with masked(inside), masked(self._is_below((first + place)[-1], self.size)):
                    value, real = self.read(
                        batch, first + place, unravel(along, self.product.depth_shape)
                    )
                fetched.append((spread(value, self.run if self.along_depth else 4), real & inside))
        return fetched

    def put(self, shared: LocalArray, stage: Index, fetched: Fetched) -> None:
        # Zeros are filled in only now, since that has to wait for the loads.
        fill = self.product.fill() if self.is_left else None
        filled = (select(real, value, 0 if fill is None else fill) for value, real in fetched)
        values = iter(
            [value.astype(self.product.factors).bitcast(shared.dtype) for value in filled]
        )
        for across, depth, stores in self._blocks():
            vectors = [next(values) for _ in range(4 if self.along_depth else 1)]
            if self.along_depth:
                vectors = [shuffle([(row, at) for row in vectors]) for at in range(self.run)]
            with branch(stores):
                for at, vector in enumerate(vectors):
                    shared[stage + (depth + at) * self.stride + across + lane(4)] = vector


class _Held:
    """Fetched values on their way to the next turn of the loop."""

    def __init__(self, fetched: Fetched) -> None:
        self._slots = [
            (Variable(value, name="next"), None if real.literal else Variable(real, name="real"))
            for value, real in fetched
        ]

    def get(self) -> Fetched:
        true = constant(True, BOOL)
        return [(value.value, real.value if real else true) for value, real in self._slots]

    def set(self, fetched: Fetched) -> None:
        for (value, real), (new_value, new_real) in zip(self._slots, fetched, strict=True):
            value.value = new_value
            if real:
                real.value = new_real


class _Carried:
    """Integer totals, into which float sums of products of bytes go before they would round."""

    def __init__(self, sums: list[list[Variable]]) -> None:
        self._rows = [
            [(part, Variable(constant(0, INT32), 4, "total")) for part in row] for row in sums
        ]

    def take(self) -> None:
        for part, total in (pair for row in self._rows for pair in row):
            total.value += truncate(part.value)
            part.value = 0.0

    def totals(self) -> list[list[Expr]]:
        self.take()
        return [[total.value for _, total in row] for row in self._rows]


def _thread_place(tile: Tile) -> Coordinates:
    """Return a thread's slice, and its row and column among the threads of that slice.

    A warp covers 4 by 8 threads in an order that lets shared memory merge their loads.
    """
    if isinstance(tile, WarpTile):
        return warps.thread_place(tile)
    down, across = tile.rows // tile.thread_rows, tile.columns // tile.thread_columns
    pair, width = min(down, 2), min(across, 8)
    pairs = min(down // pair, 2)
    shape = (tile.slices, down // pair // pairs, across // width, pairs, width, pair)
    part, far_y, far_x, mid_y, x, y = unravel(thread(), shape)
    return part, (far_y * pairs + mid_y) * pair + y, far_x * width + x


def emit(product: Product) -> None:
    job = product.job
    swapped = product.rows != 1 and (product.columns == 1 or not product.stores_run(1, 4))
    order = -1 if swapped else 1
    sides = [(product.left, product.stored_rows), (product.right, product.stored_columns)][::order]
    height, width = (product.rows, product.columns)[::order]
    depth = product.form.chunk or product.depth
    by_warps = bool(product.form.packed) and dots.has_warp_product(job.capabilities)
    parts, *batches = product.batch_shape if product.form.chunk else (1, *product.batch_shape)
    work = math.prod(batches), height, width, product.depth, parts
    tile = choose_tile(job, product.dtype, *work, warps=by_warps, copies=1 + product.form.in_floats)
    # Masks cost a large product a tenth of its speed, which is worth a kernel of its own. Where
    # only the rows vary, as in a model, even sizes come and go too often for that.
    sizes = (tile.rows, sides[0][1]), (tile.columns, sides[1][1]), (tile.depth, depth)
    whole = varies(depth) and tile.rows >= 64 and all(hint(n) % part == 0 for part, n in sizes)
    operands = [
        _Operand(product, read, size, extent, tile, product.prefers_depth(read, size), whole)
        for (read, size), extent in zip(sides, (tile.rows, tile.columns), strict=True)
    ]
    grid = ceil_div(height, tile.rows), ceil_div(width, tile.columns)
    with job.kernel("contract", product.batches * grid[0] * grid[1], tile.threads) as group:
        *outer, y, x = unravel(group, (*product.batch_shape, *grid))
        batch, firsts = tuple(outer), (y * tile.rows, x * tile.columns)
        length = tile.shared_elements(job.capabilities.shared_bytes // product.dtype.itemsize)
        shared = LocalArray(product.dtype, length)
        sums = _multiply(operands, shared, batch, firsts, ceil_div(depth, tile.depth))

        def store(row: Index, column: Index, total: Expr) -> None:
            row, column = firsts[0] + row, firsts[1] + column
            with branch(row.under(height) & column[0].under(width)):
                row = Index.of(row.expr, height)
                column = Index.of((column // 4).expr, ceil_div(width, 4)) * 4 + lane(4)
                with below(column, width):
                    at = (column, row) if swapped else (row, column)
                    job.store(product.place(batch, *at), total)

        _gather(tile, shared, length, sums, store)


def _multiply(
    operands: list[_Operand],
    shared: LocalArray,
    batch: Coordinates,
    firsts: Coordinates,
    steps: int,
) -> list[list[Expr]]:
    """Return this thread's sums: a list of vectors for each of its rows."""
    (left, right), product, tile = operands, operands[0].product, operands[0].tile
    offsets, stage_size = (0, tile.depth * left.stride), tile.depth * (left.stride + right.stride)
    part, *places = _thread_place(tile)
    quads = tile.thread_rows // 4, tile.thread_columns // 4
    sums = [[product.zeros(4) for _ in range(quads[1])] for _ in range(tile.thread_rows)]

    def fetch(step: Index) -> list[Fetched]:
        return [side.fetch(batch, at, step) for side, at in zip(operands, firsts, strict=True)]

    def staged(stage: Index, side: int, k: Index, place: Index) -> list[Expr]:
        start = stage + offsets[side] + k * operands[side].stride + place
        apart = operands[side].extent // quads[side]
        return [
            shared[start + quad * apart].bitcast(product.factors) for quad in range(quads[side])
        ]

    def accumulate(load: Callable[[int, Index, Index], list[Expr]], k: Index) -> None:
        order = 1 if left.is_left else -1
        if isinstance(tile, WarpTile) and product.form.packed:
            first, second = product.form.packed[::order]
            return warps.accumulate(tile, sums, load, k * warps.DEPTH, (first, second))
        rows, columns = (load(side, k, places[side] * 4 + lane(4)) for side in (0, 1))
        for at, row in enumerate(sums):
            for total, column in zip(row, columns, strict=True):
                a, b = (rows[at // 4][at % 4], column)[::order]
                total.value = product.multiply_add(a, b, total.value)

    # The first step's number is hidden, so that it needs the same conditions as the others.
    first = Index.of(Variable(constant(0, INT32), name="step").value, steps)
    _ = (part + sum(places)).expr  # Worked out here, it serves every block below.
    carried = _Carried(sums) if product.form.in_floats else None
    held = [_Held(fetched) for fetched in fetch(first)]
    with loop(steps, "step", unroll=1) as step:
        stage = step % tile.stages * stage_size
        for operand, offset, values in zip(operands, offsets, held, strict=True):
            operand.put(shared, stage + offset, values.get())
        barrier()
        if step.terms:
            with branch(step + 1 < steps):
                for values, fetched in zip(
                    held, fetch(Index.of((step + 1).expr, steps)), strict=True
                ):
                    values.set(fetched)
        share = tile.depth // tile.slices // (warps.DEPTH if isinstance(tile, WarpTile) else 1)
        with _inner_loop(product.job, share) as k:
            accumulate(partial(staged, stage), k * tile.slices + part)
        if tile.stages == 1:
            barrier()
        if carried and (varies(steps) or steps * share > _EXACT_TERMS):
            with branch((step + 1) % (_EXACT_TERMS // share) == 0):
                carried.take()
    return carried.totals() if carried else [[total.value for total in row] for row in sums]


def _inner_loop(job: Job, turns: int) -> AbstractContextManager[Index]:
    # Only large GPUs are sure to have the registers and the cache for so much code.
    large = job.capabilities.compute_units >= 64
    if not job.target.dialect.unrolls and job.choose("written out", large, (False, True)):
        return copies(turns, "k")
    return loop(turns, "k", unroll=turns)


def _gather(
    tile: Tile,
    shared: LocalArray,
    length: int,
    sums: list[list[Expr]],
    store: Callable[[Index, Index, Expr], None],
) -> None:
    """Pass the sums through shared memory, as many rows at a time as fit, and store them.

    That adds up the slices, coalesces the stores, and has the fused consumers compiled only once.
    """
    part, y, x = _thread_place(tile)
    down, apart = tile.rows // tile.thread_rows, tile.columns * 4 // tile.thread_columns
    share = tile.thread_rows
    while share * tile.thread_columns * tile.threads > length:
        share //= 2
    count = share * down * tile.columns // 4
    with loop(tile.thread_rows // share, "round", unroll=1) as phase:
        barrier()
        for first in range(0, tile.thread_rows, share):
            with branch(phase == first // share):
                for at, row in enumerate(sums[first : first + share]):
                    start = part * count * 4 + (at * down + y) * tile.columns + x * 4 + lane(4)
                    for nth, total in enumerate(row):
                        shared[start + nth * apart] = total
        barrier()
        turns = ceil_div(count, tile.threads)
        with loop(turns, "turn", unroll=min(turns, 2)) as turn:
            item = turn * tile.threads + thread()
            with branch(item.within(count)):
                own, owner, quad = unravel(item, (share, down, tile.columns // 4))
                high, low = divmod(phase * share + own, 4)
                terms = [shared[(item + at * count) * 4 + lane(4)] for at in range(tile.slices)]
                while len(terms) > 1:
                    terms = [a + b for a, b in zip(terms[::2], terms[1::2], strict=True)]
                store((high * down + owner) * 4 + low, quad * 4 + lane(4), terms[0])
