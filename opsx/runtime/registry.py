"""The plugins that loaded, and the operators, implementations and devices that they gave."""

import copy
import dataclasses
import functools
import importlib
from collections.abc import Callable, Iterable
from importlib.metadata import entry_points
from typing import Any, NamedTuple

import pluggy

from opsx.core.device import WATCHDOG, Capabilities, Device, Unavailable
from opsx.core.errors import ArgumentError, UnsupportedError
from opsx.core.forks import new_lock
from opsx.core.implementation import Implementation
from opsx.core.op import Op
from opsx.runtime import hookspecs

_BUILT_IN = {
    "opsx": "opsx.runtime.builtin",
    "cl": "opsx.backends.cl",
    "gles": "opsx.backends.gles",
    "ref": "opsx.backends.ref",
}
_PLUGIN_FAILURES = (Exception, SystemExit)
_KINDS = ("gpu", "accelerator", "cpu")


def _floor(capabilities: Capabilities) -> dict[str, Any]:
    limits = ("max_buffer_bytes", "max_buffers", "max_threads", "max_groups", "shared_bytes")
    return {name: min(getattr(c, name) for c in (capabilities, Capabilities())) for name in limits}


MODIFIERS: dict[str, Callable[[Capabilities], dict[str, Any]]] = {
    "gpu": lambda _: {"schedule": "gpu", "vector_bytes": 16, "lockstep": 32, "compute_units": 8},
    "cpu": lambda _: {"schedule": "cpu"},
    "floor": _floor,
    "watchdog": lambda _: WATCHDOG,
}
"""Changes to a device's capabilities, for testing: "cl+gpu" is `cl` with GPU-shaped kernels, and
"gles+floor" is `gles` held to the limits that OpenGL ES 3.1 guarantees."""


class _Loaded(NamedTuple):
    module: str
    ops: list[Op[..., Any]]
    implementations: list[Implementation]


