"""The tiles of the GPU shape, and the choice among them."""

import functools
from typing import Any, NamedTuple

from opsx.core.device import Capabilities
from opsx.core.dtypes import DType
from opsx.core.sizes import ceil_div, derive, varies


class Tile(NamedTuple):
    """The results of a group, those of each thread, and how the depth is divided."""

    rows: int
    columns: int
    thread_rows: int
    thread_columns: int
    slices: int
    depth: int
    """The depth of one step, for all slices together."""

    @property
    def threads(self) -> int:
        return self.rows * self.columns * self.slices // (self.thread_rows * self.thread_columns)

    @property
    def staged(self) -> int:
        """The elements of two stages, with the most padding that they can have."""
        return 2 * self.depth * (self.rows + self.columns + 8)

    def shared_elements(self, available: int) -> int:
        """Return the length of the shared array, which also takes the slices' sums at the end."""
        sums = self.rows * self.columns * self.slices
        return max(self.staged, min(sums, 4096, available))


TILES = (
    Tile(128, 128, 16, 8, 1, 8),
    Tile(64, 128, 8, 8, 1, 16),
    Tile(128, 64, 8, 8, 1, 16),
    Tile(64, 64, 8, 8, 2, 16),
    Tile(64, 64, 8, 4, 1, 8),
    Tile(32, 64, 4, 4, 1, 32),
    Tile(32, 32, 4, 4, 2, 16),
    Tile(32, 32, 4, 4, 2, 8),
    Tile(16, 32, 8, 4, 8, 64),
    Tile(16, 16, 4, 4, 16, 128),
    Tile(16, 16, 4, 4, 8, 16),
    Tile(4, 32, 4, 4, 32, 128),
    Tile(4, 32, 4, 4, 16, 32),
)


def _cycles(tile: Tile, units: int, batches: int, rows: int, columns: int, depth: int) -> float:
    groups = batches * ceil_div(rows, tile.rows) * ceil_div(columns, tile.columns)
    load, steps = ceil_div(groups, units), ceil_div(depth, tile.depth)
    area = tile.rows * tile.columns
    per_depth = area / 128 * (1 + 2 / tile.thread_rows + 2 / tile.thread_columns)
    per_depth += (tile.rows + tile.columns) / 12
    return load * (steps * tile.depth * per_depth + area * tile.slices / 16) + steps * 300


@functools.lru_cache(4096)
def _quickest(sizes: tuple[int, ...], device: tuple[int, int, int]) -> int:
    units, threads, elements = device
    fitting = [
        at for at, tile in enumerate(TILES) if tile.threads <= threads and tile.staged <= elements
    ]
    return min(fitting, key=lambda at: _cycles(TILES[at], units, *sizes))


def _with_exact(sizes: tuple[int, ...], size: int) -> tuple[int, ...]:
    return (*sizes, size)


def _with_rough(sizes: tuple[int, ...], size: int) -> tuple[int, ...]:
    """Append the nearest power of four, so that most changes of a size change nothing."""
    return (*sizes, 4 ** ((size - 1).bit_length() // 2))


def choose_tile(capabilities: Capabilities, dtype: DType, *sizes: int) -> Tile:
    """Return the quickest tile for these batches, rows, columns and depth.

    The kernel is bound to the choice, but not to the sizes that led to it.
    """
    known: Any = ()
    for size in sizes:
        known = derive(_with_rough if varies(size) else _with_exact, known, size)
    elements = capabilities.shared_bytes // dtype.itemsize
    device: Any = capabilities.compute_units, capabilities.max_threads, elements
    return TILES[derive(_quickest, known, device)]
