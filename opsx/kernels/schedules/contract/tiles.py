"""The tiles of the GPU shape, and the choice among them."""

import functools
import math
from typing import Any, NamedTuple

from opsx.core.device import Capabilities
from opsx.core.dtypes import DType
from opsx.core.sizes import ceil_div, derive, typical, varies
from opsx.kernels.job import Job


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
    def stages(self) -> int:
        return 2

    @property
    def staged(self) -> int:
        """The elements of its stages, with the most padding that they can have."""
        return self.stages * self.depth * (self.rows + self.columns + 8)

    def shared_elements(self, available: int) -> int:
        """Return the length of the shared array, which also takes the slices' sums at the end."""
        sums = self.rows * self.columns * self.slices
        return max(self.staged, min(sums, 2048 * self.stages, available))


class LeanTile(Tile):
    """A tile that waits at a second barrier each step, and so needs half the shared memory."""

    @property
    def stages(self) -> int:
        return 1


class WarpTile(Tile):
    """A tile of bytes that whole warps multiply, with `dots.warp_product`."""


TILES = (
    Tile(128, 128, 16, 8, 1, 8),
    Tile(128, 64, 8, 8, 1, 16),
    Tile(128, 32, 8, 4, 1, 16),
    Tile(64, 64, 8, 4, 1, 16),
    Tile(64, 32, 4, 4, 1, 32),
    Tile(64, 16, 4, 4, 2, 32),
    Tile(32, 64, 8, 4, 2, 32),
    Tile(32, 32, 8, 4, 4, 64),
    Tile(32, 32, 4, 4, 2, 16),
    Tile(16, 32, 8, 4, 8, 64),
    Tile(16, 32, 8, 4, 16, 64),
    Tile(16, 16, 4, 4, 16, 128),
    Tile(8, 64, 4, 4, 4, 32),
    Tile(4, 16, 4, 4, 32, 128),
    # For little shared memory, 64-bit sums, and groups that a driver has cut down.
    Tile(128, 64, 8, 8, 1, 8),
    Tile(64, 64, 8, 4, 1, 8),
    Tile(4, 16, 4, 4, 32, 32),
    Tile(16, 16, 4, 4, 2, 16),
    Tile(4, 4, 4, 4, 1, 4),
    WarpTile(128, 64, 8, 8, 1, 16),
    WarpTile(64, 64, 4, 8, 1, 16),
    WarpTile(32, 64, 4, 8, 2, 32),
    LeanTile(128, 32, 8, 4, 1, 16),
    LeanTile(64, 64, 8, 4, 1, 16),
    LeanTile(64, 32, 4, 4, 1, 32),
    LeanTile(32, 64, 8, 4, 2, 32),
    LeanTile(32, 32, 8, 4, 4, 64),
    LeanTile(16, 32, 8, 4, 8, 64),
)

_PARTS = (1, 2, 3, 4, 5, 6, 8, 12, 16)
_LAUNCH_CYCLES = 10_000


class _Limits(NamedTuple):
    units: int
    threads: int
    shared_elements: int
    sums: int
    """The most that one thread can keep in registers."""
    warps: bool
    scarce_shared: bool


def _cycles(tile: Tile, limits: _Limits, sizes: tuple[int, ...]) -> float:
    """Estimate the time of the busiest compute unit. The weights were fitted on Hopper GPUs."""
    batches, rows, columns, depth, parts = sizes
    tiles = batches * ceil_div(rows, tile.rows) * ceil_div(columns, tile.columns)
    load = ceil_div(parts * tiles, limits.units)
    if tile.thread_rows > 8 and load > 2:
        load += load % 2  # Two of these fill a unit, and they start and end together.
    steps, area = ceil_div(depth, parts * tile.depth), tile.rows * tile.columns
    by_warps = isinstance(tile, WarpTile)
    step = (
        tile.depth * (area / (1024 if by_warps else 128) + 0.086 * (tile.rows + tile.columns))
        + (0.15 if tile.stages == 2 else 0.2) * tile.threads
    )
    # The largest tile leaves room for too few other groups to hide the time of its stores.
    stores = area * (0.085 * tile.slices + (0.7 if tile.thread_rows > 8 else 0.1))
    # Operands that outgrow the cache make each step wait, unless other groups fill the time.
    # A warp's products are over so soon that it waits even for the cache.
    wait = 50 + (600 / load if by_warps or depth * (rows + columns) > 2**23 else 0)
    # Few threads leave a unit idle in part, less so if each has many independent sums.
    idle = (29 if tile.thread_rows <= 8 else 10) / tile.threads
    if limits.scarce_shared:
        # The groups run in waves of as many as fit, and each wave is short of threads.
        at_once = limits.shared_elements // tile.shared_elements(limits.shared_elements)
        idle *= 1 + 3.7 * (ceil_div(load, at_once) - 1)
    return (steps * step + stores) * (load + idle) + steps * wait


