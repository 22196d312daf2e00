"""The `cl` backend: OpenCL 1.2 and later, through pyopencl."""

from collections.abc import Iterable

from opsx.plugin import Device, Unavailable, hookimpl

OPSX_API_VERSION = 1


@hookimpl
def opsx_devices() -> Iterable[Device | Unavailable]:
    try:
        from opsx.backends.cl.discovery import open_devices
    except ImportError as error:
        return [Unavailable("cl", f"pyopencl does not load ({error}). Run: pip install pyopencl")]
    return open_devices()
