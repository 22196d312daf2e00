"""Pooled device memory."""

import gc
import sys
from numbers import Real

from opsx.core.device import Buffer, Device
from opsx.core.errors import ArgumentError, OutOfMemoryError
from opsx.core.sizes import ceil_div
from opsx.runtime import devices

_GRAIN = 256


class Bin(list[Buffer]):
    """The idle buffers of one size.

    Giving one back is `append`, which needs neither the driver nor a lock, so a finaliser may do
    it on any thread. The device's queue is in order, so the buffer can be reused at once.
    """

    def __init__(self, pool: "Pool", nbytes: int) -> None:
        super().__init__()
        self.pool, self.nbytes = pool, nbytes

    def take(self) -> Buffer:
        try:
            return self.pop()
        except IndexError:
            return self.pool.allocate(self.nbytes)


class Pool:
    """A device's buffers, in sizes an eighth apart so that changing shapes can share them."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.allocated = 0
        """The bytes that the device has given, in use or idle."""
        self._limit: float | None = None
        self.idle_limit = min(device.capabilities.memory_bytes // 8, 2**31)
        """Past this, idle buffers are released before a new one is allocated."""
        self.words: list[tuple[Buffer, int]] = []
        """Idle status words, each with its next ticket."""
        self._bins: dict[int, Bin] = {}
        # Were a tensor in a reference cycle a buffer's only holder, the collector would finalise
        # the buffer too, and the tensor would give a freed one back.
        self._held: dict[int, tuple[Buffer, int]] = {}

    @property
    def limit(self) -> float | None:
        """The most bytes that may be allocated, if that is less than the device has."""
        return self._limit

    @limit.setter
    def limit(self, nbytes: float | None) -> None:
        if nbytes is not None and not (isinstance(nbytes, Real) and float(nbytes) >= 0):
            raise ArgumentError(f"a pool's limit is a number of bytes or None, not {nbytes!r}.")
        self._limit = nbytes

    def bin(self, nbytes: int, *, exact: bool = False) -> Bin:
        """Return the bin for a size. `exact` is for buffers that stay in use, as weights do."""
        step = max(_GRAIN, (1 << (nbytes - 1).bit_length()) // 16)
        if exact or nbytes + step > self.device.capabilities.max_buffer_bytes:
            step = _GRAIN
        rounded = max(ceil_div(nbytes, step), 1) * step
        found = self._bins.get(rounded)
        return self._bins.setdefault(rounded, Bin(self, rounded)) if found is None else found

    @property
    def bins(self) -> list[Bin]:
        return list(self._bins.values())

    @property
    def idle(self) -> int:
        """The bytes that no tensor uses, which are kept for later ones."""
        return sum(len(bin) * bin.nbytes for bin in self.bins) + len(self.words) * _GRAIN

    def allocate(self, nbytes: int) -> Buffer:
        with self.device.lock:
            if self.idle > self.idle_limit:
                self.empty()
            try:
                return self._allocate(nbytes)
            except OutOfMemoryError:
                gc.collect()  # Dead tensors may wait in reference cycles.
                self.empty()
                self.device.synchronize()
            try:
                return self._allocate(nbytes)
            except OutOfMemoryError as error:
                raise OutOfMemoryError(
                    f"{self.device} has no room for {nbytes:,} bytes; tensors hold "
                    f"{self.allocated:,} ({error})."
                ) from None

    def _allocate(self, nbytes: int) -> Buffer:
        if self.limit is not None and self.allocated + nbytes > self.limit:
            raise OutOfMemoryError(f"the pool's limit is {self.limit:,}")
        buffer = self.device.allocate(nbytes)
        self._held[id(buffer)] = buffer, nbytes
        self.allocated += nbytes
        return buffer

    def forget(self, buffer: Buffer) -> None:
        """Give up a buffer that is in use, to whoever holds it."""
        with self.device.lock:
            self.allocated -= self._held.pop(id(buffer))[1]

    def empty(self) -> None:
        """Release every idle buffer."""
        with self.device.lock:
            self.words.clear()
            for bin in self.bins:
                while True:
                    try:
                        key = id(bin.pop())
                    except IndexError:
                        break
                    self._release(key)
            # Ctrl-C can strike while a buffer is between its bin and a tensor. Only `_held` has
            # it then.
            unshared = _references((object(), 0))
            for key, entry in list(self._held.items()):
                if _references(entry) == unshared:
                    self._release(key)
            self.allocated = sum(nbytes for _, nbytes in self._held.values())

    def _release(self, key: int) -> None:
        self.device.release(self._held.pop(key)[0])


def _references(entry: tuple[Buffer, int]) -> int:
    return sys.getrefcount(entry[0])


_POOLS: dict[Device, Pool] = {}


def pool(device: Device) -> Pool:
    return _POOLS.get(device) or _POOLS.setdefault(device, Pool(device))


def memory_pool(device: str | Device) -> Pool:
    """Return a device's pool, to read `allocated` and `idle`, set its `limit` or `empty` it."""
    return pool(devices.registry().find(device))
