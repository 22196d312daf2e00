"""Poison in and around tensors, which shows what a kernel skipped or overran."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from opsx.core.device import Device
from opsx.runtime.memory import pool
from opsx.runtime.tensor import Layout, Tensor

POISONS = (0xFF, 0x6B)
"""Bytes that make NaN and a huge number. No element can be right by accident under both."""

_GUARD_BYTES = 256


class Guarded:
    """A tensor at the start of a longer buffer that is full of poison."""

    def __init__(self, like: NDArray[Any], device: Device, poison: int, *, filled: bool) -> None:
        layout = Layout(like.shape, like.dtype, device)
        bin = pool(device).bin(layout.nbytes + _GUARD_BYTES)
        self.tensor = Tensor(layout, bin.take(), bin)
        self._before = np.full(bin.nbytes, poison, np.uint8)
        if filled:
            self._before[: layout.nbytes] = np.frombuffer(like.tobytes(), np.uint8)
        with device.lock:
            device.write(self.tensor.buffer, self._before)

    def first_change(self, *, past_the_end: bool) -> int | None:
        """Return the offset of the first byte that is not as it was, if there is one."""
        device, now = self.tensor.device, np.empty_like(self._before)
        with device.lock:
            device.read(self.tensor.buffer, now)
        start = self.tensor.layout.nbytes if past_the_end else 0
        if past_the_end and type(device).share is Device.share:
            # Such a device has only buffers of its own, in which a tensor owns its last word.
            start += -start % 4
        changed = np.flatnonzero(now[start:] != self._before[start:])
        return start + int(changed[0]) if changed.size else None


def poison_pool(device: Device, poison: int) -> None:
    """Fill the idle buffers, so that an intermediate result cannot be right by being stale."""
    with device.lock:
        for bin in pool(device).bins:
            for buffer in bin:
                device.write(buffer, np.full(bin.nbytes, poison, np.uint8))
