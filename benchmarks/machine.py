"""What a run was made on, and with."""

import contextlib
import datetime
import importlib.metadata
import platform
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import opsx
from benchmarks.contenders import THREADS, torch_place


def describe(device: opsx.Device, peers: Sequence[str]) -> dict[str, Any]:
    versions = {"Python": platform.python_version(), "opsx": opsx.__version__}
    for peer in peers:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[peer] = importlib.metadata.version(peer)
    module = getattr(sys.modules["__main__"].__spec__, "name", "").removesuffix(".__main__")
    return {
        "date": datetime.date.today().isoformat(),
        "command": re.sub(
            r" --json[ =]\S+", "", shlex.join(["python", "-m", module, *sys.argv[1:]])
        ),
        "device": device.id,
        "name": device.name,
        "kind": device.kind,
        "driver": getattr(device, "driver", ""),
        "processor": _processor(),
        "threads": THREADS,
        "torch_place": torch_place(device),
        "versions": versions,
    }


def _processor() -> str:
    with contextlib.suppress(OSError):
        if found := re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return platform.processor() or platform.machine()
