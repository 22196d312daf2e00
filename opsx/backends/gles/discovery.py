"""Finding the OpenGL ES devices that work, and asking what they can do."""

import dataclasses
import os
from ctypes import byref, c_int, c_int64
from typing import Any

import moderngl

from opsx.backends.gles import egl
from opsx.backends.gles.device import GLESDevice
from opsx.backends.watchdog import heed_watchdog
from opsx.plugin import SOFTWARE, START_UNIT, Capabilities, Device, DeviceError, Kernel, Unavailable

_INSTALL = (
    "Install your GPU's EGL driver, or Mesa "
    "(Debian and Ubuntu: apt install libegl1 libegl-mesa0 libgles2 libgl1-mesa-dri)."
)
_RENDERER, _VERSION = 0x1F01, 0x1F02
_MAX_STORAGE_BLOCK_SIZE, _MAX_STORAGE_BLOCKS, _MAX_STORAGE_BINDINGS = 0x90DE, 0x90DB, 0x90DD
_MAX_INVOCATIONS, _MAX_GROUP_COUNT, _MAX_GROUP_SIZE = 0x90EB, 0x91BE, 0x91BF
_MAX_SHARED_MEMORY, _SM_COUNT_NV, _VIDEO_MEMORY_KIB_NVX = 0x8262, 0x933B, 0x9047
_SOFTWARE_NAMES = ("llvmpipe", "softpipe", "swiftshader")
_UNITS = {"tegra": 8, "nvidia": 128, "radeon": 48, "intel": 16}
_PROBE = Kernel("probe", "#version 310 es\nlayout(local_size_x = 1) in;\nvoid main() {}", 1, ())


def open_devices() -> list[Device | Unavailable]:
    devices: list[Device] = []
    reasons = []
    try:
        displays = egl.displays()
    except DeviceError as error:
        displays, reasons = [], [str(error)]
    for display in displays:
        try:
            devices.append(_open(len(devices), egl.Context(display)))
        except (DeviceError, moderngl.Error) as error:
            reasons.append(str(error))
    if not devices:
        reason = " ".join(dict.fromkeys(reasons)) or "there is no EGL device."
        return [Unavailable("gles", f"{reason} {_INSTALL}")]
    return [*devices, *(Unavailable("gles", reason) for reason in dict.fromkeys(reasons))]


def _open(number: int, context: egl.Context) -> Device:
    with context:
        name, version = (_string(code) for code in (_RENDERER, _VERSION))
        if not version.startswith("OpenGL ES"):
            raise DeviceError(f"{name} gave {version} when asked for OpenGL ES.")
        return device_on(GLESDevice, number, context, _wrap(context))


def device_on(make: type[GLESDevice], number: int, lock: Any, gl: Any) -> Device:
    """Return a device for the current context, once it has compiled a shader."""
    name = _string(_RENDERER)
    software = any(word in name.lower() for word in _SOFTWARE_NAMES)
    capabilities = _capabilities(gl, name, software)
    gl.error  # noqa: B018 - clears what moderngl's desktop queries left behind
    device = make(number, name, "cpu" if software else "gpu", capabilities, lock, gl)
    device.driver = _string(_VERSION)
    device.build([_PROBE])
    return device


def _wrap(context: Any) -> Any:
    # A new context becomes moderngl's default, which belongs to the host application.
    store = moderngl._store  # type: ignore[attr-defined]
    default = store.default_context
    try:
        gl = moderngl.create_context(require=310, standalone=True, context=context)
    finally:
        store.default_context = default
    # "auto" would delete a dropped object in whichever context is current, even the host's.
    gl.gc_mode = "context_gc"
    return gl


def _string(code: int) -> str:
    return bytes(egl.function("glGetString", "si")(code) or b"").decode(errors="replace")


def _integer(code: int) -> int:
    egl.function("glGetInteger64v", "iip")(code, byref(value := c_int64()))
    return value.value


def _along_x(code: int) -> int:
    egl.function("glGetIntegeri_v", "iiip")(code, 0, byref(value := c_int()))
    return value.value


def _guess_units(name: str) -> int:
    """OpenGL ES cannot ask how large a GPU is, and too high a guess costs less than too low."""
    return next((units for word, units in _UNITS.items() if word in name.lower()), 8)


def _capabilities(gl: Any, name: str, software: bool) -> Capabilities:
    def optional(extension: str, code: int) -> int:
        return _integer(code) if extension in gl.extensions else 0

    # Without a figure of its own, a device is taken to share the host's memory.
    memory = 1024 * optional("GL_NVX_gpu_memory_info", _VIDEO_MEMORY_KIB_NVX)
    common = Capabilities(
        # Some drivers' figure overflows, and moderngl's sizes are signed 32-bit integers.
        max_buffer_bytes=min(_integer(_MAX_STORAGE_BLOCK_SIZE) % 2**32 or 2**32, 2**31 - 256),
        max_buffers=min(_integer(_MAX_STORAGE_BLOCKS), _integer(_MAX_STORAGE_BINDINGS), 24),
        max_threads=min(_integer(_MAX_INVOCATIONS), _along_x(_MAX_GROUP_SIZE)),
        max_groups=_along_x(_MAX_GROUP_COUNT),
        shared_bytes=_integer(_MAX_SHARED_MEMORY),
        memory_bytes=memory or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        compute_units=optional("GL_NV_shader_thread_group", _SM_COUNT_NV) or _guess_units(name),
        features=frozenset({"atomic_max"}),
        scarce_shared=True,
        mapped_bytes=2**29 if "nvidia" in name.lower() else None,
        part_alignment=START_UNIT,  # The most that OpenGL may ask of a storage buffer's offset.
    )
    if not software:
        return heed_watchdog(name, common)
    return dataclasses.replace(common, **SOFTWARE, compute_units=len(os.sched_getaffinity(0)))
