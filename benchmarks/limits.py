"""The best that the hardware does: a copy, a matrix product, and a launch without opsx."""

import functools
import operator

import numpy as np
import torch

import opsx
from benchmarks.contenders import torch_place
from benchmarks.timing import seconds_per_call

_ADD_CL = """
__kernel void add(__global const float *a, __global const float *b, __global float *sum) {
    size_t at = get_global_id(0);
    sum[at] = a[at] + b[at];
}"""
_ADD_GLSL = """#version 310 es
layout(local_size_x = 64) in;
layout(std430, binding = 0) buffer A { highp float a[]; };
layout(std430, binding = 1) buffer B { highp float b[]; };
layout(std430, binding = 2) buffer Sum { highp float sum[]; };
void main() {
    uint at = gl_GlobalInvocationID.x;
    sum[at] = a[at] + b[at];
}"""


class Limits:
    def __init__(self, device: opsx.Device, budget: float) -> None:
        self._device, self._budget, self._place = device, budget, torch_place(device)
        self._torch_is_there = device.kind == "cpu" or self._place == "cuda"
        self._copy_rates: dict[int, float] = {}

    def seconds(self, nbytes: int, flops: float) -> float:
        """Return the least time for work that reads and writes `nbytes` and does `flops`."""
        return max(nbytes / self.copy_rate(nbytes), flops and flops / self.flop_rate)

    def copy_rate(self, nbytes: int) -> float:
        """Return the bytes read and written a second by the best copy of about this size."""
        half = min(2 ** round(np.log2(nbytes / 2)), self._device.capabilities.max_buffer_bytes)
        if half not in self._copy_rates:
            times = [self._device_copy(half)]
            if self._torch_is_there:
                # As floats, since PyTorch shares out a copy by its count of elements.
                source, target = torch.ones(2, half // 4, device=self._place)
                times.append(self._time_torch(target.copy_, source))
            self._copy_rates[half] = 2 * half / min(times)
        return self._copy_rates[half]

    @functools.cached_property
    def flop_rate(self) -> float:
        """The float32 operations a second of the best peer's large matrix product."""
        if not self._torch_is_there:
            return float("inf")
        side = 4096 if self._place == "cuda" else 2048
        x = torch.rand(side, side, device=self._place)
        operands = [x] if self._place == "cuda" else [x, x.numpy()]
        return 2 * side**3 / min(self._time_torch(operator.matmul, x, x + 1) for x in operands)

    @functools.cached_property
    def launch(self) -> float:
        """The seconds of an ordinary launch through pyopencl or moderngl, with three buffers."""
        if self._device.backend not in ("cl", "gles"):
            return 0
        device, tensors = self._device, self._ones(64, 3)
        buffers = [tensor.buffer for tensor in tensors]
        with device.lock:
            if device.backend == "cl":
                import pyopencl as cl

                kernel = cl.Program(device.queue.context, _ADD_CL).build().add
                call = functools.partial(kernel, device.queue, (64,), (64,), *buffers)
            else:
                shader = device.gl.compute_shader(_ADD_GLSL)
                device.gl.error  # noqa: B018 - left behind by moderngl's desktop queries

                def call() -> None:
                    for binding, buffer in enumerate(buffers):
                        buffer.bind_to_storage_buffer(binding)
                    shader.run()
                    device.gl.memory_barrier(0x2000)

            seconds = seconds_per_call(call, device.synchronize, 4 * self._budget)
        assert (tensors[2].numpy() == 2).all()
        return seconds

    def _ones(self, count: int, tensors: int) -> list[opsx.Tensor]:
        ones = np.ones(count, np.float32)
        return [opsx.asarray(ones, device=self._device) for _ in range(tensors)]

    def _device_copy(self, nbytes: int) -> float:
        device, tensors = self._device, self._ones(nbytes // 4, 2)
        if device.backend not in ("cl", "gles"):
            call = functools.partial(opsx.negative, tensors[0], out=tensors[1])
            return seconds_per_call(call, device.synchronize, self._budget)
        buffers = [tensor.buffer for tensor in tensors]
        if device.backend == "cl":
            import pyopencl as cl

            call = functools.partial(cl.enqueue_copy, device.queue, *buffers, byte_count=nbytes)
        else:
            call = functools.partial(device.gl.copy_buffer, *buffers, nbytes)
        with device.lock:
            return seconds_per_call(call, device.synchronize, self._budget)

    def _time_torch(self, function, *arguments) -> float:
        wait = torch.cuda.synchronize if self._place == "cuda" else lambda: None
        return seconds_per_call(functools.partial(function, *arguments), wait, self._budget)
