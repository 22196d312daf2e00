"""The `sort` schedule: bitonic networks on runs that fit shared memory, and then merges of runs.

An element is sorted as an entry that holds its key and its place. No two entries are equal, so any
method is stable. Where only the first few are wanted, each stage drops those that cannot be.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from opsx.core.device import Capabilities
from opsx.core.dtypes import INT32, UINT32, UINT64, DType
from opsx.core.graph import Value
from opsx.core.sizes import ceil_div, derive
from opsx.core.spec import TensorSpec
from opsx.kernels.control import Variable, barrier, below, branch, break_if, loop, thread
from opsx.kernels.expr import (
    Expr,
    any_lane,
    as_expr,
    constant,
    from_words,
    maximum,
    minimum,
    select,
    shuffle,
    spread,
    to_words,
)
from opsx.kernels.index import Coordinates, Index, lane, unravel
from opsx.kernels.job import Job
from opsx.kernels.lowering import MAX_WORDS
from opsx.kernels.rules import Schedule
from opsx.kernels.schedules.items import each_item, group_size, power_of_two_below
from opsx.kernels.storage import LocalArray, Memory

Entry = tuple[Expr, ...]
"""One or two uint64 values that compare in turn. The last one's low word is the place."""
Store = Callable[[Index, Index, Entry], None]
"""Takes a row, a rank in it, and the entry."""


_FEW = 64
"""The most entries that a CPU keeps in registers."""


@dataclass(frozen=True)
class Sort(Schedule):
    """Gives the places of the elements of input 0 along `axis`, by rising key and then place.

    The output may be shorter along `axis`, and then holds the first of them.
    """

    axis: int
    key: Callable[[Expr], Expr]
    """Of an element: a uint64 if that has 8 bytes, and otherwise a uint32."""
    allowance: int | None = field(default=None, kw_only=True)
    extra_buffers: int = field(default=1, kw_only=True)

    def effort(self, inputs: Sequence[Value], output: Value) -> int:
        levels = derive(_log2, inputs[0].shape[self.axis], 2)
        return 6 * inputs[0].size * levels * derive(_log2, output.shape[self.axis], 4)

    def emit(self, job: Job) -> None:
        (x,), axis = job.inputs, self.axis
        others = x.shape[:axis] + x.shape[axis + 1 :]

        def coordinates(row: Index, place: Index) -> Coordinates:
            at = unravel(row, others)
            return (*at[:axis], place, *at[axis:])

        def load(row: Index, place: Index) -> Entry:
            key, own = self.key(x[coordinates(row, place)]), as_expr(place, UINT32)
            if key.dtype == UINT64:
                return key, own.astype(UINT64)
            return (from_words([own, key], UINT64),)

        def store(row: Index, rank: Index, entry: Entry) -> None:
            job.store(coordinates(row, rank), to_words(entry[-1])[0].bitcast(INT32))

        rows, count = math.prod(others), job.output.shape[axis]
        length, alone = x.shape[axis], job.capabilities.lockstep == 1
        if alone and _parts(x.dtype) == 1 and count <= _FEW and length >= 32 * count:
            return _keep_best(job, rows, length, count, load, store)
        network = Network(job, _parts(x.dtype), rows, x.shape[axis], count)
        if x.shape[axis] <= network.capacity:
            return network.emit(load, store)
        runs = Runs.after(job, network.parts, rows, x.shape[axis], network.capacity, count)
        network.emit(load, runs.store)
        while runs.total > 2 * runs.length:
            runs = runs.merge(job, count, None)
        runs.merge(job, count, store)


def _parts(dtype: DType) -> int:
    return 2 if dtype.itemsize == 8 else 1


def _capacity(capabilities: Capabilities, parts: int) -> int:
    """Return how many entries a group sorts."""
    room = capabilities.shared_bytes // (8 * parts)
    return power_of_two_below(room, 8192 if capabilities.lockstep == 1 else 2048)


