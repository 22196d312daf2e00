"""Pinned memory for staging."""

from typing import Any

import numpy as np
import pyopencl as cl

from opsx.backends.staging import AREA_BYTES
from opsx.plugin import Buffer


class PinnedArea:
    """Drivers recognise a copy from or to a mapped buffer that they allocated on the host."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue = queue
        self._buffer = cl.Buffer(queue.context, cl.mem_flags.ALLOC_HOST_PTR, AREA_BYTES)
        both: Any = cl.map_flags.READ | cl.map_flags.WRITE
        self.memory: Any = cl.enqueue_map_buffer(
            queue, self._buffer, both, 0, (AREA_BYTES,), np.dtype("B")
        )[0]
        self._copies: list[cl.Event] = []
        """Dropping such an event waits for it."""

    def send(self, buffer: Buffer, start: int, nbytes: int) -> None:
        self._enqueue(buffer, self.memory[:nbytes], dst_offset=start)

    def fetch(self, buffer: Buffer, start: int, nbytes: int) -> None:
        self._enqueue(self.memory[:nbytes], buffer, src_offset=start)

    def _enqueue(self, target: Any, source: Any, **offset: Any) -> None:
        self._copies.append(
            cl.enqueue_copy(self._queue, target, source, is_blocking=False, **offset)
        )
        self._queue.flush()

    def wait(self) -> None:
        while self._copies:
            self._copies[0].wait()
            del self._copies[0]
