"""The `map` schedule: every element by itself, in vectors that follow memory."""

import math
from collections.abc import Callable, Sequence

from opsx.core.sizes import ceil_div, derive, typical
from opsx.core.spec import Shape
from opsx.kernels.control import below, branch, group_number, loop, masked, otherwise
from opsx.kernels.expr import minimum, shuffle
from opsx.kernels.index import Coordinates, Index, arrange, divides, lane, unravel
from opsx.kernels.job import Job
from opsx.kernels.layout import is_row_major, long_axes
from opsx.kernels.rules import Map, Order
from opsx.kernels.schedules.items import each_item, power_of_two_below

Body = Callable[[Coordinates], None]

_STRETCH = 256
"""The most vectors of a row that one item on a CPU covers."""


def emit_map(job: Job) -> None:
    root = job.root
    reading = long_axes(job.layouts.natural(root), root.shape)
    writing = long_axes(job.layouts.stored(root), root.shape)
    if reading[-1:] != writing[-1:] and _turn_tiles(job, reading, writing):
        return
    shape, order = root.shape, job.layouts.stored(root)
    source = job.group.root.inputs[0] if getattr(job.group.root.rule, "flat", False) else root
    if source.ndim > root.ndim and is_row_major(order, shape):
        # Axes that a last reshape merges, as a tile's does, are still rows for vectors to follow.
        shape, order = source.shape, tuple(range(source.ndim))
    once = sweep(job, shape, order, lambda at: job.store_root(at, shape, ()))
    rules = (task.rule for task in job.group.tasks)
    job.calls[-1].pointwise = once and all(getattr(rule, "pointwise", False) for rule in rules)