def sort_refusal(x: TensorSpec, y: TensorSpec, axis: int, capabilities: Capabilities) -> str | None:
    """Return why the runs that sorting `x` into `y` must merge do not fit, if they do not."""
    parts, length = _parts(x.dtype), x.shape[axis]
    capacity = _capacity(capabilities, parts)
    if length <= capacity:
        return None
    entries = x.size // length * _kept(length, capacity, y.shape[axis]) + 1
    if entries * parts * 8 <= min(capabilities.max_buffer_bytes, 4 * MAX_WORDS):
        return None
    return f"sorting needs {parts * 8} bytes for each element in one buffer. Split the batch."


def _kept(total: int, span: int, count: int) -> int:
    """Return how many of `total` entries are among the first `count` of their `span`."""
    return total // span * derive(min, span, count) + derive(min, total % span, count)


def _less(a: Entry, b: Entry) -> Expr:
    return a[0] < b[0] if len(a) == 1 else (a[0] < b[0]) | ((a[0] == b[0]) & (a[1] < b[1]))


def _choose(condition: Expr, a: Entry, b: Entry) -> Entry:
    return tuple(select(condition, *pair) for pair in zip(a, b, strict=True))


def _in_order(a: Entry, b: Entry) -> tuple[Entry, Entry]:
    if len(a) == 1:
        return (minimum(a[0], b[0]),), (maximum(a[0], b[0]),)
    return _choose(_less(a, b), a, b), _choose(_less(a, b), b, a)


def _swap_lanes(entry: Entry, bits: int, lanes: int) -> Entry:
    return tuple(shuffle([(part, at ^ bits) for at in range(lanes)]) for part in entry)


def _order_lanes(entry: Entry, stages: Sequence[int], lanes: int) -> Entry:
    """For each of `stages`, order the pairs of lanes whose numbers differ in those bits."""
    for bits in stages:
        pairs = zip(*_in_order(entry, _swap_lanes(entry, bits, lanes)), strict=True)
        entry = tuple(
            shuffle([(pair[(at ^ bits) < at], at) for at in range(lanes)]) for pair in pairs
        )
    return entry


def _halvings(size: int) -> list[int]:
    return [size >> shift for shift in range(1, size.bit_length())]


def _log2(size: int, least: int) -> int:
    return (max(size, least) - 1).bit_length()


def _power(exponent: int, _: int) -> int:
    return 1 << exponent


def _keep_best(
    job: Job,
    rows: int,
    length: int,
    count: int,
    load: Callable[[Index, Index], Entry],
    store: Store,
) -> None:
    """Pass over each row with its best entries so far in a sorted vector, which few will enter."""
    lanes, room = job.target.dialect.native_lanes, 16 if count <= 16 else _FEW
    with each_item(job, "top", rows, derive(min, length, 512)) as row:
        last, zero = constant(-1, UINT64), constant(0, UINT64)
        # Zeros take up the spare lanes, so that the last lane is the entry to beat.
        best = Variable(select(lane(room) < room - count, zero, last), room, "best")
        entries = LocalArray(UINT64, max(room, lanes), "private", "entries")
        with loop(ceil_div(length, lanes), "vector") as vector:
            place = vector * lanes + lane(lanes)
            with below(place, length) as exists:
                met = select(exists, load(row, place)[0], last)
            better = met < best.value[-1]
            with branch(any_lane(better)):
                # Without a branch for each lane, which could not be predicted.
                found = Variable(constant(0, INT32), name="found")
                for at in range(lanes):
                    entries[found.value] = met[at]
                    found.value = found.value + better[at].astype(INT32)
                with loop(found.value, "entry", unroll=1) as number:
                    old = best.value
                    behind = shuffle([(zero, 0), *((old, at) for at in range(room - 1))])
                    best.value = minimum(old, maximum(behind, entries[number]))
        entries[lane(room)] = best.value
        with loop(count, "rank", unroll=1) as rank:
            store(row, rank, (entries[rank + (room - count)],))


