"""One call of an operator, from its arguments to its results, when no cache knows it yet."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from opsx.core import sizes, trees
from opsx.core.device import Device
from opsx.core.dtypes import BOOL, as_dtype
from opsx.core.errors import ArgumentError, DTypeError, UnsupportedError
from opsx.core.graph import Graph, Value, nodes_between, numbers_in_order
from opsx.core.op import Op, Role
from opsx.core.spec import MAX_RANK, Shape, TensorSpec
from opsx.core.trace import Trace
from opsx.ops.views import _paste, _region
from opsx.runtime import devices
from opsx.runtime.arguments import describe, map_inputs, named_axes
from opsx.runtime.blueprint import Options
from opsx.runtime.planner import Feed, Planner, Request, Traced
from opsx.runtime.prepared import Note, Prepared
from opsx.runtime.tensor import Tensor

_LEAST_VARYING = 2
"""Smaller sizes are baked into kernels; see `Feed`."""


@dataclass
class Call:
    """An operator and its normalised arguments."""

    op: Op[..., Any]
    arguments: Mapping[str, Any]
    preference: devices.Preference
    device: Device | None = None
    out: Any = None
    window: Any = None
    varying: Mapping[str, Sequence[frozenset[int]]] | None = None
    """For a plan, the axes of each input that may vary. Without it, all of an array's do."""
    home: Device | None = None
    options: Options = field(default_factory=Options)
    for_a_plan: bool = False
    stand_ins: dict[Hashable, int] = field(default_factory=dict)
    """The size of each dimension that is a name."""
    promised: Sequence[TensorSpec] = ()
    """The results that a plan announced."""
    outs: tuple[Any, ...] = field(init=False)

    def __post_init__(self) -> None:
        self.inputs = self.op.inputs(self.arguments)
        self.outs = self.out if isinstance(self.out, tuple) and self.out else (self.out,)
        _check_ranks([*self.inputs, *self.outs])
        places = {item.device: None for item in self.inputs if isinstance(item, Tensor)}
        has_arrays = any(isinstance(item, np.ndarray) for item in self.inputs)
        self.gives_tensors = bool(places) or not (
            has_arrays
            or any(isinstance(out, np.ndarray) for out in self.outs)
            or (self.device is None and self.out is None)
        )
        for out in self.outs:
            self._check_kind(out)
            if isinstance(out, Tensor):
                places[out.device] = None
        if len(places) > 1:
            names = " and ".join(map(str, places))
            raise ArgumentError(f"the tensors are on {names}. Move them together with to_device.")
        for place in places:
            if self.home not in (None, place):
                raise ArgumentError(f"this plan is for {self.home}, but a tensor is on {place}.")
            self.home = place
        if self.varying is None and not self.op.runs_whole:
            self.fix_sizes()
        if self.window is not None and self.outs[0] is None:
            raise ArgumentError("window= needs out=, which holds the rest of the result.")

    def _check_kind(self, out: Any) -> None:
        if out is None or isinstance(out, TensorSpec):
            return
        if not isinstance(out, Tensor if self.gives_tensors else np.ndarray):
            wanted = "a Tensor" if self.gives_tensors else "a NumPy array"
            raise DTypeError(f"out must be {wanted}, like the result, not {type(out).__name__}.")
        if isinstance(out, np.ndarray) and not out.flags.writeable:
            raise ArgumentError("out is read-only.")

    @property
    def by_cost(self) -> bool:
        """Whether it is a call on NumPy arrays or numbers for which nobody named a device."""
        named = self.preference.devices or self.device or self.home or self.for_a_plan
        return not named and not any(isinstance(item, TensorSpec) for item in self.inputs)

    def fix_sizes(self) -> None:
        """Let only the dimensions that are names vary."""
        self.varying = {
            name: [named_axes(x) for x in (item if role is Role.OPERANDS else [item])]
            for name, role in self.op.roles.items()
            if role is not Role.ATTRIBUTE and (item := self.arguments[name]) is not None
        }

    def check_numbers(self, traced: Traced) -> None:
        """Raise what a run would raise for this call's numbers."""
        numbers = {
            value: item.item() if isinstance(item, np.generic) else item
            for value, item in zip(traced.graph.inputs, self.inputs, strict=False)
            if value.on_host
        }
        for number in numbers_in_order(_sources(traced.graph.inputs, traced.graph.outputs)):
            if number.formula:
                numbers[number] = number.formula[0](*(numbers[x] for x in number.formula[1]))
            numbers.setdefault(number, sizes.hint(number.data))

    def check_outs(self, results: Sequence[Any]) -> None:
        """Check each `out` after the first, which the trace does not see."""
        for out, result in zip(self.outs[1:], results[1:], strict=False):
            if out is not None:
                known = not named_axes(out) and not sizes.varies(result.shape)
                _check_out(out, result if known else TensorSpec(out.shape, result.dtype))

    def request(self) -> Request:
        feeds = []
        for name, role in self.op.roles.items():
            item = self.arguments[name]
            if role is not Role.ATTRIBUTE and item is not None:
                items = item if role is Role.OPERANDS else [item]
                axes = self.varying.get(name) if self.varying else None
                for at, x in enumerate(items):
                    feeds.append(describe(x, axes[at] if axes else None, self.stand_ins))
        if self.outs[0] is not None:
            feeds.append(describe(self.outs[0], None, self.stand_ins))
        if self.window is not None:
            # The window's corner and size pose as shapes, so that others need no new kernel.
            starts, shape = _window_bounds(self.window, feeds[-1].shape)
            for part in tuple(start + _LEAST_VARYING for start in starts), shape:
                feeds.append(Feed(part, BOOL, frozenset(range(len(part)))))
        preference = self.preference.led_by(self.device or self.home)
        whole = self.op.name if self.op.runs_whole else None
        return Request(self._trace, feeds, preference, self.home, whole, self.options, self.by_cost)

    def _trace(self, trace: Trace, values: list[Value]) -> Traced:
        inputs, extra = values[: len(self.inputs)], values[len(self.inputs) :]
        trace.out = out = extra[0] if extra else None
        trace.eager = self.varying is None and self.op.runs_whole
        remaining = iter(inputs)
        result = self.op(**map_inputs(self.op, self.arguments, lambda _: next(remaining)))
        results: list[Any] = []
        structure = trees.flatten(result, lambda item: item is not None, results)
        if not results:
            raise ArgumentError("it must return at least one array.")
        results = [trace.capture(item) for item in results]
        _check_ranks(results)
        if len(self.outs) > len(results):
            raise ArgumentError(f"out has {len(self.outs)} entries for {len(results)} results.")
        if out is not None:
            _check_out(out, results[0])
        if self.window is not None:
            starts, shape = tuple(n - _LEAST_VARYING for n in extra[1].shape), extra[2].shape
            results[0] = _paste(out, _region(results[0], starts, shape), starts)
        overwrites = self.window is not None or trace.reads_out
        graph = Graph([*inputs, *extra[:overwrites]], results)
        return Traced(graph, Note(structure, overwrites), out if overwrites else None)

    def prepare(self) -> Prepared:
        attributes = map_inputs(self.op, self.arguments, lambda _: ...)
        key = repr(attributes), self.outs[0] is None, len(self.outs), self.window is None
        self.op.planner = self.op.planner or Planner()
        executable, note = self.op.planner.compile(key, self.request())
        self.check_outs(executable.outputs)
        for promised, layout in zip(self.promised, executable.outputs, strict=False):
            if promised.dtype != layout.dtype:
                raise DTypeError(
                    f"this plan gives {promised.dtype}, but these numbers would make it "
                    f"{layout.dtype}. Pass them as the types that configure got."
                )
        home = executable.blueprint.home
        for layout in executable.outputs:
            if self.gives_tensors and self.home and layout.device is not home:
                spec = TensorSpec(layout.shape, layout.dtype)
                reason = home.capabilities.refusal(spec)
                raise UnsupportedError(f"{home} cannot hold the result, {spec}: {reason}")
        return Prepared(executable, note, self.gives_tensors)


