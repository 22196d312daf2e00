"""Compiled programs on disk, where damage or a read-only home costs only time.

pyopencl's own caches are left out: they hold pickles, raise when they are damaged, and stall behind
the lock file of a process that was killed.
"""

import contextlib
import functools
import hashlib
import os
import tempfile
from collections.abc import Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import platformdirs
import pyopencl as cl
from pyopencl.characterize import has_src_build_cache

MAX_ENTRIES = 64
"""In each of 256 folders."""

_OURS = ContextVar("opsx_making_kernel", default=False)


class Entry:
    """A file that holds what was last written whole, or else nothing."""

    def __init__(self, *key: str) -> None:
        name = hashlib.sha256(repr(key).encode()).hexdigest()
        self._path = platformdirs.user_cache_path("opsx") / "cl" / name[:2] / name[2:]

    def exists(self) -> bool:
        return os.path.exists(self._path)

    def read(self) -> bytes | None:
        try:
            stored = self._path.read_bytes()
        except OSError:
            return None
        return stored[32:] if stored[:32] == hashlib.sha256(stored[32:]).digest() else None

    def write(self, content: bytes) -> None:
        folder = self._path.parent
        with contextlib.suppress(OSError):
            folder.parent.mkdir(0o700, parents=True, exist_ok=True)
            folder.mkdir(0o700, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
                file.write(hashlib.sha256(content).digest() + content)
            os.replace(file.name, self._path)
            for oldest in sorted(folder.iterdir(), key=os.path.getmtime)[:-MAX_ENTRIES]:
                oldest.unlink()


def entry_for(device: Any, source: str, options: Sequence[str], *more: str) -> Entry:
    driver = device.platform.version, device.name, device.version, device.driver_version
    forced = os.environ.get("PYOPENCL_BUILD_OPTIONS", "")
    return Entry(*driver, *options, forced, source, *more)


def build(context: Any, device: Any, source: str, options: list[str]) -> Any:
    """Build a program. Its binary is kept, unless the driver has a cache of its own."""
    uncached: Any = {"cache_dir": False}
    if has_src_build_cache(device) or "PYOPENCL_NO_CACHE" in os.environ:
        return cl.Program(context, source).build(options, [device], **uncached)
    entry = entry_for(device, source, options)
    if binary := entry.read():
        with contextlib.suppress(cl.Error):
            return cl.Program(context, [device], [binary]).build(options)
    program = cl.Program(context, source).build(options, [device], **uncached)
    with contextlib.suppress(cl.Error):
        entry.write(program.binaries[program.devices.index(device)])
    return program


def new_kernel(program: Any, name: str) -> Any:
    """Return a kernel without the Python caller that pyopencl generates and stores for each."""
    _spare_our_kernels()
    token = _OURS.set(True)
    try:
        return cl.Kernel(program, name)
    finally:
        _OURS.reset(token)


@functools.cache
def _spare_our_kernels() -> None:
    try:
        from pyopencl import invoker
    except Exception:  # It opens its database when it is imported.
        cl._PYOPENCL_NO_CACHE = True
        from pyopencl import invoker
    usual = invoker.generate_enqueue_and_set_args

    def generate(*args: Any, **kwargs: Any) -> Any:
        return (None, None) if _OURS.get() else usual(*args, **kwargs)  # type: ignore[no-untyped-call]

    invoker.generate_enqueue_and_set_args = generate


def is_writable(folder: Path) -> bool:
    """Tell whether files can be made in a folder, which need not exist yet."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.exists(path))
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)
