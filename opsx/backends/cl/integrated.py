"""An OpenCL GPU that shares the host's memory.

It assumes nothing beyond OpenCL's own rules, so a driver that does copy is still right.
"""

import mmap
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from opsx.backends.cl.host import SharingDevice
from opsx.plugin import Buffer

_CACHE_LINE, _WORTH_SHARING = 64, 2**16


class IntegratedDevice(SharingDevice):
    def share(self, array: NDArray[Any], *, writable: bool) -> Buffer | None:
        # The host would see a kernel's writes only while the buffer was mapped. Intel's drivers
        # copy unless the array starts a page and fills its cache lines.
        aligned = array.ctypes.data % mmap.PAGESIZE == 0 and array.size % _CACHE_LINE == 0
        if writable or not aligned or array.size < _WORTH_SHARING:
            return None
        return self._over(array, cl.mem_flags.READ_ONLY)

    def surrender(self, buffer: Buffer) -> NDArray[Any]:
        # pyopencl enqueues the unmapping when the array is dropped.
        flags: Any = cl.map_flags.READ | cl.map_flags.WRITE
        with self._checked():
            array: NDArray[Any] = cl.enqueue_map_buffer(
                self.queue, buffer, flags, 0, buffer.size, np.dtype(np.uint8)
            )[0]
        return array
