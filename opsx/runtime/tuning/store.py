"""The file of winners: one for each device and driver."""

import contextlib
import functools
import hashlib
import json
import logging
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from opsx.core.device import Device
from opsx.kernels.choices import Tunable

FORMAT = 1

_log = logging.getLogger("opsx")


class Store:
    """A damaged or unwritable file costs only its tuning. One of a newer format is left alone."""

    def __init__(self, device: Device) -> None:
        import platformdirs

        modifiers = device.id.partition("+")[2]
        self._owner = {"backend": device.backend, "device": device.name, "driver": device.driver}
        self._owner |= {"modifiers": modifiers} if modifiers else {}
        digest = hashlib.sha256(json.dumps(self._owner).encode()).hexdigest()[:12]
        slug = re.sub(r"[^a-z0-9]+", "-", f"{device.backend} {device.name}".lower())[:40]
        self.path = platformdirs.user_data_path("opsx") / "tuning" / f"{slug}-{digest}.json"
        self.entries = self._read() or {}

    def _read(self) -> dict[str, Any] | None:
        try:
            content = json.loads(self.path.read_bytes())
            if content["format"] != FORMAT:
                return None
            return {
                key: entry
                for key, entry in content["kernels"].items()
                if all(isinstance(pick, str) for pick in entry["picks"].values())
            }
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return {}

    def picks(self, work: Sequence[Tunable]) -> Mapping[str, Mapping[str, str]]:
        entries = {each.key: self.entries.get(each.key) for each in work}
        return {key: entry["picks"] for key, entry in entries.items() if entry and entry["picks"]}

    def add(self, entries: Mapping[str, Any]) -> None:
        """Keep the entries, with whatever other processes have stored meanwhile."""
        stored = self._read()
        self.entries = {**self.entries, **(stored or {}), **entries}
        if stored is None:
            _log.warning("%s was written by a newer opsx, so this tuning is not kept.", self.path)
            return
        content = {"format": FORMAT, **self._owner, "kernels": self.entries}
        try:
            _replace(self.path, json.dumps(content, indent=1))
        except OSError as error:
            _log.warning("cannot keep the tuning in %s: %s", self.path, error.strerror)


def _replace(path: Path, text: str) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(dir=path.parent)
    try:
        with open(handle, "w") as file:
            file.write(text)
        os.replace(name, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(name)


@functools.cache
def store_of(device: Device) -> Store:
    return Store(device)
