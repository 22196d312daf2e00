"""Keeping Python's cycle collector out of planning."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from opsx.core.forks import at_fork

_PAUSES: set[object] = set()
"""The blocks that found the collector on, and so must turn it on again."""


@contextmanager
def paused() -> Iterator[None]:
    """Put off collections inside.

    Planning a model makes a million objects and few cycles. Each full collection that those set
    off would walk all of the process's objects, which takes 0.1 s once PyTorch is imported.
    """
    pause = object()
    try:
        if gc.isenabled():
            _PAUSES.add(pause)
            gc.disable()
        yield
    finally:
        if pause in _PAUSES:
            gc.enable()
            _PAUSES.discard(pause)


def _resume() -> None:
    if _PAUSES:
        _PAUSES.clear()
        gc.enable()


at_fork(after_in_child=_resume)
