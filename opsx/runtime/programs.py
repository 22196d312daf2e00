"""Compiled kernels, shared by every plan that has the same source."""

import functools
import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from opsx.kernels.driver import Kernel, KernelDevice, KernelLimitError
from opsx.runtime.cache import Cache

_log = logging.getLogger("opsx")


class Program:
    """A kernel of one device, which is compiled when it is first needed."""

    def __init__(self, device: KernelDevice, kernel: Kernel) -> None:
        self.device, self.kernel = device, kernel
        self.result: Any = None

    def compiled(self) -> Any:
        if self.result is None:
            _compile([self])
        return self.result


@functools.cache
def _programs(device: KernelDevice) -> Cache[str, Program]:
    return Cache(4096)


def program(device: KernelDevice, kernel: Kernel) -> Program:
    programs = _programs(device)
    return programs.use(kernel.name) or programs.put(kernel.name, Program(device, kernel))


_DEFERRED: ContextVar[list[Program] | None] = ContextVar("opsx_deferred", default=None)


def deferring() -> bool:
    return _DEFERRED.get() is not None


def build(programs: Iterable[Program]) -> None:
    """Compile the programs together: now, or at the end of `build_together`."""
    deferred = _DEFERRED.get()
    if deferred is None:
        _compile(programs)
    else:
        deferred += programs


@contextmanager
def unbuilt() -> Iterator[list[Program]]:
    """Compile nothing for the plans that are made inside, until each is first run."""
    deferred: list[Program] = []
    token = _DEFERRED.set(deferred)
    try:
        yield deferred
    finally:
        _DEFERRED.reset(token)


@contextmanager
def build_together() -> Iterator[None]:
    """Compile all the plans that are configured inside as one program, on leaving.

    A driver's cost per program can be ten times its cost per kernel.
    """
    with unbuilt() as deferred:
        yield
    # A plan whose kernel is over a limit is written again, with smaller groups, at its first call.
    with suppress(KernelLimitError):
        build(deferred)


def _compile(programs: Iterable[Program]) -> None:
    by_device: dict[KernelDevice, list[Program]] = {}
    for each in dict.fromkeys(programs):
        by_device.setdefault(each.device, []).append(each)
    for device, group in by_device.items():
        with device.lock:
            if missing := [each for each in group if each.result is None]:
                start = time.perf_counter()
                results = device.build([each.kernel for each in missing])
                seconds = time.perf_counter() - start
                _log.info("built %d kernels for %s in %.2f s", len(missing), device, seconds)
                for each, result in zip(missing, results, strict=True):
                    each.result = result
