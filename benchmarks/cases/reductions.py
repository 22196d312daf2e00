"""The reductions, by dtype and axis."""

import math

import numpy as np
import torch

import opsx
from benchmarks.case import Case, Input, Node

# Each operator's name in PyTorch and in ONNX.
_NAMES = {
    "sum": ("sum", "ReduceSum"),
    "mean": ("mean", "ReduceMean"),
    "prod": ("prod", "ReduceProd"),
    "max": ("amax", "ReduceMax"),
    "min": ("amin", "ReduceMin"),
    "argmax": ("argmax", "ArgMax"),
    "argmin": ("argmin", "ArgMin"),
}
_RANGES = {"uint8": (0, 256), "int32": (-(2**31), 2**31), "int64": (-(2**36), 2**36)}


def cases(scale):
    for size, shape in scale.matrices.items():
        yield from (reduction(name, size, shape, 1) for name in _NAMES)
        yield from (reduction(name, size, shape, 0) for name in ("sum", "max", "argmax"))
        yield reduction("sum", size, shape, None)
    large = scale.matrices["large"]
    count = math.prod(large)
    for name, axis, dtype in [
        ("max", None, "float32"),
        ("sum", 1, "float16"),
        ("mean", 0, "float16"),
        ("max", 1, "uint8"),
        ("min", 0, "uint8"),
        ("sum", 1, "uint8"),
        ("mean", 1, "uint8"),
        ("sum", 1, "int32"),
        ("max", 0, "int32"),
        ("sum", 1, "int64"),
    ]:
        yield reduction(name, "large", large, axis, dtype)
    yield reduction("mean", "large", (count // 2**18, 64, 64, 64), (2, 3))
    yield reduction("mean", "large", (count // 2**18, 64, 64, 64), (0, 2, 3))
    for name, shape, axis in [
        ("sum", (count // 4, 4), 1),
        ("sum", (count // 2, 2), 0),
        ("sum", (count // 2**12, 4, 1024), 1),
        ("mean", (count // (512 * 49), 512, 7, 7), (2, 3)),
        ("sum", scale.drawn("rows", 50, 50_000), 1),
        ("sum", scale.drawn("columns", 50, 50_000), 0),
        ("argmax", scale.drawn("argmax", 50, 50_000), 1),
        ("max", scale.drawn("short rows", 3, 32), 1),
        ("mean", scale.drawn("few rows", 3, 32)[::-1], 1),
    ]:
        yield reduction(name, "large", shape, axis, awkward=True)


def reduction(name, size, shape, axis, dtype="float32", awkward=False):
    torch_name, onnx_name = _NAMES[name]
    axes = np.arange(len(shape)) if axis is None else np.atleast_1d(axis)
    terms = math.prod(shape[a] for a in axes)
    ours, in_torch, in_numpy = getattr(opsx, name), getattr(torch, torch_name), getattr(np, name)
    forms = {
        "opsx": lambda x: ours(x, axis),
        "torch": lambda x: in_torch(x, axis),
        "numpy": lambda x: in_numpy(x, axis),
        "onnxruntime": Node(onnx_name, (axes,), {"keepdims": 0}),
        "tinygrad": lambda x: getattr(x, name)(axis),
    }
    if name.startswith("arg"):
        forms["onnxruntime"] = Node(onnx_name, (), {"axis": axis, "keepdims": 0})
    adds = name in ("sum", "mean")
    if adds and dtype == "float16":
        forms["numpy"] = lambda x: in_numpy(x, axis, np.float32).astype(dtype)
    if adds and dtype in _RANGES and dtype != "int64":
        del forms["onnxruntime"]  # It adds in the input's dtype, and overflows.
        forms["tinygrad"] = lambda x: x.sum(axis, dtype="int64")
    if name == "mean" and dtype in _RANGES:
        forms["torch"] = lambda x: x.mean(axis, dtype=torch.float32)
        forms["tinygrad"] = lambda x: x.float().mean(axis)
    low, high = (0.99, 1.01) if name == "prod" else _RANGES.get(dtype, (-1, 1))
    return Case(
        "reduction",
        f"{name} axis={axis}".replace(", ", ","),
        size,
        (Input(shape, dtype, low, high),),
        forms,
        awkward=awkward,
        error=4 + 2 * math.log2(terms) if adds else terms if name == "prod" else 0,
        summed=adds,
    )
