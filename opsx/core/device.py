"""What a backend provides: devices, their capabilities, and their memory."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from opsx.core.dtypes import DTYPES, FLOAT64, DType
from opsx.core.forks import new_lock
from opsx.core.spec import TensorSpec

Kind: TypeAlias = Literal["gpu", "accelerator", "cpu"]
Buffer: TypeAlias = Any
"""A backend's own handle to device memory."""


@dataclass(frozen=True)
class Capabilities:
    """What a device can do. The defaults are the least that OpenGL ES 3.1 guarantees."""

    dtypes: frozenset[DType] = frozenset(DTYPES) - {FLOAT64}
    max_buffer_bytes: int = 2**27
    max_buffers: int = 4
    """Buffers that one kernel can use."""
    max_threads: int = 128
    """Invocations in one group."""
    max_groups: int = 65_535
    """Groups in one dispatch. Larger launches are split."""
    shared_bytes: int = 16_384
    max_loop_iterations: int = 2**31 - 1
    """Iterations of one invocation, counted over all of its loops."""
    max_dispatch_work: int | None = None
    """Operations in one dispatch, if a watchdog ends long ones. Larger launches are split."""
    memory_bytes: int = 2**30
    compute_units: int = 1
    schedule: Literal["gpu", "cpu"] = "gpu"
    """The shape of kernels: many threads that share memory, or few with wide vectors."""
    vector_bytes: int = 16
    """The widest load or store that is efficient."""
    lockstep: int = 32
    """Invocations that run as one; a smaller group wastes the rest."""
    features: frozenset[str] = frozenset()
    """Optional instructions: "exact_division" (correctly rounded float32), "fma" (fused),
    "atomic_max" (of int32), and those of `kernels/dots.py`: "dot_uu", "dot_us", "dot_ss" and
    "warp_product". Or a backend's own."""
    exact_buffers: bool = False
    """Whether a buffer may end with its tensor, so that kernels must not read a vector past it."""
    scarce_shared: bool = False
    """Whether all the groups on a compute unit must fit `shared_bytes` between them."""
    mapped_bytes: int | None = None
    """The memory whose page addresses it can cache, if a kernel is slow that streams more."""
    part_alignment: int = 0
    """If not 0, a tensor may start within a buffer, at a multiple of this and of 256, and each
    kernel has a parameter of the kind "start" for each of its buffers."""

    def refusal(self, *specs: TensorSpec) -> str | None:
        """Return why the device cannot hold one of these tensors, if it cannot."""
        for spec in specs:
            if spec.dtype not in self.dtypes:
                return f'it has no {spec.dtype}. Use astype(x, "float32"), or another device.'
            if spec.nbytes > self.max_buffer_bytes:
                return (
                    f"a tensor is larger than its largest buffer, {self.max_buffer_bytes:,} bytes. "
                    "Split the batch, or use another device."
                )
        return None


WATCHDOG: dict[str, Any] = {"max_dispatch_work": 2**27, "max_loop_iterations": 2**13}
"""For a slow GPU: at 1e9 operations a second, 0.13 s a dispatch, and twice that for a group."""


SOFTWARE: dict[str, Any] = {"schedule": "cpu", "lockstep": 8, "max_loop_iterations": 65_535}
"""For a graphics driver on the CPU. Mesa's end an invocation after that many, without an error."""


@dataclass(frozen=True)
class Unavailable:
    """A backend, device or plugin that cannot be used, with the reason and the cure."""

    name: str
    reason: str


class Device(ABC):
    """A place where tensors live and operators run, with one in-order queue.

    The runtime calls the methods below only inside `with device.lock`. They raise `DeviceError`
    when the driver fails, and never leave stale data instead.
    """

    unsupported: frozenset[str] = frozenset()
    """Operators that it is known to refuse. The conformance kit fails any other refusal, unless
    the capabilities rule out one of the call's tensors."""

    def __init__(
        self, backend: str, number: int, name: str, kind: Kind, capabilities: Capabilities
    ) -> None:
        self.id = f"{backend}:{number}"
        self.backend, self.name, self.kind = backend, name, kind
        self.capabilities = capabilities
        self.driver = ""
        """The driver's version. Tuning is kept apart for each."""
        self.lock: Any = new_lock()
        """A re-entrant context manager. A backend may replace it to make its context current."""

    def __repr__(self) -> str:
        return f"<opsx device {self.id}: {self.name} ({self.kind})>"

    def __str__(self) -> str:
        return self.id

    @abstractmethod
    def allocate(self, nbytes: int) -> Buffer:
        """Return a new buffer, or raise `OutOfMemoryError`. `nbytes` is a multiple of 256."""

    @abstractmethod
    def release(self, buffer: Buffer) -> None:
        """Free a buffer once the queued work has finished with it."""

    @abstractmethod
    def write(self, buffer: Buffer, array: NDArray[Any]) -> None:
        """Copy a flat, non-empty uint8 array to the start of `buffer`, and be done with it."""

    @abstractmethod
    def read(self, buffer: Buffer, array: NDArray[Any]) -> None:
        """Wait for the queued work, then fill a flat, non-empty uint8 array from `buffer`."""

    @abstractmethod
    def synchronize(self) -> None:
        """Wait for the queued work."""

    def clear_word(self, buffer: Buffer) -> None:
        """Zero a buffer's first 4 bytes. Override it where `write` waits for the queue."""
        self.write(buffer, np.zeros(4, np.uint8))

    def time(self, work: Callable[[], Any]) -> float:
        """Return the seconds from an idle device until it has finished what `work` enqueues."""
        self.synchronize()
        start = time.perf_counter()
        work()
        self.synchronize()
        return time.perf_counter() - start

    def share(self, array: NDArray[Any], *, writable: bool) -> Buffer | None:
        """Return a buffer that is the memory of a flat uint8 array, if the device can use it.

        Unless it is `writable`, it is only read. It is never released, but dropped, on any thread.
        """
        return None

    def view(self, buffer: Buffer) -> NDArray[Any] | None:
        """If the host can use the memory of `buffer`, wait for the queued work and return it."""
        return None

    def surrender(self, buffer: Buffer) -> NDArray[Any] | None:
        """Like `view`, for a buffer that nothing else will use until the result is dropped."""
        return self.view(buffer)

    def overlap(self, first: Buffer, second: Buffer) -> bool:
        """Tell whether two buffers that the host cannot view may be the same memory."""
        return first is second


class AdoptedDevice(Device):
    """A device that works in an application's queue or context, and shares buffers with it."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.capabilities = replace(self.capabilities, exact_buffers=True)

    @abstractmethod
    def borrow(self, memory: Any, spec: TensorSpec) -> Buffer:
        """Return the application's memory as a buffer for `spec`, or raise why it cannot be one."""

    @abstractmethod
    def lend(self, buffer: Buffer, spec: TensorSpec) -> Any:
        """Return a buffer in the form that the application uses."""
