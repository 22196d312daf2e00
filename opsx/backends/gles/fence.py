"""A mark in a context's queue, which any thread that holds the context can wait for."""

from collections.abc import Callable
from typing import Any

_GPU_COMMANDS_COMPLETE, _TIMEOUT_EXPIRED = 0x9117, 0x911B
_SECOND = 10**9


class Fence:
    """`function` is that of `egl`."""

    def __init__(self, function: Callable[[str, str], Any]) -> None:
        self._make, self._delete = function("glFenceSync", "pii"), function("glDeleteSync", "ip")
        self._await, self._flush = function("glClientWaitSync", "ipiq"), function("glFlush", "i")
        self._sync = None

    def set(self) -> None:
        """Move the mark to the end of the queued work, and start that work."""
        old, self._sync = self._sync, self._make(_GPU_COMMANDS_COMPLETE, 0)
        self._flush()
        self._delete(old)

    def wait(self) -> None:
        while self._sync and self._await(self._sync, 0, _SECOND) == _TIMEOUT_EXPIRED:
            pass
