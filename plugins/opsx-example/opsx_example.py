"""A template for opsx plugins: a new operator for every backend, and an override for one."""

import numpy as np

import opsx
from opsx import plugin, testing
from opsx.plugin.language import elementwise, maximum, minimum

OPSX_API_VERSION = 1


@plugin.op
def smoothstep(x: plugin.Operand) -> plugin.Array:
    """Rise smoothly from 0 to 1 as `x` goes from 0 to 1."""
    plugin.require_kind("f", x=x)
    return plugin.primitive([x], x.shape, x.dtype)


@plugin.reference(smoothstep)
def smoothstep_in_numpy(x):
    t = np.clip(x.astype(np.float64), 0, 1)
    return t * t * (3 - 2 * t)


@elementwise(smoothstep)
def smoothstep_in_kernels(x):
    t = minimum(maximum(x, 0), 1)
    return t * t * (3 - 2 * t)


SAMPLES = testing.Table(smoothstep, testing.unary(), testing.FLOATS, testing.ARITHMETIC)


class DriverFill(plugin.Implementation):
    """Broadcasts a single element with OpenCL's own fill, which compiles nothing."""

    op, backend, priority = opsx.broadcast_to, "cl", 1

    def validate(self, signature, device):
        if signature.inputs[0].size != 1:
            return plugin.Status("it repeats only a single element.")
        return plugin.Status(device.capabilities.refusal(*signature.outputs))

    def configure(self, signature, device):
        from pyopencl import enqueue_fill_buffer

        def fill(inputs, outputs):
            nbytes = signature.outputs[0].nbytes
            enqueue_fill_buffer(device.queue, outputs[0].buffer, inputs[0].numpy(), 0, nbytes)

        return fill


@plugin.hookimpl
def opsx_ops():
    return [smoothstep]


@plugin.hookimpl
def opsx_implementations():
    return [smoothstep_in_numpy, smoothstep_in_kernels, DriverFill()]
