"""Placement: the device and the implementation that run each node of a graph."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from opsx.core import sizes
from opsx.core.device import Device
from opsx.core.graph import Graph, Node, Value, nodes_between
from opsx.core.implementation import Implementation
from opsx.core.spec import Status
from opsx.core.trace import active
from opsx.kernels.lowering import Lowering, Rewrite, Rule, Task
from opsx.ops.views import _copy
from opsx.runtime import devices
from opsx.runtime.constants import Folder


@dataclass(eq=False)
class Placed:
    """A node that one implementation runs, with the values that it really reads."""

    node: Node
    inputs: tuple[Value, ...]
    device: Device
    implementation: Implementation
    rule: Rule | None
    """None if the implementation is opaque."""
    origin: str
    """The operator that the user or the model called, of which this may be a part."""

    def task(self, inputs: tuple[Value, ...]) -> Task:
        """Return a lowered node as the kernel generator takes it."""
        assert self.rule is not None
        node, function = self.node, self.node.op.function
        kind = f"{function.__module__}.{function.__qualname__} {self.implementation.priority}"
        return Task(
            self.origin, inputs, node.outputs[0], self.rule, kind, (*node.attributes.values(),)
        )


@dataclass
class Attempt:
    """What some nodes would come to on one device."""

    device: Device
    origin: str
    renamed: ChainMap[Value, Value]
    seen: ChainMap[Any, tuple[Value, ...]]
    placed: list[Placed] = field(default_factory=list)
    declined: list[str] = field(default_factory=list)
    """The reasons of implementations that were passed over."""
    refusal: str | None = None


@dataclass(frozen=True)
class Choice:
    """Where an operator went, and the refusals that made that a fallback."""

    name: str
    device: Device
    refusals: Sequence[str]


class Placement:
    """Places the nodes of one graph, in order. It must be used inside the graph's trace."""

    def __init__(self, preference: devices.Preference, moved: Mapping[Node, Device] = {}) -> None:
        self.preference, self._moved = preference, moved
        self.device_of: dict[Node, Device] = {}
        self.folder = Folder()
        self.placed: list[Placed] = []
        self.choices: list[Choice] = []
        self.outputs: list[Value] = []
        self._renamed: dict[Value, Value] = {}
        self._seen: dict[Any, tuple[Value, ...]] = {}

    def place_graph(self, graph: Graph, whole: str | None = None) -> None:
        """Place each node by itself; or, for the one operator named `whole`, all together."""
        nodes = graph.nodes()
        for group in [nodes] if whole else [[node] for node in nodes]:
            self._place(
                whole or group[0].op.name, group, None if whole else self._moved.get(group[0])
            )
            self.device_of.update(dict.fromkeys(group, self.choices[-1].device))
        owned = {output for placed in self.placed for output in placed.node.outputs}
        for output in map(self._resolve, graph.outputs):
            # A result never aliases an input, a constant or another result.
            if output not in owned:
                source, output = output, _copy(output)
                output.known = False
                last = self.choices[-1].device if whole and self.choices else None
                self._place(whole or "copy", nodes_between([source], [output]), last, fresh=True)
                output = self._resolve(output)
            owned.discard(output)
            self.outputs.append(output)

    def _resolve(self, value: Value) -> Value:
        return self._renamed.get(value, value)

    def _place(
        self, name: str, nodes: list[Node], first: Device | None = None, *, fresh: bool = False
    ) -> None:
        attempts: list[Attempt] = []

        def refusal(device: Device) -> str | None:
            attempts.append(self.attempt(name, nodes, device, fresh=fresh))
            return attempts[-1].refusal

        device, refusals = devices.choose(name, self.preference.led_by(first), refusal)
        self._renamed.update(attempts[-1].renamed.maps[0])
        self._seen.update(attempts[-1].seen.maps[0])
        self.placed += attempts[-1].placed
        self.choices.append(Choice(name, device, refusals))

    def attempt(
        self, name: str, nodes: list[Node], device: Device, *, fresh: bool = False
    ) -> Attempt:
        """Find out how `device` would run the nodes, or why it would not, and change nothing."""
        seen = ChainMap({}, {} if fresh else self._seen)
        attempt = Attempt(device, name, ChainMap({}, self._renamed), seen)
        self._expand_all(nodes, attempt)
        return attempt

    def _expand_all(self, nodes: list[Node], attempt: Attempt) -> None:
        for node in nodes:
            # A composite's node can be met again inside one that returned its result.
            if attempt.refusal is None and node.outputs[0] not in attempt.renamed:
                self._expand(node, attempt)

    def _expand(self, node: Node, attempt: Attempt) -> None:
        inputs = tuple(attempt.renamed.get(value, value) for value in node.inputs)
        if node.decomposition is None:
            key = _identity(node, inputs)
            results = attempt.seen.setdefault(key, node.outputs)
            if results is not node.outputs or self.folder.fold(node, inputs):
                return self._rename(node, results, attempt)

        reasons = []
        for implementation in devices.registry().implementations(node.op, attempt.device):
            status = _validate(implementation, node, attempt.device)
            if status:
                return self._accept(node, inputs, implementation, attempt)
            reasons.append(str(status.reason))
            attempt.declined.append(f"{implementation.name} for {node.op.name}: {status.reason}")
        if node.decomposition is None:
            attempt.refusal = " ".join(reasons) or f"it has no implementation of {node.op.name}."
        else:
            self._replace(node, node.decomposition, attempt)

    def _accept(
        self, node: Node, inputs: tuple[Value, ...], chosen: Implementation, attempt: Attempt
    ) -> None:
        rule: Any = None
        if isinstance(chosen, Lowering):
            rule = chosen.lower(node.signature(), attempt.device.capabilities)
        if isinstance(rule, Rewrite):
            results = rule.trace(*node.inputs)
            results = results if isinstance(results, tuple) else (results,)
            self._replace(node, tuple(map(active().capture, results)), attempt)
        else:
            attempt.placed.append(
                Placed(node, inputs, attempt.device, chosen, rule, attempt.origin)
            )
            self._rename(node, node.outputs, attempt)

    def _replace(self, node: Node, results: tuple[Value, ...], attempt: Attempt) -> None:
        self._expand_all(nodes_between(node.inputs, results), attempt)
        self._rename(node, results, attempt)

    def _rename(self, node: Node, results: tuple[Value, ...], attempt: Attempt) -> None:
        for output, result in zip(node.outputs, results, strict=True):
            attempt.renamed[output] = attempt.renamed.get(result, result)