class Registry:
    def __init__(self) -> None:
        self.adopted: dict[str, Device] = {}
        """The devices in an application's own queues and contexts, which are used only by name."""
        self.ops: dict[str, Op[..., Any]] = {}
        self.problems: list[Unavailable] = []
        self._loaded: dict[str, _Loaded] = {}
        self._implementations: dict[Op[..., Any], list[Implementation]] = {}
        self._manager = pluggy.PluginManager("opsx")
        self._manager.add_hookspecs(hookspecs)
        self._unopened: dict[str, Any] = {}
        self._devices: dict[str, Device] = {}
        self._modified: dict[str, Device] = {}
        self._missing: dict[str, list[str]] = {}
        for name, module in _BUILT_IN.items():
            self.add(name, functools.partial(importlib.import_module, module))
        for entry in sorted(entry_points(group="opsx"), key=lambda entry: entry.name):
            self.add(entry.name, entry.load)

    def add(self, name: str, load: Callable[[], Any]) -> None:
        """Load one plugin, whole or not at all."""
        plugin = None
        try:
            if self._manager.has_plugin(name):
                raise ValueError("another plugin has this name")
            plugin = load()
            version = getattr(plugin, "OPSX_API_VERSION", None)
            if version != hookspecs.API_VERSION:
                raise ValueError(
                    f"its OPSX_API_VERSION is {version}; this opsx has {hookspecs.API_VERSION}"
                )
            self._manager.register(plugin, name)
            self._manager.check_pending()
            ops = self._call("opsx_ops", plugin, Op)
            implementations = self._call("opsx_implementations", plugin, Implementation)
            self._adopt({**self._loaded, name: _Loaded(plugin.__name__, ops, implementations)})
        except _PLUGIN_FAILURES as error:
            if plugin is not None and self._manager.get_plugin(name) is plugin:
                self._manager.unregister(plugin)
            self._report(name, error)
            return
        self._unopened[name] = plugin

    def _adopt(self, loaded: dict[str, _Loaded]) -> None:
        """Offer what these plugins gave; or raise, and change nothing."""
        ops: dict[str, Op[..., Any]] = {}
        for op in (op for plugin in loaded.values() for op in plugin.ops):
            if ops.setdefault(op.name, op) is not op:
                raise ValueError(f"an operator named {op.name} exists already")
        # Of two with the same priority, the one that was loaded later wins.
        offered = [found for plugin in loaded.values() for found in plugin.implementations][::-1]
        by_op: dict[Op[..., Any], list[Implementation]] = {}
        for implementation in sorted(offered, key=lambda found: -found.priority):
            by_op.setdefault(implementation.op, []).append(implementation)
        self._loaded, self.ops, self._implementations = loaded, ops, by_op

    @property
    def outside_modules(self) -> list[str]:
        """The modules of the plugins that are not built in and bring operators."""
        return [p.module for name, p in self._loaded.items() if p.ops and name not in _BUILT_IN]

    def _call(self, hook: str, plugin: Any, expected: Any) -> list[Any]:
        others = [other for other in self._manager.get_plugins() if other is not plugin]
        results = self._manager.subset_hook_caller(hook, others)()
        items = [item for result in results for item in result]
        for item in items:
            if not isinstance(item, expected):
                raise TypeError(f"{hook} returned {item!r}")
        return items

    def _report(self, name: str, error: BaseException) -> None:
        self._note(Unavailable(name, f"the plugin was left out: {type(error).__name__}: {error}"))

    def _note(self, problem: Unavailable) -> None:
        self.problems.append(problem)
        self._missing.setdefault(problem.name, []).append(problem.reason)

    def _open(self, names: Iterable[str]) -> None:
        with _LOCK:
            for name in [name for name in names if name in self._unopened]:
                try:
                    self._add_devices(self._unopened[name])
                except _PLUGIN_FAILURES as error:
                    self._adopt({key: kept for key, kept in self._loaded.items() if key != name})
                    self._report(name, error)
                del self._unopened[name]

    def _add_devices(self, plugin: Any) -> None:
        found = self._call("opsx_devices", plugin, Device | Unavailable)
        opened = {device.id: device for device in found if isinstance(device, Device)}
        if len(opened) < sum(isinstance(device, Device) for device in found):
            raise ValueError("two of its devices have the same id")
        taken = {*_BUILT_IN, *(device.backend for device in self._devices.values())}
        for device in opened.values():
            if device.kind not in _KINDS:
                raise ValueError(f"the kind of {device} is not one of {', '.join(_KINDS)}")
            if device.backend in taken and _BUILT_IN.get(device.backend) != plugin.__name__:
                raise ValueError(f"a backend named {device.backend} exists already")
        self._devices = self._devices | opened
        for problem in found:
            if isinstance(problem, Unavailable):
                self._note(problem)

    def implementations(self, op: Op[..., Any], device: Device) -> list[Implementation]:
        """Return the candidates for `op` on `device`, highest priority first."""
        return [found for found in self._implementations.get(op, ()) if found.serves(device)]

    def overrides(self, op: Op[..., Any], device: Device) -> list[Implementation]:
        """Return the candidates for `op` on `device` that come from outside plugins."""
        outside = (p for name, p in self._loaded.items() if name not in _BUILT_IN)
        return [x for p in outside for x in p.implementations if x.op is op and x.serves(device)]

    def devices(self) -> list[Device]:
        self._open(self._unopened)
        return sorted(self._devices.values(), key=_rank)

    def opened(self) -> list[Device]:
        """Return the devices of the drivers that are open, without opening another."""
        return list(self._devices.values())

    def find(self, name: str | Device) -> Device:
        """Return the device with this id, or the best one of this backend."""
        if isinstance(name, Device):
            return name
        if not isinstance(name, str):
            raise ArgumentError(f"a device is named by a string such as 'cl:0', not {name!r}.")
        base, *modifiers = name.split("+")
        if base in self.adopted:
            return functools.reduce(self._modify, modifiers, self.adopted[base])
        backend = base.partition(":")[0]
        self._open([backend])
        if backend not in self._missing and all(d.backend != backend for d in self.opened()):
            self._open(self._unopened)
        matches = [device for device in self.opened() if base in (device.id, device.backend)]
        if matches:
            return functools.reduce(self._modify, modifiers, min(matches, key=_rank))
        if backend in self._missing and all(d.backend != backend for d in self.opened()):
            raise UnsupportedError(f"{backend} is unavailable: {' '.join(self._missing[backend])}")
        known = ", ".join(device.id for device in self.devices())
        raise ArgumentError(
            f"there is no device {name!r}. The devices are {known}; `opsx devices` describes them."
        )

    def _modify(self, device: Device, modifier: str) -> Device:
        if modifier not in MODIFIERS:
            raise ArgumentError(f"+{modifier} is unknown. Use +{', +'.join(MODIFIERS)}.")
        modified = copy.copy(device)
        modified.id = f"{device.id}+{modifier}"
        changes = MODIFIERS[modifier](device.capabilities)
        modified.capabilities = dataclasses.replace(device.capabilities, **changes)
        return self._modified.setdefault(modified.id, modified)


def _rank(device: Device) -> tuple[Any, ...]:
    order = {"cl": 0, "gles": 1}.get(device.backend, 2)
    return device.backend == "ref", _KINDS.index(device.kind), order, device.id


# A child must not inherit a driver that is half open.
_LOCK = new_lock(delays_forks=True)
_load = functools.cache(Registry)


def registry() -> Registry:
    """Return the one registry. Plugins load at its first use, not when opsx is imported."""
    with _LOCK:
        return _load()
