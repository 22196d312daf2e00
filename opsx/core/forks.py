"""Drivers do not survive `fork`: the child has their state, but none of their threads."""

import os
import threading
import weakref
from typing import Any, NoReturn

from opsx.core.errors import DeviceError


def _refuse(*_: Any) -> NoReturn:
    raise DeviceError(
        "this process was forked after its parent opened the driver, which cannot be used here. "
        'Start workers with "spawn": multiprocessing.get_context("spawn").'
    )


class _Forked:
    __getattr__ = __enter__ = __exit__ = _refuse


def disable_in_forks(driver: object) -> None:
    """Make every use of `driver`, a plain object, raise in a forked child instead of hanging.

    The object is gutted in the child, so its uses in the parent pay for no check.
    """

    def disable() -> None:
        # Keep the handles alive: freeing one would call the driver.
        driver.__dict__ = {"_inherited": driver.__dict__}
        driver.__class__ = _Forked

    at_fork(after_in_child=disable)


def new_lock(*, delays_forks: bool = False) -> Any:
    """Return a re-entrant lock that a child finds free, even if another thread held it.

    With `delays_forks`, which is for a lock that lasts, a fork waits for that thread instead.
    """
    lock = threading.RLock()
    _LOCKS.add(lock)
    if delays_forks:
        at_fork(before=lock.acquire, after_in_parent=lock.release)
    return lock


def _free_locks() -> None:
    for lock in _LOCKS:
        lock._at_fork_reinit()


_LOCKS: weakref.WeakSet[Any] = weakref.WeakSet()
at_fork: Any = getattr(os, "register_at_fork", lambda **_: None)
at_fork(after_in_child=_free_locks)
