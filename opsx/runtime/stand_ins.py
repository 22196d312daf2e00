"""Sizes for the dimensions that are names, at which a call is validated and first compiled.

One size does not suit every call: a weight may dictate another, or the tensors may outgrow the
device. The decisions that a trace took on its sizes tell which others are worth a try.
"""

import dataclasses
import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from opsx.core.errors import Error, UnsupportedError
from opsx.core.graph import Value
from opsx.core.sizes import SizeTable, identity, varies
from opsx.core.spec import TensorSpec
from opsx.core.trace import Trace
from opsx.runtime import devices
from opsx.runtime.arguments import STAND_IN_SIZE, free_dimensions
from opsx.runtime.calls import Call
from opsx.runtime.planner import Traced

Sizes = dict[Hashable, int]

_MOST_TRACES, _MOST_PROBES = 16, 4
_USUAL_SIZES = (*range(2, 257), *(base << n for n in range(7, 13) for base in (3, 4)))


def settle(call: Call) -> None:
    """Give the call stand-ins at which its arguments agree, and its devices accept it."""
    call.fix_sizes()
    call.stand_ins = dict.fromkeys(_dimensions(call), STAND_IN_SIZE)
    if call.stand_ins:
        call.stand_ins = _small_enough(call, _agreeable(call, call.stand_ins))


def output_specs(call: Call, trace: Trace, traced: Traced) -> tuple[TensorSpec, ...]:
    """Return the specs of the results. A size that an input named keeps its name."""
    specs = _specs(call, traced)
    # A size may equal a number, or an input's, only by the chance of the stand-ins.
    near = {n + step for n in trace.sizes.numbers() for step in (-1, 1)}
    for sizes in _turns(call, call.stand_ins, trace.sizes, near)[:_MOST_PROBES]:
        if other := _try(call, sizes)[1]:
            specs = tuple(map(_common, specs, (*_specs(call, other), *specs)))
    return specs


def _specs(call: Call, traced: Traced) -> tuple[TensorSpec, ...]:
    names = {}
    for item, value in zip(call.inputs, traced.graph.inputs, strict=False):
        for given, size in zip(getattr(item, "shape", ()), value.shape, strict=True):
            names[identity(size)] = given

    def spec(value: Value) -> TensorSpec:
        shape = (names.get(identity(n)) if varies(n) else n for n in value.shape)
        return TensorSpec(shape, value.dtype)

    return tuple(map(spec, traced.graph.outputs))


def _common(spec: TensorSpec, other: TensorSpec) -> TensorSpec:
    if spec.ndim != other.ndim:
        return spec
    pairs = zip(spec.shape, other.shape, strict=True)
    return TensorSpec((a if a == b else None for a, b in pairs), spec.dtype)


def _dimensions(call: Call) -> list[Hashable]:
    """Return the free dimensions, in the order of the inputs of a trace's table."""
    return [key for item in (*call.inputs, call.outs[0]) for key in free_dimensions(item).values()]


def _try(call: Call, sizes: Sizes) -> tuple[SizeTable, Traced | None]:
    """Trace at these sizes. If that fails, the table still holds the decisions that led there."""
    tables, before = [SizeTable()], call.stand_ins
    call.stand_ins = sizes
    try:
        request = call.request()

        def body(trace: Trace, values: list[Value]) -> Traced:
            tables.append(trace.sizes)
            return request.body(trace, values)

        traced = dataclasses.replace(request, body=body).trace(guess_sizes=call.op.runs_whole)[1]
    except (Error, ValueError, AssertionError):  # A jit function may check its sizes itself.
        traced = None
    finally:
        call.stand_ins = before
    return tables[-1], traced


def _agreeable(call: Call, start: Sizes) -> Sizes:
    """Search for sizes at which the trace succeeds, by reversing its latest decisions."""
    pending = [start, *({**start, name: 1} for name in start)]
    tried: list[Sizes] = []
    while pending and len(tried) < _MOST_TRACES:
        if (sizes := pending.pop(0)) not in tried:
            tried.append(sizes)
            table, traced = _try(call, sizes)
            if traced:
                return sizes
            choices = {*_USUAL_SIZES, *(n + step for n in table.numbers() for step in (0, 1))}
            pending[:0] = _turns(call, sizes, table, choices)[:2]
    return start


def _moves(sizes: Sizes) -> Iterator[Sequence[Hashable]]:
    """Yield the dimensions that may change together: each one, and then those that are equal."""
    free = [name for name, size in sizes.items() if size > 1]
    yield from ([name] for name in free)
    for size in dict.fromkeys(sizes[name] for name in free):
        if len(equal := [name for name in free if sizes[name] == size]) > 1:
            yield equal


def _first_reversed(order: Sequence[Hashable], table: SizeTable, sizes: Sizes) -> int | None:
    inputs = [sizes[name] for name in order if sizes[name] > 1]
    return table.first_reversed([*inputs, *table.inputs()[len(inputs) :]])


def _turns(call: Call, sizes: Sizes, table: SizeTable, choices: Iterable[int]) -> list[Sizes]:
    """Return, for each decision from the last, nearby sizes that reverse it and no earlier one."""
    found: dict[int, Sizes] = {}
    order, usable = _dimensions(call), sorted(n for n in choices if 1 < n <= 2**20)
    for names in _moves(sizes) if table.inputs() else ():
        present = sizes[names[0]]
        for size in sorted(usable, key=lambda n: abs(n - present)):
            moved = sizes | dict.fromkeys(names, size)
            if (decision := _first_reversed(order, table, moved)) is not None:
                found.setdefault(decision, moved)
    return [found[decision] for decision in sorted(found, reverse=True)]


def _small_enough(call: Call, sizes: Sizes) -> Sizes:
    """Halve the sizes for as long as a better device might then accept the work."""
    order, best = _dimensions(call), (math.inf, sizes)
    for _ in range(_MOST_TRACES):
        call.stand_ins = sizes
        best = min(best, (_distance(call), sizes), key=lambda pair: pair[0])
        if best[0] == 0:
            break
        table, traced = _try(call, sizes)
        halved = sizes
        for names in _moves(sizes) if traced else ():
            moved = halved | {name: max(sizes[name] // 2, 2) for name in names}
            halved = moved if _first_reversed(order, table, moved) is None else halved
        if halved == sizes:
            break
        sizes = halved
    return best[1]


def _distance(call: Call) -> float:
    """Tell how far down the order of devices the work would go, added up over its parts."""
    with suppress(UnsupportedError):
        request = call.request()
        preferred: list[Any] = list(request.preference.devices)
        choices = request.place(*request.trace(guess_sizes=call.op.runs_whole)).choices
        if any(choice.device not in preferred for choice in choices):
            preferred += devices.devices()
        return sum(preferred.index(choice.device) for choice in choices)
    return math.inf