def _validate(implementation: Implementation, node: Node, device: Device) -> Status:
    signature = node.signature(pinned=not isinstance(implementation, Lowering))
    return implementation.validate(signature, device)


def is_claimed(preference: devices.Preference, node: Node) -> bool:
    """Tell whether an outside plugin would take the node, on a device that it may go to first."""
    return any(
        _validate(implementation, node, device)
        for device in preference.devices or devices.devices()[:1]
        if isinstance(device, Device)
        for implementation in devices.registry().overrides(node.op, device)
    )


def place(graph: Graph, preference: devices.Preference, whole: str | None) -> Placement:
    """Place a graph, with no copies to and fro for the work between two parts that moved."""
    placement = Placement(preference)
    placement.place_graph(graph, whole)
    if moved := _stranded(graph, placement):
        placement = Placement(preference, moved)
        placement.place_graph(graph, whole)
    return placement


def _stranded(graph: Graph, placement: Placement) -> dict[Node, Device]:
    """Find the elementwise nodes whose inputs and readers are all on one other device.

    Heavier work stays where it was asked for, since there it repays the copies.
    """
    device_of = placement.device_of
    if len(set(device_of.values())) < 2:
        return {}
    usual = devices.first_choice(placement.preference)
    heavy = {p.origin for p in placement.placed if p.rule and p.rule.is_heavy}
    moved: dict[Node, Device] = {}
    readers: dict[Node | None, list[Node | None]] = {x.node: [None] for x in graph.outputs}
    for node, device in device_of.items():
        sources = [x.node for x in node.inputs if not (x.known or x.on_host)]
        places = {source and moved.get(source, device_of[source]) for source in sources}
        for source in sources:
            readers.setdefault(source, []).append(node)
        other = places.pop() if len(places) == 1 else None
        if device is usual and other and other is not usual and node.op.name not in heavy:
            moved[node] = other
    for node in reversed(list(moved)):
        if any(
            (r and moved.get(r, device_of[r])) is not moved[node] for r in readers.get(node, ())
        ):
            del moved[node]
    return moved


def _identity(node: Node, inputs: tuple[Value, ...]) -> Any:
    """Return a key that two primitives share only if they compute the same thing."""
    sources = tuple((repr(x.data), x.dtype) if x.is_literal else id(x) for x in inputs)
    return node.op, sources, repr(sizes.identity(tuple(node.attributes.values())))
