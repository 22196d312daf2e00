"""Saying where a call would run, and why."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from opsx.core.device import Device
from opsx.core.errors import ArgumentError, UnsupportedError
from opsx.core.op import Op
from opsx.core.spec import TensorSpec
from opsx.core.trace import tracing
from opsx.runtime import costs, devices, programs
from opsx.runtime.arguments import STAND_IN_SIZE
from opsx.runtime.calls import Call
from opsx.runtime.executable import Executable
from opsx.runtime.feeds import as_feed, require_mapping
from opsx.runtime.model import Model
from opsx.runtime.placement import Attempt, Placement
from opsx.runtime.plan import call_of, rehearse
from opsx.runtime.report import report
from opsx.runtime.tensor import Tensor


def explain(op: Op[..., Any] | Model, /, *args: Any, **kwargs: Any) -> str:
    """Describe where a call would run, and why.

    For an operator, the arguments are as for `validate`, and the answer lists every candidate,
    the one that wins, and each refusal's reason. For a jit function it also lists the kernels,
    what each fused, the copies and the peak memory. Nothing is compiled or run.

    For a model, pass its feeds, a spec for each, or nothing to take the sizes in the file. A model
    whose work depends on its data is run once, on zeros where there is only a spec.
    """
    if isinstance(op, Model):
        return _explain_model(op, *args, **kwargs)
    call = call_of(op, args, kwargs)
    request, trace, traced, outputs = rehearse(call)
    winner, verdict = None, "No permitted device accepts it."
    try:
        choice = request.place(trace, traced).choices[0]
        winner = choice.device
        verdict = f"It runs on {winner}: {_why(call, winner, bool(choice.refusals))}."
    except UnsupportedError:
        pass

    inputs = ", ".join(str(value.spec) for value in traced.graph.inputs)
    lines = [f"{op.name}({inputs}) -> {', '.join(map(str, outputs))}", verdict]
    preferred = [item for item in request.preference.devices if isinstance(item, Device)]
    with tracing(trace):
        expected = costs.estimate(traced.graph) if call.by_cost else {}
    for device in dict.fromkeys([*preferred, *devices.devices()]):
        with tracing(trace):
            attempt = Placement(request.preference).attempt(op.name, traced.graph.nodes(), device)
        lines += _describe(attempt, expected.get(device), chosen=device is winner)
    lines += [f"  {item.name}: unavailable: {item.reason}" for item in devices.unavailable()]
    if winner and not call.op.runs_whole:
        with programs.unbuilt():
            lines.append(str(report(call.prepare().executable)))
    return "\n".join(lines)


def _explain_model(model: Model, feeds: Mapping[str, Any] | None = None) -> str:
    given = {} if feeds is None else feeds
    require_mapping(given, model.inputs)
    feeds = {name: _sample(model, name, x) for name, x in {**model.inputs, **given}.items()}
    inputs = ", ".join(f"{name!r} {TensorSpec(np.shape(x), x.dtype)}" for name, x in feeds.items())
    lines = [f"A model of {inputs} on {model.device} ({model.device.name}): {model.reason}."]
    for part in model.parts(feeds):
        if isinstance(part, Executable):
            lines += [str(report(part))] if part.blueprint.steps else []
        else:
            lines.append(f"The host reads a tensor for {part.label}, which runs by itself.")
    return "\n".join(lines)


def _sample(model: Model, name: str, item: Any) -> Any:
    if item is None:
        raise ArgumentError(f"input {name!r} needs an array or a TensorSpec, to give its shape.")
    if not isinstance(item, TensorSpec):
        return item if isinstance(item, Tensor) else as_feed(name, item, model.inputs.get(name))
    # A batch is the likeliest first dimension.
    shape = (
        n if isinstance(n, int) else STAND_IN_SIZE if at else 1 for at, n in enumerate(item.shape)
    )
    return np.zeros(tuple(shape), item.dtype)


def _why(call: Call, winner: Device, fell_back: bool) -> str:
    if fell_back:
        return "a fallback, since the devices that were asked for refuse"
    if winner is call.device:
        return "device= names it"
    if winner is call.home:
        return "the tensors are there"
    if winner in call.preference.devices:
        return "the first preferred device that accepts"
    if call.by_cost:
        return "of those that accept, its expected time is the least, copies included"
    return "the best device that accepts"


def _describe(attempt: Attempt, nanoseconds: int | None, *, chosen: bool) -> list[str]:
    head = f"{'*' if chosen else ' '} {attempt.device} ({attempt.device.name})"
    if attempt.refusal:
        return [f"{head}: refuses: {attempt.refusal}"]
    cost = f"; expected to take {nanoseconds / 1000:,.0f} µs" if nanoseconds else ""
    used = dict.fromkeys(placed.implementation.name for placed in attempt.placed)
    return [
        f"{head}: accepts, with {', '.join(used) or 'a copy'}{cost}",
        *(f"    passed over {reason}" for reason in dict.fromkeys(attempt.declined)),
    ]
