"""The `map` schedule: every element by itself, in vectors that follow memory."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager

from opsx.core.sizes import ceil_div, derive, typical
from opsx.core.spec import Shape
from opsx.kernels.control import branch, group_number, loop, otherwise
from opsx.kernels.expr import minimum
from opsx.kernels.index import Coordinates, Index, arrange, divides, lane, unravel
from opsx.kernels.job import Job
from opsx.kernels.layout import is_row_major
from opsx.kernels.rules import Map, Order
from opsx.kernels.schedules.items import (
    each_item,
    each_item_in_stretches,
    overlapping,
    power_of_two_below,
)
from opsx.kernels.schedules.transposing import turn_tiles

Body = Callable[[Coordinates], None]

_LONG_CHAIN = 12
"""The cost from which a CPU computes several vectors at once."""
_MEMORY_BOUND = 28
"""The greatest cost at which a GPU waits for its memory."""
_STRETCH = 256
"""The most vectors of a row that one item on a CPU covers."""


def emit_map(job: Job) -> None:
    root = job.root
    if turn_tiles(job, vector_lanes(job, root.size), job_cost(job)):
        return
    shape, order = root.shape, job.layouts.stored(root)
    last = job.group.root
    source = last.inputs[0] if isinstance(last.rule, Map) and last.rule.flat else root
    if source.ndim > root.ndim and is_row_major(order, shape):
        # Axes that a last reshape merges, as a tile's does, are still rows for vectors to follow.
        shape, order = source.shape, tuple(range(source.ndim))
    once = sweep(job, shape, order, lambda at: job.store_root(at, shape, ()))
    job.calls[-1].pointwise = once and all(rule.pointwise for rule in job.group.maps)


def vector_lanes(job: Job, size: int) -> int:
    """Return the lanes that fill a vector, for the tensors that have about `size` elements."""
    capabilities = job.capabilities
    if capabilities.lockstep == 1:
        return job.target.dialect.native_lanes * max([1, *(rule.lanes for rule in job.group.maps)])
    streamed = [value for value in (job.root, *job.group.leaves) if _is_streamed(value.shape, size)]
    sizes = [value.dtype.itemsize for value in streamed] or [4]
    return max(capabilities.vector_bytes // max(sizes), 4 // min(sizes))


def _is_streamed(shape: Shape, size: int) -> bool:
    return typical(2 * math.prod(shape)) >= typical(size)


def job_cost(job: Job) -> int:
    return sum(rule.cost for rule in job.group.maps) + 1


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
                # A CPU needs no alignment, so each row's last vector is whole too.
                column = overlapping(column, lanes, length)
                body(arrange(order, _in_row(row, column + lane(lanes), sizes, outer)))
        return even
    with _each_vector(job, name, count, lanes, cost) as item:
        first = item * lanes
        row, column = divmod(first, length) if outer else (Index(), first)
        fits = (column + (lanes - 1)).within(length)
        with branch(fits):
            body(arrange(order, _in_row(row, column + lane(lanes), sizes, outer)))
        if fits.literal is None:
            with otherwise(), loop(lanes, "lane", unroll=1) as step, branch(first + step < count):
                body(arrange(order, unravel(Index.of((first + step).expr, count), sizes)))
    return True


def _each_vector(
    job: Job, name: str, count: int, lanes: int, cost: int
) -> AbstractContextManager[Index]:
    vectors = ceil_div(count, lanes)
    if (mapped := job.capabilities.mapped_bytes) and cost <= _MEMORY_BOUND:
        tensors = (x for x in (job.root, *job.group.leaves) if _is_streamed(x.shape, count))
        if typical(sum(x.size * x.dtype.itemsize for x in tensors)) > mapped:
            return each_item_in_stretches(job, name, vectors)
    return each_item(job, name, vectors, cost)


def _in_row(row: Index, column: Index, sizes: Shape, outer: int) -> Coordinates:
    return unravel(row, sizes[:outer]) + unravel(column, sizes[outer:])


def _choose_vectors(job: Job, sizes: Shape, body: Body) -> tuple[int, int]:
    """Return the lanes, and how many axes lie outside a row, that waste the least."""
    full = vector_lanes(job, math.prod(sizes))
    on_cpu = job.capabilities.lockstep == 1
    long_chain = job_cost(job) >= _LONG_CHAIN and job.group.anchor is None
    if on_cpu and long_chain and typical(math.prod(sizes)) >= 2**14:
        # Several vectors at once hide the latency of a long chain of arithmetic.
        full *= 4 if full == job.target.dialect.native_lanes else 2
    others = (n for n in (full // 4, full // 2, 2 * full) if 0 < n <= 64)
    full = job.choose("lanes", full, others)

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
