"""The host's memory, as a device."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from opsx.plugin import DTYPES, Buffer, Capabilities, Device, OutOfMemoryError


class ReferenceDevice(Device):
    def __init__(self) -> None:
        capabilities = Capabilities(frozenset(DTYPES), max_buffer_bytes=2**62, schedule="cpu")
        super().__init__("ref", 0, f"NumPy {np.__version__}", "cpu", capabilities)

    def allocate(self, nbytes: int) -> Buffer:
        try:
            return np.empty(nbytes, np.uint8)
        except (MemoryError, ValueError) as error:  # The second is for sizes over 2**63.
            raise OutOfMemoryError(str(error)) from None

    def release(self, buffer: Buffer) -> None:
        pass

    def write(self, buffer: Buffer, array: NDArray[Any]) -> None:
        buffer[: array.size] = array

    def read(self, buffer: Buffer, array: NDArray[Any]) -> None:
        array[:] = buffer[: array.size]

    def synchronize(self) -> None:
        pass

    def share(self, array: NDArray[Any], *, writable: bool) -> Buffer:
        return array

    def view(self, buffer: Buffer) -> NDArray[Any]:
        return buffer  # type: ignore[no-any-return]
