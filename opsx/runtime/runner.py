"""Running a recipe: as few compiled segments as its host reads allow."""

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np

from opsx.core.device import Device
from opsx.core.dtypes import as_array
from opsx.core.errors import Error, UnsupportedError, blame
from opsx.core.graph import Graph, Value
from opsx.core.recipe import Recipe, Step, dtype_of, is_shape_data, shape_data
from opsx.core.trace import ACTIVE, NeedsDataError, Trace
from opsx.runtime import devices
from opsx.runtime.arguments import named_axes
from opsx.runtime.blueprint import Options
from opsx.runtime.cache import Cache
from opsx.runtime.executable import Executable
from opsx.runtime.planner import Feed, Planner, Request, Traced
from opsx.runtime.tensor import Tensor, asarray


@dataclass(frozen=True)
class Cut:
    """Where a segment ends, and what it hands on."""

    stop: int
    computed: Sequence[str]
    """The names of the executable's outputs."""
    on_host: Mapping[str, Any]
    """Arrays that the trace worked out itself; shape arithmetic may hold sizes."""


@dataclass(frozen=True)
class Settings:
    """How a model was loaded."""

    preference: devices.Preference
    home: Device
    options: Options


VISITED: ContextVar[list[Executable | Step] | None] = ContextVar("opsx_visited", default=None)
"""Collects the segments of a run, and the steps that run by themselves between them."""


