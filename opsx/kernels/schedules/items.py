"""Dividing independent items of work among a device's threads."""

from collections.abc import Iterator
from contextlib import contextmanager

from opsx.core.device import Capabilities
from opsx.core.dtypes import INT32
from opsx.core.sizes import ceil_div, derive, varies
from opsx.kernels.control import branch, loop, thread
from opsx.kernels.expr import minimum, parameter
from opsx.kernels.index import Index, clamped, divides, lane
from opsx.kernels.job import Job

_WORK_PER_CPU_THREAD = 512
"""Vector operations that make up for starting a group on a CPU."""
_THREADS_PER_UNIT = 2048
_MOST_TURNS = 1024


def power_of_two_below(size: int, most: int) -> int:
    """Return the greatest power of two up to both; `most` is one. It is 1 for less."""
    while most > 1 and size < most:
        most //= 2
    return most


def power_of_two_above(size: int, most: int) -> int:
    """Return the least power of two from `size` on, or `most` if that is less."""
    return power_of_two_below(2 * size - 1, most)


def overlapping(first: Index, part: int, size: int) -> Index:
    """Move a part that starts within `size` back, if it would end outside. It is then whole."""
    return first if divides(part, size) else clamped(first, size - part + 1)


def whole_vector(number: Index, lanes: int, size: int) -> Index:
    """Return a vector's places along an axis that has at least `lanes`."""
    return overlapping(number * lanes, lanes, size) + lane(lanes)


def group_size(capabilities: Capabilities) -> int:
    """Return the number of threads for groups whose threads do not cooperate."""
    wanted = 256 if capabilities.schedule == "gpu" else min(capabilities.lockstep**2, 64)
    return power_of_two_below(capabilities.max_threads, wanted)


@contextmanager
def each_item(job: Job, name: str, count: int, cost: int = 1) -> Iterator[Index]:
    """Write a kernel whose body runs once for each of `count` items, of about `cost` operations.

    Neighbouring items run on neighbouring threads of a GPU, and one after another on a CPU.
    """
    capabilities = job.capabilities
    threads = group_size(capabilities)
    if capabilities.schedule == "gpu" or threads > 1:
        others = (n for n in (32, 64, 128, 256) if n <= capabilities.max_threads)
        threads = job.choose("threads", threads, others)
        with job.kernel(name, ceil_div(count, threads), threads) as group:
            item = group * threads + thread()
            with branch(item < count if varies(count) else item.within(count)):
                yield Index.of(item.expr, count)
        return
    work = job.choose("work per thread", _WORK_PER_CPU_THREAD, (32, 128, 4096))
    turns = derive(max, work // derive(max, cost, 1), 1)
    with job.kernel(name, ceil_div(count, turns), 1) as group:
        if not varies(turns) and turns == 1:
            yield group
            return
        first = group * turns
        with loop(minimum(count - first, turns), "turn") as turn:
            yield Index.of((first + turn).expr, count)


@contextmanager
def each_item_in_stretches(job: Job, name: str, count: int) -> Iterator[Index]:
    """Like `each_item` on a GPU, in one wave of groups that each keep to pages of their own."""
    threads = group_size(job.capabilities)
    turns = ceil_div(count, job.capabilities.compute_units * _THREADS_PER_UNIT)
    turns = derive(min, turns, _MOST_TURNS)
    with job.kernel(name, ceil_div(count, turns * threads), threads) as group, loop(turns) as turn:
        item = (group * turns + turn) * threads + thread()
        with branch(item < count):
            yield Index.of(item.expr, count)


def stretches(count: int, most: int) -> Iterator[tuple[int, int]]:
    """Yield the start and length of each part of a loop that is too long for one launch."""
    first = 0
    while first < count:
        yield first, derive(min, count - first, most)
        first += most


def launch_number(number: int) -> Index:
    """Return a number as an argument, so that launches that differ only in it share a kernel."""
    if varies(number):
        return Index.of(number)
    return Index.of(parameter(number, (launch_number, number), INT32, "start"))