def _check_ranks(items: Sequence[Any]) -> None:
    for item in items:
        if len(getattr(item, "shape", ())) > MAX_RANK:
            raise ArgumentError(f"the shape {item.shape} has more than {MAX_RANK} axes.")


def _sources(inputs: Sequence[Value], outputs: Sequence[Value]) -> Iterator[Value]:
    for node in nodes_between(inputs, outputs):
        yield from node.inputs
        yield from _sources(node.inputs, node.decomposition or ())


def _check_out(out: Any, result: Any) -> None:
    if out.shape != result.shape or as_dtype(out.dtype) != result.dtype:
        error = ArgumentError if out.shape != result.shape else DTypeError
        raise error(
            f"out must be {result.dtype} {result.shape}, like the result, "
            f"not {out.dtype} {out.shape}."
        )


def _window_bounds(window: Any, shape: Shape) -> tuple[Shape, Shape]:
    """Return the corner and the size of the region that unit-step slices cut from `shape`."""
    parts = list(window) if isinstance(window, tuple) else [window]
    if sum(part is Ellipsis for part in parts) == 1:
        at = next(at for at, part in enumerate(parts) if part is Ellipsis)
        parts[at : at + 1] = [slice(None)] * (len(shape) + 1 - len(parts))
    if len(parts) > len(shape):
        raise ArgumentError(f"the window has {len(parts)} slices, but out has the shape {shape}.")
    parts += [slice(None)] * (len(shape) - len(parts))
    try:
        spans = [range(size)[part] for part, size in zip(parts, shape, strict=True)]
        if all(isinstance(span, range) and span.step == 1 for span in spans):
            return tuple(span.start for span in spans), tuple(map(len, spans))
    except (TypeError, ValueError, IndexError):
        pass
    raise ArgumentError(f"a window is slices with a step of 1, as in np.s_[0:4, :], not {window}.")
