"""Large copies through pinned memory, which a GPU reaches at the speed of its bus.

A driver copies ordinary memory with one thread, at a fraction of that speed. Here several threads
fill or empty one pinned area while the device works on the other.
"""

import contextlib
import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from opsx.plugin import Buffer, ceil_div

LEAST_BYTES = 2**18
"""A smaller copy is not worth staging."""
AREA_BYTES = 2**25
_BYTES_PER_THREAD = 2**22
"""Waking a thread can take as long as copying a few megabytes."""
_THREADS = min(os.cpu_count() or 1, 8)


class Area(Protocol):
    """`AREA_BYTES` of pinned memory. Its copies are enqueued, and `wait` awaits the last one."""

    memory: NDArray[Any]

    def send(self, buffer: Buffer, start: int, nbytes: int) -> None: ...
    def fetch(self, buffer: Buffer, start: int, nbytes: int) -> None: ...
    def wait(self) -> None: ...


class Staging:
    def __init__(self, make_area: Callable[[], Area]) -> None:
        self._make_area = make_area

    @functools.cached_property
    def _areas(self) -> Sequence[Area]:
        return self._make_area(), self._make_area()

    def _parts(self, array: NDArray[Any]) -> list[tuple[Area, int, NDArray[Any]]]:
        starts = enumerate(range(0, array.size, AREA_BYTES))
        return [(self._areas[n % 2], at, array[at : at + AREA_BYTES]) for n, at in starts]

    def write(self, buffer: Buffer, array: NDArray[Any]) -> None:
        for area, start, part in self._parts(array):
            area.wait()
            _copy(area.memory[: part.size], part)
            area.send(buffer, start, part.size)

    def read(self, buffer: Buffer, array: NDArray[Any]) -> None:
        parts = self._parts(array)
        for area, start, part in parts[:2]:
            area.fetch(buffer, start, part.size)
        for number, (area, _, part) in enumerate(parts):
            area.wait()
            _copy(part, area.memory[: part.size])
            for _, start, later in parts[number + 2 : number + 3]:
                area.fetch(buffer, start, later.size)


@functools.cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_THREADS, "opsx-copy")


def _copy(target: NDArray[Any], source: NDArray[Any]) -> None:
    step = max(ceil_div(source.size, _THREADS), _BYTES_PER_THREAD)
    done, started = step, []
    try:
        # Once the interpreter is shutting down no thread takes work, so this one does the rest.
        with contextlib.suppress(RuntimeError):
            while done < source.size:
                part = slice(done, done + step)
                started.append(_helpers().submit(np.copyto, target[part], source[part]))
                done += step
        target[:step], target[done:] = source[:step], source[done:]
    finally:
        wait(started)
