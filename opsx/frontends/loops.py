"""Loops, which the host steers within a budget of trips."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from opsx.core.errors import ModelError
from opsx.core.trace import ACTIVE, NeedsDataError
from opsx.frontends.limits import MAX_TRIPS

_TRIPS: ContextVar[list[int] | None] = ContextVar("opsx_trips", default=None)


@contextmanager
def looping() -> Iterator[None]:
    """Leave the trace, and count trips together with the loops around this one."""
    if ACTIVE.get() is not None:
        raise NeedsDataError("a loop runs trip by trip.")
    token = _TRIPS.set(_TRIPS.get() or [0])
    try:
        yield
    finally:
        _TRIPS.reset(token)


def spend(trips: int) -> None:
    spent = _TRIPS.get()
    assert spent is not None
    spent[0] += trips
    if spent[0] > MAX_TRIPS:
        raise ModelError(f"it takes more than {MAX_TRIPS} trips, with the loops inside it.")
