"""`opsx devices`."""

from dataclasses import asdict
from typing import Any

import opsx
from opsx.cli.output import AsJson, print_json, print_table


def devices(as_json: AsJson = False) -> None:
    """List the devices, best first, and say why any backend or plugin is unavailable."""
    found, problems = opsx.devices(), opsx.unavailable()
    if as_json:
        print_json({"devices": [*map(_describe, found)], "unavailable": [*map(asdict, problems)]})
        return
    print_table(("Device", "Kind", "Name", "Units", "Memory", "float64"), map(_row, found))
    if problems:
        print()
        print_table(("Unavailable", "Reason"), ((each.name, each.reason) for each in problems))


def _describe(device: opsx.Device) -> dict[str, Any]:
    identity = {key: getattr(device, key) for key in ("id", "backend", "name", "kind")}
    return identity | {"capabilities": asdict(device.capabilities)}


def _row(device: opsx.Device) -> tuple[object, ...]:
    has = device.capabilities
    size = has.compute_units, f"{has.memory_bytes / 2**30:.1f} GiB"
    doubles = "yes" if "float64" in map(str, has.dtypes) else "no"
    return (
        device.id,
        device.kind,
        device.name,
        *(("", "") if device.backend == "ref" else size),
        doubles,
    )