class Network:
    """Sorts runs of a power of two in shared memory. A group takes as many as fill it."""

    def __init__(self, job: Job, parts: int, rows: int, length: int, count: int) -> None:
        capabilities = job.capabilities
        self.job, self.parts, self.rows, self.length, self.count = job, parts, rows, length, count
        alone = capabilities.lockstep == 1
        self.lanes = job.target.dialect.native_lanes if alone else 4
        self.threads = 1 if alone else group_size(capabilities)
        self.capacity = _capacity(capabilities, parts)

    @contextmanager
    def _each(self, count: Expr) -> Iterator[Expr]:
        """Share out `count` turns among the threads, and then wait for all."""
        if self.threads == 1:
            with loop(count, "turn") as turn:
                yield turn.expr
            return
        with loop(ceil_div(self.capacity // self.lanes, self.threads), "turn", unroll=1) as turn:
            own = (turn * self.threads + thread()).expr
            with branch(own < count):
                yield own
        barrier()

    def __getitem__(self, vector: Expr) -> Entry:
        return tuple(tile[Index.of(vector) * self.lanes + lane(self.lanes)] for tile in self._tiles)

    def __setitem__(self, vector: Expr, entry: Entry) -> None:
        for tile, part in zip(self._tiles, entry, strict=True):
            tile[Index.of(vector) * self.lanes + lane(self.lanes)] = part

    def emit(self, load: Callable[[Index, Index], Entry], store: Store) -> None:
        """Sort each run, and store its first `count` entries right after the previous run's."""
        lanes, room = self.lanes, self.capacity // self.lanes
        levels, kept_levels = (
            derive(_log2, ceil_div(derive(min, size, self.capacity), lanes), 1)
            for size in (self.length, self.count)
        )
        run = derive(_power, levels)
        runs = ceil_div(self.length, run * lanes)
        total, kept = self.rows * runs * run, derive(min, self.count, run * lanes)
        with self.job.kernel("sort", ceil_div(total, room), self.threads) as group:
            self._tiles = [LocalArray(UINT64, self.capacity) for _ in range(self.parts)]
            vectors = minimum((total - group * room).expr, room)

            def locate(vector: Expr) -> Coordinates:
                row, number, own = unravel((group * room).expr + vector, (self.rows, runs, run))
                rank = own * lanes + lane(lanes)
                return row, number, rank, number * run * lanes + rank

            with self._each(vectors) as vector:
                row, _, _, place = locate(vector)
                with below(place, self.length) as exists:
                    entry = _choose(exists, load(row, place), (constant(-1, UINT64),) * self.parts)
                entry = tuple(spread(part, lanes) for part in entry)
                for size in reversed(_halvings(2 * lanes)[:-1]):
                    entry = _order_lanes(entry, [size - 1, *_halvings(size // 2)], lanes)
                self[vector] = entry
            with loop(as_expr(levels), "level", unroll=1, turns=levels) as level:
                self._merge_halves(vectors, level.expr, as_expr(kept_levels))
            with self._each(vectors) as vector:
                row, number, rank, place = locate(vector)
                with branch(rank[0] < kept), below(rank, kept), below(place, self.length):
                    store(row, number * kept + rank, self[vector])

    def _merge_halves(self, vectors: Expr, level: Expr, kept_levels: Expr) -> None:
        """Merge sorted halves of `2**level` vectors, of which at most `2**kept_levels` matter."""
        lanes, blocks = self.lanes, vectors >> (level + 1)
        half_levels, span_levels = minimum(level, kept_levels), minimum(level + 1, kept_levels)

        def spaced(number: Expr, width: Expr, stride: Expr) -> Expr:
            """Count through the first `2**width` of every `2**stride`."""
            return ((number >> width) << stride) + (number & ((1 << width) - 1))

        with self._each(blocks << half_levels) as pair:
            first = spaced(pair, half_levels, level + 1)
            second = (first ^ ((1 << half_levels) - 1)) + (1 << level)
            low, high = _in_order(self[first], _swap_lanes(self[second], lanes - 1, lanes))
            self[first], self[second] = low, _swap_lanes(high, lanes - 1, lanes)
        with loop(half_levels, "stage", unroll=1, turns=5) as stage:
            distance = half_levels - 1 - stage
            with self._each(blocks << (span_levels - 1)) as pair:
                first = spaced(spaced(pair, distance, distance + 1), span_levels, level + 1)
                second = first + (1 << distance)
                self[first], self[second] = _in_order(self[first], self[second])
        with self._each(blocks << span_levels) as number:
            vector = spaced(number, span_levels, level + 1)
            self[vector] = _order_lanes(self[vector], _halvings(lanes), lanes)


@dataclass(frozen=True)
class Runs:
    """In each row, `total` entries in sorted runs of `length`; the last run may be shorter."""

    memory: Memory
    parts: int
    rows: int
    total: int
    length: int

    @staticmethod
    def after(job: Job, parts: int, rows: int, total: int, span: int, count: int) -> "Runs":
        """Return room for the first `count` of each `span` among `total` entries."""
        total, length = _kept(total, span, count), derive(min, span, count)
        # A merge may look one entry past its last run.
        memory = job.scratch((rows * total + 1) * parts, UINT64, "runs")
        return Runs(memory, parts, rows, total, length)

    def _address(self, row: Index, rank: Index | Expr, part: int) -> Index:
        return row * self.total + rank + part * (self.rows * self.total + 1)

    def load(self, row: Index, rank: Expr) -> Entry:
        return tuple(self.memory[self._address(row, rank, part)] for part in range(self.parts))

    def store(self, row: Index, rank: Index, entry: Entry) -> None:
        for part, value in enumerate(entry):
            self.memory[self._address(row, rank, part)] = value

    def merge(self, job: Job, count: int, store: Store | None) -> "Runs":
        """Merge pairs of runs, into the returned ones or through `store`.

        Each thread searches for where its stretch of the result starts in both, and goes on from
        there.
        """
        merged = Runs.after(job, self.parts, self.rows, self.total, 2 * self.length, count)
        stretch = 1024 if job.capabilities.lockstep == 1 else 8
        pairs = ceil_div(self.total, 2 * self.length)
        sizes = (self.rows, pairs, ceil_div(merged.length, stretch))
        with each_item(job, "merge", math.prod(sizes), 4 * stretch) as item:
            row, pair, number = unravel(item, sizes)
            length, done = as_expr(self.length), (number * stretch).expr
            start = pair.expr * 2 * length
            middle, end = (minimum(start + length * n, self.total) for n in (1, 2))
            left = minimum(minimum(end - start, merged.length) - done, stretch)
            with branch(left > 0):
                first = Variable(self._search(row, start, middle, end, done), name="first")
                with loop(left, "turn", turns=stretch) as turn:
                    i = first.value
                    j = middle + done + turn - (i - start)
                    a, b = self.load(row, i), self.load(row, j)
                    takes_first = (j >= end) | ((i < middle) & _less(a, b))
                    rank = pair * merged.length + number * stretch + turn
                    (store or merged.store)(row, rank, _choose(takes_first, a, b))
                    first.value = i + takes_first.astype(INT32)
        return merged

    def _search(self, row: Index, start: Expr, middle: Expr, end: Expr, done: Expr) -> Expr:
        """Return how far the first of two runs is used when `done` entries have been merged."""
        low = Variable(start + maximum(done - (end - middle), 0), name="low")
        high = Variable(minimum(start + done, middle), name="high")
        with loop(32, "halving", unroll=1):
            break_if(low.value >= high.value)
            i = low.value + ((high.value - low.value) >> 1)
            further = _less(self.load(row, i), self.load(row, middle + done - 1 - (i - start)))
            low.value, high.value = (
                select(further, i + 1, low.value),
                select(further, high.value, i),
            )
        return as_expr(low.value)
