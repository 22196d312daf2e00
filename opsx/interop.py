"""Working in an application's own OpenCL queue or OpenGL context, on its own buffers."""

import importlib
import weakref
from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from opsx.core.device import AdoptedDevice, Device
from opsx.core.errors import ArgumentError, DTypeError, UnsupportedError
from opsx.core.forks import new_lock
from opsx.core.spec import TensorSpec
from opsx.runtime.devices import registry
from opsx.runtime.memory import pool
from opsx.runtime.tensor import Layout, Tensor, empty

_ADOPTED: dict[Any, Device] = {}
_LOCK = new_lock()


def adopt(owner: Any) -> Device:
    """Return a device that works in a pyopencl `CommandQueue`, or in a moderngl `Context`.

    The same one gives the same device, and is kept until the process ends. The device is used only
    where it is named, or where its tensors are. A context must be current whenever it is used.
    """
    packages = {kind.__module__.partition(".")[0] for kind in type(owner).__mro__}
    if "pyopencl" in packages and hasattr(owner, "finish"):
        backend = "cl"
    elif "moderngl" in packages and hasattr(owner, "compute_shader"):
        backend = "gles"
    else:
        raise DTypeError(
            "adopt takes a pyopencl CommandQueue or a moderngl Context, "
            f"not {type(owner).__name__}."
        )
    with _LOCK:
        if owner not in _ADOPTED:
            device = importlib.import_module(f"opsx.backends.{backend}.adopted").adopt(owner)
            device.id = f"{device.backend}:adopted{len(_ADOPTED)}"
            registry().adopted[device.id] = _ADOPTED[owner] = device
        return _ADOPTED[owner]


def wrap(
    memory: Any,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    *,
    device: str | Device | None = None,
) -> Tensor:
    """Return a tensor that is the memory of a pyopencl `Array` or `Buffer`, or a moderngl `Buffer`.

    Nothing is copied, so it can be an `out=`. A buffer needs `shape` and `dtype`. `device` is one
    from `adopt`; by default the array's queue or the buffer's context is adopted.
    """
    if device is None:
        owner = getattr(memory, "queue", None) or getattr(memory, "ctx", None)
        if owner is None:
            raise ArgumentError(
                f"this {type(memory).__name__} has no queue or context. wrap takes a moderngl "
                "Buffer, or a pyopencl Array or Buffer with device=opsx.adopt(queue)."
            )
        device = adopt(owner)
    target = _adopted(registry().find(device))
    shape = getattr(memory, "shape", None) if shape is None else shape
    dtype = getattr(memory, "dtype", None) if dtype is None else dtype
    if shape is None or dtype is None:
        raise ArgumentError("a buffer needs a shape and a dtype: wrap(buffer, (4, 8), 'float32').")
    spec = TensorSpec(shape, dtype)
    if not all(isinstance(size, int) for size in spec.shape):
        raise ArgumentError(f"each size must be a number, not {spec.shape}.")
    if reason := target.capabilities.refusal(spec):
        raise UnsupportedError(f"{target} cannot hold {spec}: {reason}")
    layout = Layout(spec.shape, spec.dtype, target)
    with target.lock:
        tensor = Tensor(layout, target.borrow(memory, spec)) if spec.size else empty(layout)
    # The buffer may be only a part of `memory`, which its pool would reuse once it was dropped.
    weakref.finalize(tensor, lambda _: None, memory)
    return tensor


def unwrap(tensor: Tensor) -> Any:
    """Return the memory of a tensor on an adopted device: a pyopencl `Array` or moderngl `Buffer`.

    Nothing is copied, and opsx never reuses or frees that memory. A moderngl buffer may be longer
    than the tensor; release it as any other, once the tensor is no longer used.
    """
    if not isinstance(tensor, Tensor):
        raise DTypeError(f"unwrap takes an opsx Tensor, not {type(tensor).__name__}.")
    device = _adopted(tensor.device)
    for fault in tensor.faults:
        fault.check()
    with device.lock:
        if tensor.owner is not None:
            tensor.owner = None
            pool(device).forget(tensor.buffer)
        return device.lend(tensor.buffer, tensor.spec)


def _adopted(device: Device) -> AdoptedDevice:
    if not isinstance(device, AdoptedDevice):
        raise ArgumentError(
            f"{device} has a context of its own, whose buffers an application cannot use. "
            "Work on a device from opsx.adopt, or copy with to_device."
        )
    return device
