"""The GPU shape's inner step where 32 threads multiply matrices of bytes together.

The instruction fixes which thread holds which element, but not which rows, columns and depths
those are. They are assigned so that a thread's sums are those that it has in any other tile, and
its loads are vectors that share no bank.
"""

from collections.abc import Callable

from opsx.core.dtypes import DType
from opsx.kernels import dots
from opsx.kernels.control import Variable, thread
from opsx.kernels.expr import Expr, join
from opsx.kernels.index import Coordinates, Index, lane, unravel
from opsx.kernels.schedules.contract.tiles import Tile

DEPTH = 8
"""The words of one instruction."""


def thread_place(tile: Tile) -> Coordinates:
    """Return a thread's slice, row and column. A warp is 8 rows of 4 threads."""
    down, across = tile.rows // tile.thread_rows, tile.columns // tile.thread_columns
    part, far_y, far_x, y, x = unravel(thread(), (tile.slices, down // 8, across // 4, 8, 4))
    return part, far_y * 8 + y, far_x * 4 + x


def accumulate(
    tile: Tile,
    sums: list[list[Variable]],
    staged: Callable[[int, Index, Index], list[Expr]],
    first: Index,
    dtypes: tuple[DType, DType],
) -> None:
    """Add `DEPTH` words from `first` on to the sums.

    `staged(side, depth, places)` loads from each of a thread's quads of rows (0) or columns (1).
    """
    _, y, x = thread_place(tile)
    depths = [first + x % 4 * 2 + at for at in range(2)]
    rows = [staged(0, depth, y * 4 + lane(4)) for depth in depths]
    columns = [staged(1, depth, x // 4 * 16 + y % 8 * 2 + lane(2)) for depth in depths]
    for at in range(0, tile.thread_rows, 2):
        a = join([quads[at // 4][at % 4 : at % 4 + 2] for quads in rows])
        for quad, (upper, lower) in enumerate(zip(sums[at], sums[at + 1], strict=True)):
            old = join([upper.value, lower.value])
            even, odd = (
                dots.warp_product(a, join([b[quad][n] for b in columns]), old[n::2], dtypes)
                for n in range(2)
            )
            upper.value = join([even[0], odd[0], even[1], odd[1]])
            lower.value = join([even[2], odd[2], even[3], odd[3]])
