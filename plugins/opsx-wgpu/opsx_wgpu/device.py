"""A wgpu device: its memory, pipelines and dispatches."""

import contextlib
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
import wgpu
from numpy.typing import NDArray

from opsx.plugin import (
    Buffer,
    Capabilities,
    DeviceError,
    Kernel,
    KernelDevice,
    Kind,
    Launch,
    OutOfMemoryError,
    disable_in_forks,
)

if TYPE_CHECKING:
    from opsx_wgpu.dialect import WGSL

_STORAGE = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC | wgpu.BufferUsage.COPY_DST
_UNIFORM = wgpu.BufferUsage.UNIFORM | wgpu.BufferUsage.COPY_DST


class _Driver:
    """The handles that a device shares with its modified copies."""

    def __init__(self, handle: Any) -> None:
        self.gpu, self.queue = handle, handle.queue
        self.layouts: dict[int, tuple[Any, Any]] = {}
        disable_in_forks(self)


class WGPUDevice(KernelDevice):
    """Binding 0 of each shader is a uniform buffer of its numbers; its buffers follow."""

    def __init__(
        self,
        number: int,
        name: str,
        kind: Kind,
        capabilities: Capabilities,
        handle: Any,
    ) -> None:
        super().__init__("wgpu", number, name, kind, capabilities)
        self._driver = _Driver(handle)

    @property
    def dialect(self) -> "WGSL":  # type: ignore[override]
        from opsx_wgpu.dialect import WGSL

        return WGSL(self.capabilities)

    @contextlib.contextmanager
    def _checked(self, doing: str) -> Iterator[_Driver]:
        try:
            yield self._driver
        except (wgpu.GPUError, wgpu.GPUPipelineError, RuntimeError) as error:
            kind = OutOfMemoryError if isinstance(error, MemoryError) else DeviceError
            raise kind(f"{self} fails at {doing}: {error}") from None

    def allocate(self, nbytes: int) -> Buffer:
        with self._checked("allocating") as driver:
            return driver.gpu.create_buffer(size=nbytes, usage=_STORAGE)

    def release(self, buffer: Buffer) -> None:
        with self._checked("releasing a buffer"):
            buffer.destroy()

    def write(self, buffer: Buffer, array: NDArray[Any]) -> None:
        # Copies move whole words.
        words = np.pad(array, (0, -array.size % 4)) if array.size % 4 else array
        with self._checked("writing a buffer") as driver:
            driver.queue.write_buffer(buffer, 0, words)

    def read(self, buffer: Buffer, array: NDArray[Any]) -> None:
        with self._checked("reading a buffer") as driver:
            words = driver.queue.read_buffer(buffer, 0, array.size + -array.size % 4)
        array[:] = np.frombuffer(words, np.uint8, array.size)

    def synchronize(self) -> None:
        with self._checked("waiting") as driver:
            # Writes wait in the queue until the next submission.
            driver.queue.submit([])
            driver.queue.on_submitted_work_done_sync()

    def _layouts(self, kernel: Kernel) -> tuple[Any, Any]:
        """Return the layouts of a kernel's bind group and pipeline.

        Every buffer is writable, since one may be both an input and the output.
        """
        count = sum(parameter.kind == "buffer" for parameter in kernel.parameters)
        driver = self._driver
        if count not in driver.layouts:
            entries = [
                {"binding": at, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": {"type": kind}}
                for at, kind in enumerate(["uniform"] + ["storage"] * count)
            ]
            group = driver.gpu.create_bind_group_layout(entries=entries)
            pipeline = driver.gpu.create_pipeline_layout(bind_group_layouts=[group])
            driver.layouts[count] = group, pipeline
        return driver.layouts[count]

    def build(self, kernels: Sequence[Kernel]) -> list[Any]:
        return [self._compile(kernel) for kernel in kernels]

    def _compile(self, kernel: Kernel) -> Any:
        with self._checked(f"compiling {kernel.name}") as driver:
            module = driver.gpu.create_shader_module(code=kernel.source)
            layout = self._layouts(kernel)[1]
            return driver.gpu.create_compute_pipeline(layout=layout, compute={"module": module})

    def prepare(
        self, program: Any, kernel: Kernel, groups: int, arguments: Sequence[bytes | int]
    ) -> Launch:
        given = list(zip(kernel.parameters, arguments, strict=True))
        buffers: list[Any] = [item for parameter, item in given if parameter.kind == "buffer"]
        numbers = [item for parameter, item in given if parameter.kind == "number"]
        nbytes = 4 * sum(p.words for p in kernel.parameters if p.kind == "number")
        doing = f"launching {kernel.name}"
        with self._checked(doing) as driver:
            uniform = driver.gpu.create_buffer(size=nbytes + -nbytes % 16, usage=_UNIFORM)
        last = SimpleNamespace(numbers=None, buffers=None, group=None)

        def launch(table: list[Any]) -> None:
            packed = b"".join(table[item] if isinstance(item, int) else item for item in numbers)
            bound = [uniform, *(table[place] for place in buffers)]
            with self._checked(doing) as driver:
                if packed != last.numbers:
                    driver.queue.write_buffer(uniform, 0, packed)
                    last.numbers = packed
                if bound != last.buffers:
                    last.group, last.buffers = self._bind(kernel, bound), bound
                encoder = driver.gpu.create_command_encoder()
                compute = encoder.begin_compute_pass()
                compute.set_pipeline(program)
                compute.set_bind_group(0, last.group)
                compute.dispatch_workgroups(groups)
                compute.end()
                driver.queue.submit([encoder.finish()])

        return launch

    def _bind(self, kernel: Kernel, buffers: Sequence[Any]) -> Any:
        entries = [{"binding": at, "resource": {"buffer": b}} for at, b in enumerate(buffers)]
        return self._driver.gpu.create_bind_group(layout=self._layouts(kernel)[0], entries=entries)
