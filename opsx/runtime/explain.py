"""Saying where a call would run, and why."""

from typing import Any

from opsx.core.device import Device
from opsx.core.errors import UnsupportedError
from opsx.core.op import Op
from opsx.core.trace import tracing
from opsx.runtime import devices
from opsx.runtime.calls import Call
from opsx.runtime.placement import Attempt, Placement
from opsx.runtime.plan import call_of, output_specs


def explain(op: Op[..., Any], /, *args: Any, **kwargs: Any) -> str:
    """Describe every candidate for a call, the one that wins, and each refusal's reason.

    The arguments are as for `validate`. Nothing is compiled or run.
    """
    call = call_of(op, args, kwargs)
    call.fix_sizes()
    request = call.request()
    trace, traced = request.trace(guess_sizes=True)
    winner, verdict = None, "No permitted device accepts it."
    try:
        choice = request.place(trace, traced).choices[0]
        winner = choice.device
        verdict = f"It runs on {winner}: {_why(call, winner, bool(choice.refusals))}."
    except UnsupportedError:
        pass

    inputs = ", ".join(str(value.spec) for value in traced.graph.inputs)
    lines = [f"{op.name}({inputs}) -> {', '.join(map(str, output_specs(call, traced)))}", verdict]
    preferred = [item for item in request.preference.devices if isinstance(item, Device)]
    for device in dict.fromkeys([*preferred, *devices.devices()]):
        with tracing(trace):
            attempt = Placement(request.preference).attempt(op.name, traced.graph.nodes(), device)
        lines += _describe(attempt, chosen=device is winner)
    lines += [f"  {item.name}: unavailable: {item.reason}" for item in devices.unavailable()]
    return "\n".join(lines)


def _why(call: Call, winner: Device, fell_back: bool) -> str:
    if fell_back:
        return "a fallback, since the devices that were asked for refuse"
    if winner is call.device:
        return "device= names it"
    if winner is call.home:
        return "the tensors are there"
    if winner in call.preference.devices:
        return "the first preferred device that accepts"
    return "the best device that accepts"


def _describe(attempt: Attempt, *, chosen: bool) -> list[str]:
    head = f"{'*' if chosen else ' '} {attempt.device} ({attempt.device.name})"
    if attempt.refusal:
        return [f"{head}: refuses: {attempt.refusal}"]
    used = dict.fromkeys(placed.implementation.name for placed in attempt.placed)
    return [
        f"{head}: accepts, with {', '.join(used) or 'a copy'}",
        *(f"    passed over {reason}" for reason in dict.fromkeys(attempt.declined)),
    ]