class Runner:
    """A recipe as a function from its inputs to its outputs. Inside a trace, it is inlined."""

    def __init__(self, recipe: Recipe, settings: Settings) -> None:
        self.recipe, self.settings = recipe, settings
        self.preference, self.home = settings.preference, settings.home
        self._output_names = [name for name, _ in recipe.outputs]
        self._expansions: Cache[int, Runner] = Cache(1024)
        self._subgraphs = {
            id(step): [Runner(graph, settings) for graph in step.subgraphs] for step in recipe.steps
        }
        # Steps that see only constants are traced again wherever their results are needed.
        self._constant_steps: dict[str, Step] = {}
        self.steps: list[Step] = []
        for step in recipe.steps:
            plain = not (step.random or step.subgraphs or step.expands)
            if plain and all(map(self._is_constant, step.inputs)):
                self._constant_steps.update(dict.fromkeys(filter(None, step.outputs), step))
            else:
                self.steps.append(step)
        self._last_use = {name: at for at, step in enumerate(self.steps) for name in step.inputs}
        self._last_use.update(dict.fromkeys(self._output_names, len(self.steps)))
        self._planner = Planner(generalises=True)
        self._segments: Cache[Any, tuple[Executable, Cut]] = Cache(128)
        self._shapes_seen: dict[tuple[int, str], tuple[Any, ...]] = {}

    def _is_constant(self, name: str) -> bool:
        return not name or name in self.recipe.constants or name in self._constant_steps

    def _expand(self, recipe: Recipe) -> "Runner":
        # The runner keeps the recipe, and so its id, alive.
        known = self._expansions.get(id(recipe))
        return known or self._expansions.put(id(recipe), Runner(recipe, self.settings))

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        values = dict(zip(self.recipe.inputs, inputs, strict=True))
        if ACTIVE.get() is not None:
            for step in self.steps:
                self._run_step(step, values)
            return [self._fetch(name, values) for name in self._output_names]

        start = 0
        while True:
            values = self._alive(values, start)
            executable, cut = self.segment(start, values)
            feeds = [item for item in values.values() if not is_shape_data(item)]
            if (visited := VISITED.get()) is not None:
                visited += [executable, *self.steps[cut.stop : cut.stop + 1]]
            if cut.computed:
                values.update(zip(cut.computed, executable.run(feeds), strict=True))
            for name, array in cut.on_host.items():
                values[name] = _resolve(array, executable)
            if cut.stop == len(self.steps):
                return [values[name] for name in self._output_names]
            self._run_alone(self.steps[cut.stop], values)
            start = cut.stop + 1

    def precompile(self, inputs: Sequence[Any]) -> Executable | None:
        """Compile the first segment, and return it if it is the only one."""
        values = self._alive(dict(zip(self.recipe.inputs, inputs, strict=True)), 0)
        executable, cut = self.segment(0, values)
        return executable if cut.stop == len(self.steps) else None

    def _alive(self, values: Mapping[str, Any], at: int) -> dict[str, Any]:
        return {
            name: self._at_home(item)
            for name, item in values.items()
            if self._last_use.get(name, -1) >= at and item is not None
        }

    def _at_home(self, item: Any) -> Any:
        """Return a tensor of the home device, or else an array."""
        if type(item) is Tensor:
            return item if item.layout.device is self.home else item.numpy()
        return item if is_shape_data(item) else as_array(item)

    def segment(self, start: int, values: Mapping[str, Any]) -> tuple[Executable, Cut]:
        """Return what runs from step `start` to the next cut, for values of these shapes."""
        key = start, *[(name, *_key(item)) for name, item in values.items()]
        return self._segments.get(key) or self._segments.put(key, self._compile(start, values))

    def _compile(self, start: int, values: Mapping[str, Any]) -> tuple[Executable, Cut]:
        shapes = {name: item for name, item in values.items() if is_shape_data(item)}
        fed = [name for name in values if name not in shapes]

        def body(trace: Trace, inputs: list[Value]) -> Traced:
            given = shapes | dict(zip(fed, inputs, strict=True))
            traced = dict(given)
            stop = self._trace_steps(start, traced)
            if stop == len(self.steps):
                wanted = list(dict.fromkeys(self._output_names))
            else:
                made = (name for step in self.steps[start:stop] for name in step.outputs if name)
                wanted = [name for name in made if self._last_use.get(name, -1) >= stop]
            results = {name: self._fetch(name, traced) for name in wanted}
            on_host = {name: item for name, item in results.items() if is_shape_data(item)}
            computed = [name for name in wanted if name not in on_host]
            graph = Graph(inputs, [trace.capture(results[name]) for name in computed])
            return Traced(graph, Cut(stop, computed, on_host))

        feeds = [self._feed(start, name, values[name]) for name in fed]
        key = start, tuple(fed), tuple((name, *_key(item)) for name, item in shapes.items())
        request = Request(body, feeds, self.preference, self.home, options=self.settings.options)
        return self._planner.compile(key, request)

    def _feed(self, start: int, name: str, item: Any) -> Feed:
        """Let the sizes vary that the file says may; where it is silent, those seen to."""
        spec = self.recipe.inputs.get(name)
        if spec is None or spec.ndim != item.ndim:
            seen = self._shapes_seen.get((start, name), item.shape)
            seen = seen if len(seen) == item.ndim else item.shape
            seen = tuple(a if a == b else None for a, b in zip(seen, item.shape, strict=True))
            self._shapes_seen[start, name] = seen
            varying = frozenset(axis for axis, size in enumerate(seen) if size is None)
        else:
            varying = named_axes(spec)
        return Feed(item.shape, item.dtype, varying)

    def _trace_steps(self, start: int, values: dict[str, Any]) -> int:
        for at in range(start, len(self.steps)):
            try:
                self._run_step(self.steps[at], values)
            except NeedsDataError:
                return at
        return len(self.steps)

    def _run_alone(self, step: Step, values: dict[str, Any]) -> None:
        """Run a step that reads its inputs, on tensors, one operator at a time."""
        own = {name: values[name] for name in step.inputs if name in values}
        for name, item in own.items():
            if isinstance(item, np.ndarray) and item.dtype in self.home.capabilities.dtypes:
                own[name] = asarray(item, device=self.home, copy=False)
        token = devices.PREFERENCE.set(self.preference)
        try:
            self._run_step(step, own)
        finally:
            devices.PREFERENCE.reset(token)
        values.update((name, own[name]) for name in step.outputs if name)

    def _run_step(self, step: Step, values: dict[str, Any]) -> None:
        inputs = [self._fetch(name, values) for name in step.inputs]
        try:
            results = step.run(
                *([self._expand] if step.expands else self._subgraphs[id(step)]), *inputs
            )
        except Error as error:
            if not isinstance(error, UnsupportedError):
                blame(error, step.label)
            raise
        values.update(zip(step.outputs, results, strict=False))

    def _fetch(self, name: str, values: dict[str, Any]) -> Any:
        if not name:
            return None
        pending = [name]
        while pending:
            wanted = pending[-1]
            if wanted in self.recipe.constants:
                values.setdefault(wanted, self.recipe.constants[wanted])
            if wanted in values:
                pending.pop()
                continue
            step = self._constant_steps[wanted]
            missing = [source for source in step.inputs if source and source not in values]
            pending += missing
            if not missing:
                self._run_step(step, values)
                values[wanted]  # A step that leaves out a result must fail, not loop.
        return values[name]


def _key(item: Any) -> tuple[Any, ...]:
    if is_shape_data(item):
        return item.shape, dtype_of(item), *item.flat
    return item.shape, item.dtype


def _resolve(array: Any, executable: Executable) -> Any:
    numbers = [executable.size(item) for item in array.flat]
    return shape_data(numbers, dtype_of(array)).reshape(array.shape)
