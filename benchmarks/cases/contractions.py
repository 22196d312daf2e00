"""Matrix products and convolutions."""

import math
import operator

import torch.nn.functional as F

import opsx
from benchmarks.case import Case, Input, Node


def cases(scale):
    yield matmul("mid", 256, 256, 256)
    yield matmul("mid", 128, 384, 1536)
    yield from (matmul("large", n, n, n) for n in (1024, 2048, 4096)[: 2 + scale.big])
    most = 4096 if scale.big else 2048
    yield matmul("large", *(scale.prime(side, 1031, most) for side in "mkn"), awkward=True)
    yield matmul("large", scale.prime("few rows", 2, 32), 4096, 4096, awkward=True)
    yield matmul("large", 1, 4096, 4096)
    for size, batch in {"mid": 1, "large": 32 if scale.big else 8}.items():
        yield conv2d(size, (batch, 64, 56, 56), 64, 3)
        yield conv2d(size, (batch, 256, 14, 14), 256, 3)
        yield conv2d(size, (batch, 256, 28, 28), 128, 1)
        yield conv2d(size, (batch, 3, 224, 224), 64, 7, stride=2)
        yield conv2d(size, (batch, 144, 56, 56), 144, 3, groups=144)
    channels, outputs, height, width = (scale.prime(side, 17, 100) for side in "cohw")
    yield conv2d("mid", (2, channels, height, width), outputs, 3, awkward=True)


def _contraction(family, name, size, inputs, forms, outputs, depth, **rest):
    error = 4 + min(depth / 4, 2 * math.sqrt(depth))
    return Case(
        family,
        name,
        size,
        inputs,
        forms,
        flops=2 * outputs * depth,
        error=error,
        summed=True,
        **rest,
    )


def matmul(size, m, k, n, awkward=False):
    forms = dict.fromkeys(("torch", "numpy", "tinygrad"), operator.matmul)
    forms |= {"opsx": opsx.matmul, "onnxruntime": Node("MatMul")}
    inputs = Input((m, k)), Input((k, n))
    return _contraction(
        "matmul", f"matmul to {n}", size, inputs, forms, m * n, k, kind="matmul", awkward=awkward
    )


def conv2d(size, shape, outputs, side, stride=1, groups=1, awkward=False):
    batch, channels, height, width = shape
    options = {"stride": stride, "padding": side // 2, "groups": groups}
    attributes = {"strides": [stride] * 2, "pads": [side // 2] * 4, "group": groups}
    forms = {
        "opsx": lambda *inputs: opsx.conv2d(*inputs, **options),
        "torch": lambda *inputs: F.conv2d(*inputs, **options),
        "onnxruntime": Node("Conv", (), attributes),
        "tinygrad": lambda x, *weights: x.conv2d(*weights, **options),
    }
    weight = Input((outputs, channels // groups, side, side), weight=True)
    inputs = Input(shape), weight, Input((outputs,), weight=True)
    name = f"conv2d {side}x{side}" + (f" to {outputs}" if groups == 1 else " depthwise")
    count = batch * outputs * -(-height // stride) * -(-width // stride)
    depth = math.prod(weight.shape[1:])
    return _contraction(
        "convolution", name, size, inputs, forms, count, depth, kind="compute", awkward=awkward
    )