def vector_lanes(job: Job, size: int) -> int:
    """Return the lanes that fill a vector, for the tensors that have about `size` elements."""
    capabilities = job.capabilities
    if capabilities.lockstep == 1:
        return job.target.dialect.native_lanes * max(
            getattr(task.rule, "lanes", 1) for task in job.group.tasks
        )
    streamed = [value for value in (job.root, *job.group.leaves) if _is_streamed(value.shape, size)]
    sizes = [value.dtype.itemsize for value in streamed] or [4]
    return max(capabilities.vector_bytes // max(sizes), 4 // min(sizes))


def _is_streamed(shape: Shape, size: int) -> bool:
    return typical(2 * math.prod(shape)) >= typical(size)


def job_cost(job: Job) -> int:
    return sum(task.rule.cost for task in job.group.tasks if isinstance(task.rule, Map)) + 1


def sweep(
    job: Job, shape: Shape, order: Order, body: Body, name: str = "map", cost: int = 0
) -> bool:
    """Write a kernel that calls `body` for vectors of coordinates, which cover `shape`.

    Return whether it visits each element only once. If not, `body` must be safe to repeat.
    `cost` is that of its work besides the fused maps.
    """
    cost += job_cost(job)
    sizes = tuple(shape[axis] for axis in order)
    count = math.prod(sizes)
    lanes, outer = _choose_vectors(job, sizes, lambda at: body(arrange(order, at)))
    rows, length = math.prod(sizes[:outer]), math.prod(sizes[outer:])
    if job.capabilities.lockstep == 1 and outer:
        # An item is a stretch of one row, so that the row's coordinates are worked out once.
        vectors, even = ceil_div(length, lanes), divides(lanes, length)
        stretches, turns = ceil_div(vectors, _STRETCH), derive(min, vectors, _STRETCH)
        with each_item(job, name, rows * stretches, cost * turns) as item:
            row, stretch = unravel(item, (rows, stretches))
            with loop(minimum(vectors - stretch * _STRETCH, turns), "vector") as turn:
                column = Index.of((stretch * _STRETCH + turn).expr, vectors) * lanes
                if not even:
                    # A CPU needs no alignment, so each row's last vector overlaps the one before.
                    column = Index.of(minimum(column, length - lanes), length - lanes + 1)
                body(arrange(order, _in_row(row, column + lane(lanes), sizes, outer)))
        return even
    with each_item(job, name, ceil_div(count, lanes), cost) as item:
        first = item * lanes
        row, column = divmod(first, length) if outer else (Index(), first)
        fits = (column + (lanes - 1)).within(length)
        with branch(fits):
            body(arrange(order, _in_row(row, column + lane(lanes), sizes, outer)))
        if fits.literal is None:
            with otherwise(), loop(lanes, "lane", unroll=1) as step, branch(first + step < count):
                body(arrange(order, unravel(Index.of((first + step).expr, count), sizes)))
    return True


def _in_row(row: Index, column: Index, sizes: Shape, outer: int) -> Coordinates:
    return unravel(row, sizes[:outer]) + unravel(column, sizes[outer:])


def _choose_vectors(job: Job, sizes: Shape, body: Body) -> tuple[int, int]:
    """Return the lanes, and how many axes lie outside a row, that waste the least."""
    full = vector_lanes(job, math.prod(sizes))
    full = job.choose("lanes", full, (n for n in (full // 4, full // 2, 2 * full) if 0 < n <= 64))

    on_cpu = job.capabilities.lockstep == 1

    def waste(lanes: int, outer: int) -> tuple[int, int]:
        """Return the gathers of a vector and, on a CPU, the divisions that its row cannot share."""
        vectors = ceil_div(math.prod(sizes[outer:]), lanes)
        with job.draft() as builder:
            rows = 1 if on_cpu else math.prod(sizes[:outer])
            first = Index.of(group_number(), rows * vectors)
            row, vector = divmod(first, vectors) if outer and not on_cpu else (Index(), first)
            body(_in_row(row, vector * lanes + lane(lanes), sizes, outer))
            return builder.gathers, builder.divisions * on_cpu

    best, least = (full, 0), waste(full, 0)
    for outer in range(1, len(sizes)):
        length = math.prod(sizes[outer:])
        if not least[0] and not (least[1] and divides(8 * full, length)):
            break
        lanes = _lanes_for_rows(job, length, full)
        if not lanes or (found := waste(lanes, outer)) >= least:
            continue
        if found[0] < least[0] or typical(length) >= 4 * full:
            best, least = (lanes, outer), found
    return best


def _lanes_for_rows(job: Job, length: int, full: int) -> int | None:
    if job.capabilities.lockstep == 1:
        return power_of_two_below(length, full) if length >= 4 else None
    # A vector that crosses the end of a row goes element by element, and stalls its neighbours.
    if divides(full, length) or typical(length) >= 256 * full:
        return full
    return next((n for n in (full // 2, full // 4) if n >= 4 and divides(n, length)), None)


def _run_before(axis: int, reading: Order, writing: Order) -> list[int]:
    """Return the axes, up to `axis`, that follow one another in both orders."""
    run = [axis]
    while min(at := reading.index(run[0]), other := writing.index(run[0])) > 0:
        if reading[at - 1] != writing[other - 1]:
            break
        run.insert(0, reading[at - 1])
    return run


def _turn_tiles(job: Job, reading: Order, writing: Order) -> bool:
    """Write a transposing kernel, if both fast axes are long enough for one.

    Each thread loads a square tile along one axis and stores it along the other.
    """
    root = job.root
    runs = [_run_before(order[-1], reading, writing) for order in (reading, writing)]
    rest = [axis for axis in range(root.ndim) if axis not in runs[0] + runs[1]]
    shapes = [tuple(root.shape[axis] for axis in axes) for axes in (rest, *runs)]
    width, height = (math.prod(shape) for shape in shapes[1:])
    lanes = min(vector_lanes(job, root.size), 8)
    if lanes == 1 or job_cost(job) > 32 or width < lanes or height < lanes:
        return False

    def coordinates(*places: Index) -> Coordinates:
        at = [
            index
            for place, shape in zip(places, shapes, strict=True)
            for index in unravel(place, shape)
        ]
        return arrange([*rest, *runs[0], *runs[1]], at)

    # Blocks of 8 by 8 tiles keep both the loads and the stores within few cache lines.
    grid: Sequence[int] = (
        math.prod(shapes[0]),
        ceil_div(height, 8 * lanes),
        ceil_div(width, 8 * lanes),
        8,
        8,
    )
    with each_item(job, "transpose", math.prod(grid), 4 * lanes) as item:
        outer, block_y, block_x, tile_y, tile_x = unravel(item, tuple(grid))
        x, y = (block_x * 8 + tile_x) * lanes, (block_y * 8 + tile_y) * lanes
        with branch(x.under(width) & y.under(height)):
            x, y = (
                Index.of((place // lanes).expr, ceil_div(size, lanes)) * lanes
                for place, size in ((x, width), (y, height))
            )
            rows = []
            for row in range(lanes):
                with below(x + lane(lanes), width), masked((y + row).under(height)):
                    rows.append(job.element(root, coordinates(outer, x + lane(lanes), y + row)))
            for column in range(lanes):
                with below(y + lane(lanes), height), masked((x + column).under(width)):
                    address = job.address(root, coordinates(outer, x + column, y + lane(lanes)))
                    job.destination[address] = shuffle([(row, column) for row in rows])
    return True
