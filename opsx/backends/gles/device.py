"""An OpenGL ES device: its memory, shaders and dispatches."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import moderngl
from numpy.typing import NDArray

from opsx.backends import staging
from opsx.backends.gles import egl, pinned
from opsx.plugin import (
    Buffer,
    Capabilities,
    DeviceError,
    Kernel,
    KernelDevice,
    KernelLimitError,
    Kind,
    Launch,
    OutOfMemoryError,
)

if TYPE_CHECKING:
    from opsx.backends.gles.dialect import GLSL

_NO_ERROR = "GL_NO_ERROR"
_STORAGE_BARRIER, _UPDATE_BARRIER = 0x2000, 0x200
_STAGING_BYTES = 2**24
_LIMIT_WORDS = ("register", "resource", "work group", "workgroup")
"""How Mali and Adreno say, when linking, that a shader is too large for its group."""


class GLESDevice(KernelDevice):
    """moderngl never asks for errors, and a failed call does nothing, so each method asks."""

    def __init__(
        self,
        number: int,
        name: str,
        kind: Kind,
        capabilities: Capabilities,
        context: egl.Context,
        gl: Any,
    ) -> None:
        super().__init__("gles", number, name, kind, capabilities)
        self.lock = context
        self.gl = gl
        """The moderngl context, for plugins that enqueue their own work under `lock`."""
        self._wait = egl.function("glFinish", "i")  # moderngl's keeps the GIL while it waits.
        self._flush = egl.function("glFlush", "i")
        suffix = next((s for s in ("KHR", "EXT") if f"GL_{s}_robustness" in gl.extensions), None)
        self._was_reset = egl.function(f"glGetGraphicsResetStatus{suffix}", "i") if suffix else bool
        self._lost: list[bool] = []  # Shared with modified copies. A reset is reported only once.
        self._staging_buffers: dict[int, Buffer] = {}
        self.staging: staging.Staging | None = None
        if kind != "cpu" and pinned.EXTENSION in gl.extensions:
            self.staging = staging.Staging(lambda: pinned.MappedArea(gl, self._call), 2**18)

    @property
    def dialect(self) -> "GLSL":  # type: ignore[override]
        from opsx.backends.gles.dialect import GLSL

        return GLSL(self.capabilities)

    def _failure(self, error: str, doing: str) -> DeviceError:
        kind = OutOfMemoryError if error == "GL_OUT_OF_MEMORY" else DeviceError
        return kind(f"{self}: {error} while {doing}.")

    def _check(self, doing: str) -> None:
        if (error := self.gl.error) != _NO_ERROR:
            raise self._failure(error, doing)

    def _call(self, doing: str, function: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            result = function(*args, **kwargs)
        except moderngl.Error as error:
            self._check(doing)
            raise self._failure(str(error), doing) from None
        self._check(doing)
        return result

    def allocate(self, nbytes: int) -> Buffer:
        self.gl.gc()
        if nbytes >= 2**31:
            raise OutOfMemoryError("an OpenGL ES buffer is smaller than 2 GiB")
        return self._call("allocating", self.gl.buffer, reserve=nbytes)

    def release(self, buffer: Buffer) -> None:
        # `gc` would raise on meeting it again, so it is parted from its context.
        self._call("releasing a buffer", buffer.release)
        del buffer.ctx

    def write(self, buffer: Buffer, array: NDArray[Any]) -> None:
        self.gl.memory_barrier(_UPDATE_BARRIER)
        if self.staging and array.size >= self.staging.least_bytes:
            return self.staging.write(buffer, array)
        self._call("writing a buffer", buffer.write, array)

    def read(self, buffer: Buffer, array: NDArray[Any]) -> None:
        self.gl.memory_barrier(_UPDATE_BARRIER)
        # moderngl does not check the range before it copies.
        if array.size > buffer.size:
            raise self._failure("too short a buffer", "reading")
        if self.staging and array.size >= self.staging.least_bytes:
            self.staging.read(buffer, array)
            return self._finish()
        if self.kind == "cpu":
            return self._read_directly(buffer, array)
        # NVIDIA moves a buffer that is read to the host's memory for good, where kernels are 30
        # times slower. So only a staging buffer is ever read.
        for start in range(0, array.size, _STAGING_BYTES):
            part = array[start : start + _STAGING_BYTES]
            readable = self._readable(part.size)
            self._call("staging a read", self.gl.copy_buffer, readable, buffer, part.size, start)
            self._read_directly(readable, part)

    def _readable(self, nbytes: int) -> Buffer:
        # The least power of four that holds it, from 4 KiB, so that few buffers serve all reads.
        size = 4096 << (2 * ((max(nbytes - 1, 4095).bit_length() - 11) // 2))
        if size not in self._staging_buffers:
            made = self._call("allocating", self.gl.buffer, reserve=size, dynamic=True)
            self._staging_buffers[size] = made
        return self._staging_buffers[size]

    def _read_directly(self, buffer: Buffer, array: NDArray[Any]) -> None:
        self._finish()
        self._call("reading a buffer", buffer.read_into, array, array.size)

    def _finish(self) -> None:
        self._wait()
        if self._lost or self._was_reset():
            self._lost[:] = [True]
            raise DeviceError(f"{self} was reset, and its tensors are lost. Restart the process.")

    def synchronize(self) -> None:
        self._call("waiting", self._finish)

    def flush(self) -> None:
        self._flush()

    def time_launch(self, launch: Callable[[], Any]) -> float:
        if self.kind == "cpu" or "GL_EXT_disjoint_timer_query" not in self.gl.extensions:
            return self.time(launch)
        self.synchronize()
        with self._timer:
            launch()
        seconds = float(self._timer.elapsed) * 1e-9
        self._check("timing a launch")
        return seconds

    @functools.cached_property
    def _timer(self) -> Any:
        return self.gl.query(time=True)

    def build(self, kernels: Sequence[Kernel]) -> list[Any]:
        self.gl.gc()
        return [self._compile(kernel) for kernel in kernels]

    def _compile(self, kernel: Kernel) -> Any:
        doing = f"compiling {kernel.name}"
        try:
            shader = self.gl.compute_shader(kernel.source)
        except moderngl.Error as error:
            self._check(doing)
            log = str(error).lower()
            limited = "linker failed" in log and any(word in log for word in _LIMIT_WORDS)
            kind = KernelLimitError if limited else DeviceError
            raise kind(f"{self} fails at {doing}: {error}") from None
        # moderngl inspects a new program with queries that only desktop GL has.
        self.gl.error  # noqa: B018
        return shader

    def prepare(
        self, program: Any, kernel: Kernel, groups: int, arguments: Sequence[bytes | int]
    ) -> Launch:
        given = zip(kernel.parameters, arguments, strict=True)
        buffers = [(binding, *tensor) for binding, tensor in enumerate(kernel.tensors(arguments))]
        numbers = [item for p, item in given if p.kind == "number"]
        changing = [(at, item) for at, item in enumerate(numbers) if isinstance(item, int)]
        parts: list[Any] = [*numbers, bytes(16)]
        # The compiler drops the part of the array that the shader does not use.
        uniform = program.get("numbers", None)
        nbytes = 16 * uniform.array_length if uniform else 0
        # moderngl's Python wrappers cost as much as the calls that they wrap.
        gl, join = self.gl.mglo, b"".join

        def launch(table: list[Any]) -> None:
            # Uniforms and bindings are shared by all launches, so each sets its own.
            if nbytes:
                for at, slot in changing:
                    parts[at] = table[slot]
                uniform.write(join(parts)[:nbytes])
            for binding, place, offset in buffers:
                table[place].mglo.bind_to_storage_buffer(binding, offset, -1)
            # After a failed bind, the shader would write into the buffer that was bound before.
            if (error := gl.error) == _NO_ERROR:
                try:
                    program.mglo.run(groups, 1, 1)
                finally:
                    gl.memory_barrier(_STORAGE_BARRIER, False)
                error = gl.error
            if error != _NO_ERROR:
                raise self._failure(error, f"launching {kernel.name}")

        return launch
