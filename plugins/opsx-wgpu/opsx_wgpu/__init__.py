"""The `wgpu` backend of opsx: WGSL compute shaders on Vulkan, Metal or Direct3D."""

from collections.abc import Iterable

from opsx.plugin import Device, Unavailable, hookimpl

OPSX_API_VERSION = 1


@hookimpl
def opsx_devices() -> Iterable[Device | Unavailable]:
    try:
        from opsx_wgpu.discovery import open_devices
    except (ImportError, OSError) as error:
        return [Unavailable("wgpu", f"wgpu does not load ({error}). Run: pip install wgpu")]
    return open_devices()
