"""Mapped memory for staging, through GL_EXT_buffer_storage."""

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from opsx.backends.gles import egl
from opsx.backends.gles.fence import Fence
from opsx.backends.staging import AREA_BYTES
from opsx.plugin import Buffer

EXTENSION = "GL_EXT_buffer_storage"

_COPY_READ_BUFFER, _READ_WRITE_PERSISTENT_COHERENT, _CLIENT_STORAGE = 0x8F36, 0xC3, 0x200


class MappedArea:
    """`checked(doing, function, *args)` makes a GL call and raises its error."""

    def __init__(self, gl: Any, checked: Callable[..., Any]) -> None:
        self._checked, self._fence = checked, Fence(egl.function)
        self._bind = egl.function("glBindBuffer", "iii")
        self._buffer = checked("allocating", gl.buffer, reserve=4)
        self._bind(_COPY_READ_BUFFER, self._buffer.glo)
        access = _READ_WRITE_PERSISTENT_COHERENT
        store = egl.function("glBufferStorageEXT", "iippi")
        checked("allocating", store, _COPY_READ_BUFFER, AREA_BYTES, None, access | _CLIENT_STORAGE)
        map_range = egl.function("glMapBufferRange", "pippi")
        address = checked("mapping", map_range, _COPY_READ_BUFFER, 0, AREA_BYTES, access)
        self.memory = np.ctypeslib.as_array((ctypes.c_ubyte * AREA_BYTES).from_address(address))
        self._copy_range = egl.function("glCopyBufferSubData", "iiippp")

    def send(self, buffer: Buffer, start: int, nbytes: int) -> None:
        self._copy(self._buffer, 0, buffer, start, nbytes)

    def fetch(self, buffer: Buffer, start: int, nbytes: int) -> None:
        self._copy(buffer, start, self._buffer, 0, nbytes)

    def _copy(
        self, source: Buffer, read_at: int, target: Buffer, write_at: int, nbytes: int
    ) -> None:
        targets = _COPY_READ_BUFFER, _COPY_READ_BUFFER + 1
        self._bind(targets[0], source.glo)
        self._bind(targets[1], target.glo)
        self._checked("staging a copy", self._copy_range, *targets, read_at, write_at, nbytes)
        self._fence.set()

    def wait(self) -> None:
        self._checked("waiting", self._fence.wait)
