"""Pooling, resizing, sampling and transposed convolution."""

import numpy as np
import torch.nn.functional as F

import opsx
from benchmarks.case import Case, Input, Node, forms_of


def cases(scale):
    for size, batch in scale.batches.items():
        yield pool("max", size, (2 * batch, 64, 112, 112), 3, 2)
        yield pool("max", size, (4 * batch, 64, 64, 64), 2, 2)
        yield pool("avg", size, (4 * batch, 192, 35, 35), 3, 1)
        yield resize("nearest", size, (batch, 64, 64, 64), 128)
        yield resize("linear", size, (batch, 64, 64, 64), 128)
        yield resize("cubic", size, (batch, 3, 480, 640), 224)
        yield grid_sample(size, (batch, 32, 128, 128))
        yield conv_transpose(size, (batch, 64, 64, 64), 32, 2)
        yield conv_transpose(size, (batch, 128, 32, 32), 64, 4)
    height, width = (scale.prime(side, 30, 300) for side in ("height", "width"))
    shape = 2**16 * scale.batches["large"] // (height * width) + 1, 16, height, width
    yield pool("max", "large", shape, 3, 2, awkward=True)
    yield resize("linear", "large", shape, scale.prime("resized", 100, 200), awkward=True)


def pool(kind, size, shape, side, stride, awkward=False):
    name, window = f"{kind}_pool2d", (side, stride, (side - 1) // 2)
    ours, in_torch = getattr(opsx, name), getattr(F, name)
    attributes = {"kernel_shape": [side] * 2, "strides": [stride] * 2, "pads": [window[2]] * 4}
    forms = forms_of(
        lambda x: ours(x, *window),
        lambda x: in_torch(x, *window),
        None,
        Node("MaxPool", (), attributes)
        if kind == "max"
        else Node("AveragePool", (), attributes | {"count_include_pad": 1}),
        lambda x: getattr(x, name)(side, stride, padding=window[2]),
    )
    options = {"awkward": awkward, "error": 4 * (kind == "avg"), "floor": 1}
    return Case("pooling", f"{name} {side}/{stride}", size, (Input(shape),), forms, **options)


def resize(mode, size, shape, side, awkward=False):
    torch_mode = "nearest-exact" if mode == "nearest" else f"bi{mode}"
    sizes = np.array([*shape[:2], side, side])
    forms = forms_of(
        lambda x: opsx.resize(x, (side, side), axes=(2, 3), mode=mode),
        lambda x: F.interpolate(x, (side, side), mode=torch_mode),
        None,
        Node("Resize", (np.float32([]), np.float32([]), sizes), {"mode": mode}),
        None if mode == "cubic" else lambda x: x.interpolate((side, side), torch_mode.lstrip("bi")),
    )
    # A coordinate in float32 is off by about eps times the side.
    options = {"awkward": awkward, "error": 4 * max(shape[2:]) * (mode != "nearest"), "floor": 1}
    return Case("resize", f"resize {mode} to {side}", size, (Input(shape),), forms, **options)


def grid_sample(size, shape):
    forms = forms_of(
        opsx.grid_sample,
        lambda *x: F.grid_sample(*x, align_corners=False),
        None,
        Node("GridSample"),
    )
    inputs = Input(shape), Input((shape[0], *shape[2:], 2))
    return Case("sampling", "grid_sample", size, inputs, forms, "compute", error=512, floor=1)


def conv_transpose(size, shape, outputs, side):
    options = {"stride": 2, "padding": side // 2 - 1}
    forms = forms_of(
        lambda *x: opsx.conv_transpose2d(*x, **options),
        lambda *x: F.conv_transpose2d(*x, **options),
        None,
        Node("ConvTranspose", (), {"strides": [2, 2], "pads": [options["padding"]] * 4}),
        lambda x, w: x.conv_transpose2d(w, **options),
    )
    inputs = Input(shape), Input((shape[1], outputs, side, side), weight=True)
    work = {"flops": 2 * int(np.prod(shape)) * outputs * side**2, "error": 40, "floor": 10}
    name = f"conv_transpose2d {side}/2"
    return Case("transposed convolution", name, size, inputs, forms, "compute", **work)