def _fits(tile: Tile, limits: _Limits) -> bool:
    return (
        tile.threads <= limits.threads
        and tile.staged <= limits.shared_elements
        and tile.thread_rows * tile.thread_columns <= limits.sums
        and (limits.warps or not isinstance(tile, WarpTile))
        and (limits.scarce_shared or not isinstance(tile, LeanTile))
    )


def _candidates(limits: _Limits) -> list[Tile]:
    fitting = [tile for tile in TILES if _fits(tile, limits)]
    return [tile for tile in fitting if tile.threads >= 128 or limits.threads < 128]


@functools.lru_cache(4096)
def _quickest(sizes: tuple[int, ...], limits: _Limits) -> int:
    # A flat tile is for streaming the right operand past very few rows.
    apt = (t for t in _candidates(limits) if t.columns < 8 * t.rows or sizes[1] <= t.rows)
    best = min(apt, key=lambda tile: _cycles(tile, limits, sizes))
    return next(at for at, tile in enumerate(TILES) if tile is best)


@functools.lru_cache(4096)
def _quickest_parts(sizes: tuple[int, ...], limits: _Limits) -> int:
    def cycles(parts: int) -> float:
        quickest = TILES[_quickest((*sizes, parts), limits)]
        summing = _LAUNCH_CYCLES + 0.3 * (parts + 1) * math.prod(sizes[:3]) / limits.units
        return _cycles(quickest, limits, (*sizes, parts)) + summing * (parts > 1)

    return min((n for n in _PARTS if n == 1 or n <= sizes[3] // 192), key=cycles)


def _with_exact(sizes: tuple[int, ...], size: int) -> tuple[int, ...]:
    return (*sizes, size)


def _with_rough(sizes: tuple[int, ...], size: int) -> tuple[int, ...]:
    """Append the nearest power of four, so that most changes of a size change nothing."""
    return (*sizes, 4 ** ((size - 1).bit_length() // 2))


def _with_exact_if_large(sizes: tuple[int, ...], size: int) -> tuple[int, ...]:
    return (_with_exact if size >= 768 else _with_rough)(sizes, size)


def _known(sizes: tuple[int, ...]) -> Any:
    known: Any = ()
    is_small = typical(math.prod(sizes[:4])) < 2**25
    for size in map(typical, sizes):
        rough = is_small and varies(size)
        known = derive(_with_exact_if_large if rough else _with_exact, known, size)
    return known


def _limits(capabilities: Capabilities, dtype: DType, warps: bool = False, copies: int = 1) -> Any:
    # No driver tells how many registers there are, but GPUs with many units have the most.
    sums = (512 if capabilities.compute_units >= 16 else 256) // (dtype.itemsize * copies)
    elements = capabilities.shared_bytes // dtype.itemsize
    units, threads = capabilities.compute_units, capabilities.max_threads
    return _Limits(units, threads, elements, sums, warps, capabilities.scarce_shared)


def choose_parts(capabilities: Capabilities, dtype: DType, *sizes: int) -> int:
    """Return among how many groups the depth is best divided, to keep all units busy."""
    return int(derive(_quickest_parts, _known(sizes), _limits(capabilities, dtype)))


def choose_tile(job: Job, dtype: DType, *sizes: int, warps: bool = False, copies: int = 1) -> Tile:
    """Return the quickest tile for these batches, rows, columns, depth and parts of that.

    A thread holds `copies` of each sum. The kernel is bound to the choice, but not to the
    sizes that led to it.
    """
    limits = _limits(job.capabilities, dtype, warps, copies)
    others = (tile for tile in TILES if _fits(tile, limits))
    return job.choose("tile", TILES[derive(_quickest, _known(sizes), limits)], others)
