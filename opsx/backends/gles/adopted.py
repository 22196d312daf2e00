"""An OpenGL device that works in an application's own moderngl context."""

import logging
from typing import Any

import moderngl

from opsx.backends.gles import egl
from opsx.backends.gles.device import GLESDevice
from opsx.backends.gles.discovery import device_on
from opsx.plugin import (
    AdoptedDevice,
    ArgumentError,
    Buffer,
    Device,
    DeviceError,
    DTypeError,
    TensorSpec,
    UnsupportedError,
    disable_in_forks,
    new_lock,
)

_log = logging.getLogger("opsx")


def adopt(gl: Any) -> Device:
    lock = _Borrowed(gl)
    with lock:
        try:
            return device_on(_Adopted, 0, lock, gl)
        except DeviceError as error:
            raise UnsupportedError(
                "the context must run the compute shaders of OpenGL ES 3.1, as OpenGL 4.5 does. "
                f"Ask for one with require=450. ({error})"
            ) from None


class _Borrowed:
    """A lock for a context that its application makes current.

    On any other context a GL call would do nothing, or use another's buffer of the same number.
    """

    def __init__(self, gl: Any) -> None:
        self._gl, self._handle = gl, egl.current_context()
        self._lock, self._depth = new_lock(), 0
        disable_in_forks(self)
        if not self._handle:
            raise DeviceError("adopt needs the context to be current, through EGL or GLX.")

    def __enter__(self) -> None:
        if isinstance(self._gl.mglo, moderngl.InvalidObject):
            raise DeviceError("the adopted context has been released.")
        if egl.current_context() != self._handle:
            raise DeviceError("the adopted context is not current on this thread.")
        self._lock.acquire()
        self._depth += 1
        if self._depth == 1:
            # Left there, it would be taken for the failure of the next call.
            if (error := self._gl.error) != "GL_NO_ERROR":
                _log.info("cleared the application's %s", error)
            self._gl.memory_barrier()

    def __exit__(self, *_: object) -> None:
        try:
            if self._depth == 1:
                self._gl.memory_barrier()  # The application may draw from what was written.
        finally:
            self._depth -= 1
            self._lock.release()


class _Adopted(AdoptedDevice, GLESDevice):
    def borrow(self, memory: Any, spec: TensorSpec) -> Buffer:
        if not isinstance(memory, moderngl.Buffer):
            raise DTypeError(f"{self} wraps moderngl buffers, not {type(memory).__name__}.")
        if memory.ctx is not self.gl:
            raise ArgumentError(f"the buffer belongs to another context than that of {self}.")
        if isinstance(memory.mglo, moderngl.InvalidObject):
            raise ArgumentError("the buffer has been released.")
        if memory.size < (nbytes := spec.nbytes + -spec.nbytes % 4):
            raise ArgumentError(
                f"{spec} takes {nbytes:,} bytes, in the whole 32-bit words that shaders address, "
                f"but the buffer has {memory.size:,}."
            )
        return memory

    def lend(self, buffer: Buffer, spec: TensorSpec) -> Any:
        return buffer
