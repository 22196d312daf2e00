"""GPUs whose drivers reset a dispatch that runs for about half a second."""

import dataclasses
import re

from opsx.plugin import WATCHDOG, Capabilities

_SMALL_GPUS = re.compile(
    r"v3d|videocore|mali|immortalis|adreno|\bfd\d{3}|powervr|vivante|tegra", re.IGNORECASE
)


def heed_watchdog(name: str, capabilities: Capabilities) -> Capabilities:
    """Keep dispatches short if the device's name is that of a phone's or a small board's GPU."""
    if not _SMALL_GPUS.search(name):
        return capabilities
    return dataclasses.replace(capabilities, **WATCHDOG)
