"""Finding the OpenCL devices that work, and asking what they can do."""

import contextlib
import mmap
from typing import Any

import numpy as np
import pyopencl as cl

from opsx.backends.cl import dots, pocl
from opsx.backends.cl.device import OpenCLDevice
from opsx.backends.cl.host import HostDevice
from opsx.backends.cl.integrated import IntegratedDevice
from opsx.backends.cl.relay import RelayDevice, can_relay
from opsx.backends.watchdog import heed_watchdog
from opsx.plugin import (
    DTYPES,
    START_UNIT,
    Capabilities,
    Device,
    DeviceError,
    Kernel,
    Kind,
    Parameter,
    Unavailable,
)

_INSTALL = (
    "Install your GPU's OpenCL driver, or PoCL for the CPU "
    "(Debian and Ubuntu: apt install pocl-opencl-icd)."
)
_KINDS: dict[Kind, int] = {
    "gpu": cl.device_type.GPU,
    "accelerator": cl.device_type.ACCELERATOR,
    "cpu": cl.device_type.CPU,
}
_FEATURES = {
    "exact_division": cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT,
    "fma": cl.device_fp_config.FMA,
}
_PROBE = Kernel(
    "increment",
    "__kernel void increment(uint first_group, __global uchar *byte) { ++*byte; }",
    1,
    (Parameter("first_group", "number"), Parameter("byte", "buffer")),
    is_serial=True,
)


@pocl.pinning_threads()
def open_devices() -> list[Device | Unavailable]:
    devices: list[Device] = []
    problems = []
    pocl.ensure_cache()
    for kind, handle in _listed():
        try:
            devices.append(_open(len(devices), kind, handle))
        except (cl.Error, DeviceError) as error:
            reason = f"{handle.name.strip()} is listed, but fails: {error}\n{_INSTALL}"
            problems.append(Unavailable("cl", reason))
    return [*devices, *problems] or [Unavailable("cl", f"there is no OpenCL device. {_INSTALL}")]


def describe(number: int, kind: Kind, handle: Any) -> tuple[int, str, Kind, Capabilities, Any]:
    """Return the arguments of an `OpenCLDevice`."""
    capabilities = heed_watchdog(handle.name, _capabilities(handle, kind))
    return number, handle.name.strip(), kind, capabilities, handle


def _open(number: int, kind: Kind, handle: Any) -> Device:
    description = describe(number, kind, handle)
    if description[3].schedule == "cpu":
        with contextlib.suppress(DeviceError):  # A relay asks more of a compiler than OpenCL does.
            if can_relay(handle) and _computes(relaying := RelayDevice(*description)):
                return relaying
        if _computes(device := HostDevice(*description)):
            return device
    make = IntegratedDevice if kind == "gpu" and _has_unified_memory(handle) else OpenCLDevice
    if not _computes(separate := make(*description)):
        raise DeviceError("it computes 1 + 1 wrongly.")
    return separate


def _has_unified_memory(handle: Any) -> bool:
    try:
        return bool(handle.host_unified_memory)
    except cl.Error:  # OpenCL 2.0 deprecates the query.
        return False


def _computes(device: OpenCLDevice) -> bool:
    """Tell whether a kernel sees each write, and a read sees the kernel's."""
    launch = device.prepare(device.build([_PROBE])[0], _PROBE, 1, [bytes(4), 0])
    buffer, byte, results = device.allocate(256), np.empty(1, np.uint8), []
    for start in (1, 5):
        device.write(buffer, np.full(1, start, np.uint8))
        launch([buffer])
        device.read(buffer, byte)
        results.append(byte[0])
    return results == [2, 6]


def _listed() -> list[tuple[Kind, Any]]:
    """Return each device once, GPUs first. Two ICD files can name the same driver."""
    try:
        platforms = cl.get_platforms()
    except cl.Error:
        return []
    handles: dict[tuple[Any, ...], Any] = {}
    for platform in platforms:
        with contextlib.suppress(cl.Error):  # A driver without its hardware.
            for at, handle in enumerate(platform.get_devices()):
                handles.setdefault((platform.name, platform.version, handle.name, at), handle)
    return [(kind, h) for kind in _KINDS for h in handles.values() if kind_of(h) == kind]


def kind_of(handle: Any) -> Kind | None:
    # A simulator claims every type.
    return next((kind for kind, bit in reversed(_KINDS.items()) if handle.type & bit), None)


def _capabilities(handle: Any, kind: Kind) -> Capabilities:
    has_doubles = "cl_khr_fp64" in handle.extensions.split()
    lanes = handle.native_vector_width_float
    # A CPU device without vectors is a simulator of a GPU.
    vectorised = kind == "cpu" and lanes > 1
    features = [name for name, bit in _FEATURES.items() if handle.single_fp_config & bit]
    features += dots.features(handle, lanes if vectorised else 1)
    # An embedded device need not have them.
    if all(
        f"cl_khr_{at}_int32_extended_atomics" in handle.extensions for at in ("global", "local")
    ):
        features.append("atomic_max")
    return Capabilities(
        dtypes=frozenset(dtype for dtype in DTYPES if has_doubles or dtype != np.float64),
        max_buffer_bytes=handle.max_mem_alloc_size,
        # Half of the parameters' bytes are left for numbers.
        max_buffers=min(handle.max_parameter_size // 2 // (handle.address_bits // 8 + 4), 24),
        max_threads=min(handle.max_work_group_size, handle.max_work_item_sizes[0]),
        max_groups=2**31 - 1 if handle.address_bits == 64 else 2**32 // handle.max_work_group_size,
        shared_bytes=handle.local_mem_size,
        memory_bytes=handle.global_mem_size,
        compute_units=handle.max_compute_units,
        schedule="cpu" if vectorised else "gpu",
        vector_bytes=4 * min(max(lanes, 4), 16) if vectorised else 16,
        lockstep=1 if vectorised else 32,
        features=frozenset(features),
        # On a CPU, stores that ran just ahead of their loads within a page would stall those.
        part_alignment=mmap.PAGESIZE if vectorised else START_UNIT,
    )
