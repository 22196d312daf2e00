"""What a call on NumPy arrays is expected to cost on each device, copies included.

The estimate rests on the device's kind and capabilities and not on timings, so the choice is the
same in every run. All figures are integers, in nanoseconds or per microsecond, so that they can be
worked out from sizes that vary.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from opsx.core.device import Device
from opsx.core.graph import Graph
from opsx.kernels.driver import KernelDevice
from opsx.runtime import devices
from opsx.runtime.placement import Placed, Placement


@dataclass(frozen=True)
class Speeds:
    call: int
    """The fixed time of a call, with the wait for its result."""
    step: int
    """That of each array that is copied, and each kernel or NumPy function."""
    copied: int
    """Bytes per microsecond, between the host and the device."""
    streamed: int
    """Bytes per microsecond, in the device's own memory."""
    simple: int
    """Elementwise additions per microsecond."""
    products: int
    """The operations of a matrix product per microsecond."""
    fuses: bool = True


def speeds_of(device: Device) -> Speeds:
    units, capabilities = device.capabilities.compute_units, device.capabilities
    if not isinstance(device, KernelDevice):
        return Speeds(8_000, 3_000, 20_000, 5_000, 6_000, 30_000, fuses=False)
    if device.kind != "cpu":
        copied = 10_000 if device.backend == "cl" else 5_000
        return Speeds(20_000, 12_000, copied, 15_000 * units, 60_000 * units, 150_000 * units)
    if capabilities.lockstep > 1:  # Software that imitates a GPU.
        return Speeds(60_000, 15_000, 10_000, 1_200 * units, 4_000 * units, 2_000 * units)
    per_core = 1_500 * capabilities.vector_bytes
    return Speeds(25_000, 5_000, 200_000, 15_000 * units, per_core * units // 2, per_core * units)


def _nanoseconds(speeds: Speeds, graph: Graph, placed: Sequence[Placed]) -> int:
    arrays = [value for value in (*graph.inputs, *graph.outputs) if not value.on_host]
    boundary = sum(value.nbytes for value in arrays)
    steps, streamed, simple, products = len(arrays) + 1, boundary, 0, 0
    for each in placed:
        rule, output = each.rule, each.node.outputs[0]
        if rule is not None:
            products += rule.operations(each.inputs, output)
            simple += rule.effort(each.inputs, output)
        if rule is None or rule.is_heavy or not speeds.fuses:
            steps += 1
            streamed += output.nbytes + sum(x.nbytes for x in each.inputs) * (not speeds.fuses)
    rates = speeds.copied, speeds.streamed, speeds.simple, speeds.products
    amounts = zip((boundary, streamed, simple, products), rates, strict=True)
    return (
        speeds.call + steps * speeds.step + sum(1000 * amount // rate for amount, rate in amounts)
    )


def estimate(graph: Graph) -> dict[Device, int]:
    """Return each device's expected nanoseconds, the quickest first. Use it inside the trace."""
    found, nodes = devices.devices(), graph.nodes()
    # The rules of any device that can lower the graph tell how much work it is.
    attempts = (Placement(devices.Preference()).attempt("", nodes, device) for device in found)
    placed = next((attempt.placed for attempt in attempts if attempt.refusal is None), [])
    costs = {device: _nanoseconds(speeds_of(device), graph, placed) for device in found}
    return dict(sorted(costs.items(), key=lambda item: item[1]))
