"""The `gles` backend: compute shaders of OpenGL ES 3.1, through moderngl on an EGL context."""

from collections.abc import Iterable

from opsx.plugin import Device, Unavailable, hookimpl

OPSX_API_VERSION = 1


@hookimpl
def opsx_devices() -> Iterable[Device | Unavailable]:
    try:
        from opsx.backends.gles.discovery import open_devices
    except ImportError as error:
        return [Unavailable("gles", f"moderngl does not load ({error}). Run: pip install moderngl")]
    return open_devices()
