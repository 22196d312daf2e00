"""PReLU, dropout, one-hot and quantization."""

import dataclasses
import math

import numpy as np
import torch
import torch.nn.functional as F

import opsx
from benchmarks.case import Case, Input, Node, Setup

P, SCALE, ZERO = 0.25, 0.011, 3
KEEP = 1 / (1 - P)


def cases(scale):
    makers = (prelu, dropout, dropout_backward, one_hot, quantize, dequantize)
    for size, shape in scale.matrices.items():
        yield from (make(size, shape) for make in makers)
    rows, columns = large = scale.matrices["large"]
    yield from (make("large", large, "float16") for make in (prelu, dropout, one_hot, quantize))
    yield prelu("large", (rows * columns // 2**18, 64, 64, 64))
    awkward = [
        prelu("large", (rows * columns // (96 * 49), 96, 7, 7)),
        one_hot("large", (rows * columns // 10, 10)),
        *(make("large", scale.drawn(make.__name__, 50, 50_000)) for make in makers),
        prelu("large", scale.drawn("skinny prelu", 3, 32)),
    ]
    yield from (dataclasses.replace(case, awkward=True) for case in awkward)


def prelu(size, shape, dtype="float32"):
    slopes = (shape[1], *(1 for _ in shape[2:]))

    def in_torch(x, alpha):
        flat = alpha.flatten()
        return lambda x, _: F.prelu(x, flat)

    forms = {
        "opsx": opsx.prelu,
        "torch": Setup(in_torch),
        "numpy": lambda x, alpha: np.where(x < 0, alpha * x, x),
        "onnxruntime": Node("PRelu"),
        "tinygrad": lambda x, alpha: (x < 0).where(alpha * x, x),
    }
    inputs = Input(shape, dtype), Input(slopes, dtype, weight=True)
    return Case(
        "activation", "prelu", size, inputs, forms, truth=lambda x, a: torch.where(x < 0, a * x, x)
    )


def dropout(size, shape, dtype="float32"):
    generator = np.random.default_rng(0)
    forms = {
        "opsx": lambda x: opsx.dropout(x, P),
        "torch": lambda x: F.dropout(x, P),
        "numpy": lambda x: x * KEEP * (generator.random(shape, np.float32) >= P),
        "onnxruntime": Node("Dropout", (np.float32(P), np.True_)),
        "tinygrad": lambda x: x.dropout(P),
    }
    return Case(
        "dropout", "dropout", size, (Input(shape, dtype, 1, 2),), forms, judge=_judge_dropout
    )


def _judge_dropout(y, x):
    kept = y != 0
    share = 1 - kept.sum().item() / x.numel()
    if abs(share - P) > 6 * math.sqrt(P * (1 - P) / x.numel()) + torch.finfo(x.dtype).eps:
        return f"it dropped {share:.4f} of the elements, not {P}"
    if not torch.allclose(y, x * KEEP * kept, rtol=4 * torch.finfo(x.dtype).eps, atol=0):
        return "the kept elements are wrongly scaled"
    return None


def dropout_backward(size, shape):
    forms = {
        "opsx": lambda dy, mask: opsx.dropout_backward(dy, mask, P),
        "torch": lambda dy, mask: torch.ops.aten.native_dropout_backward(dy, mask, KEEP),
        "numpy": lambda dy, mask: dy * KEEP * mask,
        "tinygrad": lambda dy, mask: mask.where(dy * KEEP, 0),
    }
    return Case(
        "dropout", "dropout_backward", size, (Input(shape), Input(shape, "bool", 0, 2)), forms
    )


def one_hot(size, shape, dtype="float32"):
    count, depth = shape

    # Zeros and a scatter are several times as fast as either library's own one-hot.
    def in_torch(indices):
        zeros = indices.new_zeros(shape, dtype=getattr(torch, dtype))
        return zeros.scatter_(1, indices[:, None], 1)

    def in_numpy(indices):
        # `np.zeros` would leave the work of clearing the pages to whoever reads them.
        result = np.full(shape, 0, dtype)
        np.put_along_axis(result, indices[:, None], 1, 1)
        return result

    forms = {
        "opsx": lambda indices: opsx.one_hot(indices, depth, dtype=dtype),
        "torch": in_torch,
        "numpy": in_numpy,
        "onnxruntime": Node("OneHot", (np.int64(depth), np.array([0, 1], dtype))),
        "tinygrad": lambda indices: indices.one_hot(depth).cast(dtype),
    }
    indices = Input((count,), "int64", 0, depth)
    return Case("look-up", f"one_hot {depth} {dtype} of", size, (indices,), forms, error=0)


def quantize(size, shape, dtype="float32"):
    def exactly(x):
        # By a tensor, since PyTorch turns a division by a number into a multiplication.
        steps = x.float() / x.new_full((1,), SCALE, dtype=torch.float32)
        return steps.round_().add_(ZERO).clamp_(-128, 127).to(torch.int8)

    def in_numpy(x):
        steps = np.divide(x, SCALE, dtype=np.float32)
        return np.clip(np.rint(steps, out=steps) + ZERO, -128, 127).astype(np.int8)

    forms = {
        "opsx": lambda x: opsx.quantize(x, SCALE, ZERO, "int8"),
        "torch": lambda x: torch.quantize_per_tensor(x.float(), SCALE, ZERO, torch.qint8),
        "numpy": in_numpy,
        "onnxruntime": Node("QuantizeLinear", (np.array(SCALE, dtype), np.int8(ZERO))),
        "tinygrad": lambda x: ((x.float() / SCALE).round() + ZERO).clip(-128, 127).cast("int8"),
    }
    inputs = (Input(shape, dtype),)
    return Case(
        "quantization", "quantize", size, inputs, forms, error=0, truth=exactly, peer_steps=1
    )


def dequantize(size, shape):
    def in_torch(q):
        quantized = torch._make_per_tensor_quantized_tensor(q, SCALE, ZERO)
        return lambda _: quantized.dequantize()

    forms = {
        "opsx": lambda q: opsx.dequantize(q, SCALE, ZERO),
        "torch": Setup(in_torch),
        "numpy": lambda q: np.subtract(q, ZERO, dtype=np.float32) * SCALE,
        "onnxruntime": Node("DequantizeLinear", (np.float32(SCALE), np.int8(ZERO))),
        "tinygrad": lambda q: (q.float() - ZERO) * SCALE,
    }
    inputs = (Input(shape, "int8", -128, 128),)
    return Case(
        "quantization",
        "dequantize",
        size,
        inputs,
        forms,
        truth=lambda q: (q.double() - ZERO) * SCALE,
    )
