"""An OpenCL device that is the host's own processor, and so works in NumPy's memory."""

import contextlib
import mmap
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from opsx.backends.cl.device import OpenCLDevice
from opsx.plugin import Buffer, DeviceError, OutOfMemoryError

_VECTOR_BYTES = 128
"""The widest access of a kernel: 16 lanes of 64 bits."""
_LOAD_ALIGNMENT = 16
"""The alignment that a kernel assumes of a buffer that it only reads."""
_WORTH_SHARING = 2**15


class _HostBuffer(cl.Buffer):
    """A buffer over an array, which it keeps until the queued work has finished with it."""

    device: OpenCLDevice
    address: int

    def __del__(self) -> None:
        with contextlib.suppress(DeviceError, AttributeError):
            self.device.synchronize()


class SharingDevice(OpenCLDevice):
    """A device that makes buffers over arrays."""

    # A remembered argument would keep the caller's last array alive.
    _remembers_arguments = False

    def _over(self, array: NDArray[Any], access: int) -> Buffer:
        with self._checked():
            buffer = _HostBuffer(self.queue.context, access | cl.mem_flags.USE_HOST_PTR, 0, array)
        buffer.device, buffer.address = self, array.ctypes.data
        return buffer


class HostDevice(SharingDevice):
    """OpenCL lets a driver work on a copy of host memory, so `discovery` tests that it does not."""

    def allocate(self, nbytes: int) -> Buffer:
        # NumPy's large arrays start just after a page does. Stores that ran just ahead of their
        # loads, within the page, would stall those.
        alignment = mmap.PAGESIZE if nbytes >= _WORTH_SHARING else _VECTOR_BYTES
        try:
            memory = np.empty(nbytes + alignment, np.uint8)  # Unlike the driver, in huge pages.
        except MemoryError as error:
            raise OutOfMemoryError(str(error)) from None
        aligned = memory[-memory.ctypes.data % alignment :]
        return self._over(aligned[:nbytes], cl.mem_flags.READ_WRITE)

    def release(self, buffer: Buffer) -> None:
        self.synchronize()
        super().release(buffer)

    def write(self, buffer: Buffer, array: NDArray[Any]) -> None:
        self.view(buffer)[: array.size] = array

    def read(self, buffer: Buffer, array: NDArray[Any]) -> None:
        array[:] = self.view(buffer)[: array.size]

    def view(self, buffer: Buffer) -> NDArray[Any]:
        self.synchronize()
        return buffer.hostbuf  # type: ignore[no-any-return]

    def share(self, array: NDArray[Any], *, writable: bool) -> Buffer | None:
        if array.size < _WORTH_SHARING:
            return None
        start, overrun = array.ctypes.data, -array.size % _VECTOR_BYTES
        if writable:
            fits = not overrun and start % _VECTOR_BYTES == 0
            return self._over(array, cl.mem_flags.READ_WRITE) if fits else None
        # A kernel reads its last vector whole, which is safe within the array's last page.
        fits = start % _LOAD_ALIGNMENT == 0 and overrun <= -(start + array.size) % mmap.PAGESIZE
        return self._over(array, cl.mem_flags.READ_ONLY) if fits else None
