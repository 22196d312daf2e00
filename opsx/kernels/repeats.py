"""Recognising a group that repeats another, as a model's layers do, to write it only once."""

import dataclasses
import hashlib
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from opsx.core.graph import Value
from opsx.core.sizes import identity, varies
from opsx.kernels.fusion import Group
from opsx.kernels.job import Call, Target
from opsx.kernels.layout import Layouts


def describe(
    group: Group, layouts: Layouts, target: Target, spell: Callable[[Any], Any] = identity
) -> tuple[Hashable, list[Value]]:
    """Return all that a group's kernels depend on, and the values that its calls may name."""
    numbers: dict[Value, int] = {}
    facts: list[Any] = []

    def number(value: Value | None) -> int | None:
        if value is None or value in numbers:
            return None if value is None else numbers[value]
        numbers[value] = len(numbers)
        whole, *place = layouts.parts.get(value, (None,))
        literal = repr(value.data) if value.is_literal else None
        related = whole, target.halves.get(value), target.overwrites.get(value)
        orders = layouts.natural(value), layouts.stored(value)
        sizes = spell((value.shape, *place))
        facts.append(
            (sizes, value.dtype.str, value.on_host, literal, orders, *map(number, related))
        )
        return numbers[value]

    wiring = [
        (task.kind, repr(spell(task.attributes)), *map(number, (task.output, *task.inputs)))
        for task in group.tasks
    ]
    return (tuple(wiring), tuple(facts)), list(numbers)


def name(group: Group, layouts: Layouts, target: Target) -> str:
    """Return a name for a group at its present sizes, which is the same in every process."""
    description, _ = describe(group, layouts, target, _as_number)
    return hashlib.sha256(repr(description).encode()).hexdigest()[:24]


def _as_number(item: Any) -> Any:
    if type(item) is tuple:
        return tuple(map(_as_number, item))
    return f"about {item}" if varies(item) else item


def repeated(
    calls: Sequence[Call], renamed: dict[Value, Value], fused: Sequence[str]
) -> list[Call]:
    """Return the calls on other values. A value that is not renamed is scratch memory."""

    def rename(item: Any) -> Any:
        if not isinstance(item, Value):
            return item
        return renamed.setdefault(item, Value(item.shape, item.dtype))

    return [
        dataclasses.replace(
            call,
            arguments=[*map(rename, call.arguments)],
            reads=[*map(rename, call.reads)],
            writes=[*map(rename, call.writes)],
            fused=fused,
        )
        for call in calls
    ]
