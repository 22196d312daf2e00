"""The one planner behind operator calls, plans and models: trace, place, generate, bind."""

import functools
import logging
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from opsx.core.device import Device
from opsx.core.dtypes import DType
from opsx.core.graph import Graph, Value
from opsx.core.sizes import NEAR, SizeTable
from opsx.core.spec import Shape
from opsx.core.trace import Trace, tracing
from opsx.runtime import collector, costs, devices
from opsx.runtime.blueprint import Blueprint, Options
from opsx.runtime.cache import Cache
from opsx.runtime.constants import evaluate
from opsx.runtime.executable import Executable
from opsx.runtime.placement import Placement, is_claimed, place

_log = logging.getLogger("opsx")


@dataclass(frozen=True)
class Feed:
    """An argument of a traced function, without its contents."""

    shape: Shape
    dtype: DType
    varying: frozenset[int] = frozenset()
    """The axes whose sizes reach kernels as arguments, so that others need no new kernels."""
    on_host: bool = False
    weak: bool = False

    def _varies(self, axis: int) -> bool:
        # Sizes 0 and 1 change what is computed, through emptiness and broadcasting.
        return axis in self.varying and self.shape[axis] > 1

    def pattern(self) -> Hashable:
        shape = tuple(None if self._varies(axis) else n for axis, n in enumerate(self.shape))
        return shape, self.dtype, self.on_host, self.weak

    def sizes(self) -> list[int]:
        return [size for axis, size in enumerate(self.shape) if self._varies(axis)]

    def value(self, table: SizeTable) -> Value:
        shape = (table.input(n) if self._varies(axis) else n for axis, n in enumerate(self.shape))
        return Value(tuple(shape), self.dtype, on_host=self.on_host, weak=self.weak)


@dataclass(frozen=True)
class Traced:
    """What a traced function gives the planner."""

    graph: Graph
    note: Any = None
    """Anything that the caller wants back with the executable."""
    overwrites: Value | None = None
    """The input that is the old contents of the first output."""


@dataclass(frozen=True)
class Request:
    """A function to compile, for some feeds and devices."""

    body: Callable[[Trace, list[Value]], Traced]
    feeds: Sequence[Feed]
    preference: devices.Preference
    home: Device | None = None
    """Where the feeds are and the results go, if that is settled."""
    whole: str | None = None
    """The name of the one operator that it is, if all of it must run on one device."""
    options: Options = field(default_factory=Options)
    by_cost: bool = False
    """Whether the devices are tried in the order of their expected cost, for lack of any other."""

    def trace(
        self, *, guess_sizes: bool = False, earlier: Sequence[Sequence[int]] | None = None
    ) -> tuple[Trace, Traced]:
        trace = Trace(evaluate, SizeTable(earlier), guesses_sizes=guess_sizes)
        trace.halves = self.options.halves
        with tracing(trace):
            traced = self.body(trace, [feed.value(trace.sizes) for feed in self.feeds])
        if not self.whole:
            traced.graph.check_closed()
        return trace, traced

    def place(self, trace: Trace, traced: Traced) -> Placement:
        with tracing(trace):
            preference = self.preference
            if self.by_cost:
                preference = preference._replace(devices=tuple(costs.estimate(traced.graph)))
            if not self.whole:
                from opsx.runtime.passes import optimise

                optimise(traced.graph, functools.partial(is_claimed, preference))
            return place(traced.graph, preference, self.whole)


class Planner:
    """Compiles requests, reusing a blueprint for all the sizes that its guards allow.

    A model has so many kernels that each new size would meet a new set of coincidences, such as
    a length that a tile divides. With `generalises`, a new blueprint takes only the shortcuts that
    the sizes of the earlier ones, and likely later ones, allow too. So a few serve all sizes.
    """

    def __init__(self, *, generalises: bool = False) -> None:
        self._generalises = generalises
        self._variants: Cache[Hashable, list[tuple[SizeTable, Blueprint, Any]]] = Cache(512)

    def compile(self, key: Hashable, request: Request) -> tuple[Executable, Any]:
        """Return the executable and the trace's note. `key` names the request's body."""
        patterns = tuple(feed.pattern() for feed in request.feeds)
        key = key, patterns, request.preference, request.home, request.by_cost
        sizes = [size for feed in request.feeds for size in feed.sizes()]
        variants = self._variants.use(key) or []
        for table, blueprint, note in () if request.options.tuning.is_unused else variants:
            if (values := table.evaluate(sizes)) is not None and blueprint.builds():
                return Executable(blueprint, values), note

        earlier = [table.inputs() for table, _, _ in variants] if self._generalises else None
        if earlier:
            earlier += _extrapolated(earlier[0], sizes)
        start = time.perf_counter()
        with collector.paused():
            trace, traced = request.trace(earlier=earlier)
            placement = request.place(trace, traced)
            for choice in placement.choices:
                devices.warn_of_fallback(choice.device, choice.refusals)
                _log.debug("placed %s on %s", choice.name, choice.device)
            home = request.home or _first_device(placement)
            blueprint = Blueprint(
                placement, traced.graph.inputs, home, traced.overwrites, request.options
            )
        seconds = time.perf_counter() - start
        done = request.whole or "a graph", home, len(blueprint.steps), seconds
        level = logging.INFO if seconds > 0.2 else logging.DEBUG
        _log.log(level, "planned %s on %s as %d steps in %.2f s", *done)
        self._variants.put(key, [(trace.sizes, blueprint, traced.note), *variants[:31]])
        values = trace.sizes.evaluate(sizes)
        assert values is not None
        return Executable(blueprint, values), traced.note


def _extrapolated(last: Sequence[int], now: Sequence[int]) -> list[list[int]]:
    """Return likely sizes of later calls: larger ones, in the same steps as these two."""
    pairs = list(zip(last, now, strict=True))
    lines = ([b + steps * (b - a) for a, b in pairs] for steps in (-6, -3, -2, 1, 2, 3, 5, 11))
    return [
        line
        for line in lines
        if all(min(a, b) <= size <= NEAR * b for size, (a, b) in zip(line, pairs, strict=True))
    ]


def _first_device(placement: Placement) -> Device:
    if placement.placed:
        return placement.placed[0].device
    return devices.first_choice(placement.preference)
