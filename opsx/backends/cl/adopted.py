"""An OpenCL device that works in an application's own queue."""

from typing import Any

import pyopencl as cl
import pyopencl.array

from opsx.backends.cl.device import OpenCLDevice
from opsx.backends.cl.discovery import describe, kind_of
from opsx.plugin import AdoptedDevice, ArgumentError, Buffer, Device, DTypeError, TensorSpec

_UNUSABLE = cl.mem_flags.READ_ONLY | cl.mem_flags.WRITE_ONLY


def adopt(queue: Any) -> Device:
    if queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE:
        raise ArgumentError("opsx needs an in-order queue. Make another on the same context.")
    return _Adopted(*describe(0, kind_of(queue.device) or "accelerator", queue.device), queue)


class _Adopted(AdoptedDevice, OpenCLDevice):
    # A remembered argument would keep the application's last buffer alive.
    _remembers_arguments = False

    def borrow(self, memory: Any, spec: TensorSpec) -> Buffer:
        buffer, offset, nbytes = memory, 0, getattr(memory, "size", 0)
        if isinstance(memory, cl.array.Array):
            if not memory.flags.c_contiguous or not memory.dtype.isnative:
                raise ArgumentError("the array must be C-contiguous, in the native byte order.")
            buffer, offset, nbytes = memory.base_data, memory.offset, memory.nbytes
        if not isinstance(buffer, cl.MemoryObjectHolder):
            raise DTypeError(f"{self} wraps pyopencl buffers, not {type(buffer).__name__}.")
        if buffer.context != self.queue.context:
            raise ArgumentError(f"the buffer belongs to another context than that of {self}.")
        if nbytes < spec.nbytes:
            raise ArgumentError(f"{spec} takes {spec.nbytes:,} bytes, but there are {nbytes:,}.")
        if buffer.flags & _UNUSABLE:
            raise ArgumentError("a tensor is read and written, so its buffer must be READ_WRITE.")
        alignment = self.queue.device.mem_base_addr_align // 8
        if (offset + _host_address(buffer)) % alignment:
            raise ArgumentError(
                f"the memory must start at a multiple of {alignment} bytes. Copy it first."
            )
        with self._checked():
            if events := getattr(memory, "events", None):
                cl.enqueue_barrier(self.queue, events)
            return _part(buffer, offset, spec.nbytes) if offset else buffer

    def lend(self, buffer: Buffer, spec: TensorSpec) -> Any:
        with self._checked():
            events = [cl.enqueue_marker(self.queue)]
            self.queue.flush()  # Another queue may wait only for what has been flushed.
        return cl.array.Array(self.queue, spec.shape, spec.dtype, data=buffer, events=events)

    def overlap(self, first: Buffer, second: Buffer) -> bool:
        (one, start), (other, other_start) = _root(first), _root(second)
        return bool(one == other and -second.size < other_start - start < first.size)


def _root(buffer: Any) -> tuple[Any, int]:
    """Return the buffer that this one is a part of, or itself, and its offset there."""
    parent = buffer.get_info(cl.mem_info.ASSOCIATED_MEMOBJECT)
    return (buffer, 0) if parent is None else (parent, buffer.get_info(cl.mem_info.OFFSET))


def _host_address(buffer: Any) -> int:
    if not buffer.flags & cl.mem_flags.USE_HOST_PTR:
        return 0
    return int(buffer.get_host_array((1,), "uint8").ctypes.data)


def _part(buffer: Any, offset: int, nbytes: int) -> Buffer:
    root, start = _root(buffer)
    whole: Any = cl.Buffer.from_int_ptr(root.int_ptr)  # A pool's buffer lacks the method.
    return whole.get_sub_region(start + offset, nbytes)
