"""The three hooks through which plugins, the built-in backends among them, extend opsx.

A plugin is a module that is named in the entry-point group `opsx`, sets `OPSX_API_VERSION`, and
marks the hooks that it implements with `opsx.plugin.hookimpl`. A plugin that raises, was written
for another version or reuses a name is left out whole, and `opsx devices` says why.
"""

from collections.abc import Iterable
from typing import Any

import pluggy

from opsx.core.device import Device, Unavailable
from opsx.core.implementation import Implementation
from opsx.core.op import Op

API_VERSION = 1

hookspec = pluggy.HookspecMarker("opsx")
hookimpl = pluggy.HookimplMarker("opsx")


@hookspec
def opsx_ops() -> Iterable[Op[..., Any]]:
    """Return new operators. Each is a composite or has a reference.

    Each also has an `opsx.testing.Table` of samples, which the conformance kit finds among the
    globals of the plugin's module or, if that is a package, of the modules in it.
    """
    raise NotImplementedError


@hookspec
def opsx_devices() -> Iterable[Device | Unavailable]:
    """Open the driver and return its devices, numbered from 0 within their backend.

    For a missing library or driver, or a device that cannot be used, return `Unavailable`, named
    for the backend, with the reason and what to install. A plugin whose entry point has the name
    of its backend is opened only when that backend, or a list of all devices, is asked for.
    """
    raise NotImplementedError


@hookspec
def opsx_implementations() -> Iterable[Implementation]:
    """Return ways to run operators: lowerings for every kernel backend, or opaque code for one."""
    raise NotImplementedError
