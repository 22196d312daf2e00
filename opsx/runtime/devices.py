"""Listing devices, and saying which ones to use."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from opsx.core.device import Device, Unavailable
from opsx.core.errors import FallbackWarning, UnsupportedError
from opsx.runtime.cache import Cache
from opsx.runtime.registry import registry as registry


def devices() -> list[Device]:
    """Return every usable device, best first: GPUs, accelerators, CPUs, and `ref` last."""
    return registry().devices()


def unavailable() -> list[Unavailable]:
    """Return the backends, devices and plugins that cannot be used, each with the reason."""
    registry().devices()
    return list(registry().problems)


def synchronize() -> None:
    """Wait until every device has finished its queued work.

    An adopted OpenGL context is left to its application, since it need not be current.
    """
    queues = (device for device in registry().adopted.values() if device.backend != "gles")
    for device in (*registry().opened(), *queues):
        with device.lock:
            device.synchronize()


class Preference(NamedTuple):
    """Devices to try, in order. None of them means automatic choice."""

    devices: tuple[Device | Unavailable, ...] = ()
    fallback: bool = True

    def led_by(self, device: Device | None) -> "Preference":
        if device is None:
            return self
        rest = (other for other in self.devices if other is not device)
        return Preference((device, *rest), self.fallback)

    def __reduce__(self) -> tuple[Any, ...]:
        # By name, so that another process opens its own drivers.
        names = [item.id if isinstance(item, Device) else item.name for item in self.devices]
        return _named_preference, (names, self.fallback)


def _named_preference(names: Sequence[str], fallback: bool) -> Preference:
    return Preference(_find_all(names), fallback)


PREFERENCE: ContextVar[Preference] = ContextVar("opsx_preference", default=Preference())  # noqa: B039


@contextmanager
def prefer(*devices: str | Device, fallback: bool = True) -> Iterator[None]:
    """Try these devices or backends first, in order, within this thread or task.

    When they all refuse, the work goes to the best device that accepts it, with a
    `FallbackWarning`; with `fallback=False` it raises `UnsupportedError` instead.
    """
    token = PREFERENCE.set(Preference(_find_all(devices) or PREFERENCE.get().devices, fallback))
    try:
        yield
    finally:
        PREFERENCE.reset(token)


def preference() -> Preference:
    """Return the preference in force: that of `prefer`, or else of `OPSX_DEVICE`."""
    current = PREFERENCE.get()
    if current.devices or not (names := os.environ.get("OPSX_DEVICE", "").replace(",", " ")):
        return current
    return Preference(_find_all(names.split()), current.fallback)


def choose(
    name: str, preferred: Preference, refusal: Callable[[Device], str | None]
) -> tuple[Device, list[str]]:
    """Return the first permitted device with no `refusal` for the work called `name`.

    With it come the refusals that made it a fallback, if it is one; see `warn_of_fallback`.
    """
    reasons = []

    def accepts(device: Device | Unavailable) -> bool:
        if isinstance(device, Unavailable):
            reasons.append(device.reason)
        elif reason := refusal(device):
            reasons.append(f"{device} cannot run {name}: {reason}")
        else:
            return True
        return False

    for device in preferred.devices:
        if accepts(device) and isinstance(device, Device):
            return device, []
    refused = reasons.copy()
    if preferred.fallback or not preferred.devices:
        for device in devices():
            if device not in preferred.devices and accepts(device):
                return device, refused
    raise UnsupportedError("\n".join(reasons))


def first_choice(preferred: Preference) -> Device:
    """Return the device for work that none refuses."""
    return choose("a graph", preferred, lambda _: None)[0]


_warned: Cache[tuple[str, ...], bool] = Cache(1024)


def warn_of_fallback(device: Device, refusals: Sequence[str]) -> None:
    """Warn at the user's own line, once for each operator and reason."""
    if not refusals or _warned.get(tuple(refusals)):
        return
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("opsx."):
        level, frame = level + 1, frame.f_back
    warnings.warn(f"{' '.join(refusals)} Using {device} instead.", FallbackWarning, level)
    _warned.put(tuple(refusals), True)


def _find_all(names: Sequence[str | Device]) -> tuple[Device | Unavailable, ...]:
    found: list[Device | Unavailable] = []
    for name in names:
        try:
            found.append(registry().find(name))
        except UnsupportedError as error:
            found.append(Unavailable(str(name), str(error)))
    return tuple(found)
