"""Arithmetic, comparisons, transcendental functions and activations."""

import numpy as np
import torch
import torch.nn.functional as F

import opsx
from benchmarks.case import Case, Input, Node, forms_of

_ANY, _POSITIVE = (-4, 4), (1, 8)
# The family, the ranges of the inputs, the forms of PyTorch and NumPy, and the names of ONNX's
# operator and tinygrad's method.
_TABLE = {
    "add": ("arithmetic", [_ANY] * 2, torch.add, np.add, "Add", "add"),
    "divide": ("arithmetic", [_ANY, _POSITIVE], torch.div, np.divide, "Div", "div"),
    "maximum": ("arithmetic", [_ANY] * 2, torch.maximum, np.maximum, "Max", "maximum"),
    "remainder": ("arithmetic", [(0, 100), _POSITIVE], torch.remainder, np.mod, "Mod", "mod"),
    "less": ("comparison", [_ANY] * 2, torch.lt, np.less, "Less", "__lt__"),
    "isnan": ("comparison", [_ANY], torch.isnan, np.isnan, "IsNaN", "isnan"),
    "exp": ("transcendental", [_ANY], torch.exp, np.exp, "Exp", "exp"),
    "log": ("transcendental", [_POSITIVE], torch.log, np.log, "Log", "log"),
    "sin": ("transcendental", [_ANY], torch.sin, np.sin, "Sin", "sin"),
    "tanh": ("transcendental", [_ANY], torch.tanh, np.tanh, "Tanh", "tanh"),
    "pow": ("transcendental", [_POSITIVE, _ANY], torch.pow, np.power, "Pow", "pow"),
    "relu": ("activation", [_ANY], torch.relu, lambda x: np.maximum(x, 0), "Relu", "relu"),
    "sigmoid": ("activation", [_ANY], torch.sigmoid, None, "Sigmoid", "sigmoid"),
    "gelu": ("activation", [_ANY], F.gelu, None, "Gelu", "gelu"),
    "hard_swish": ("activation", [_ANY], F.hardswish, None, "HardSwish", "hardswish"),
}
_OTHER_DTYPES = [("add", "float16"), ("add", "int64"), ("maximum", "int8"), ("gelu", "float16")]


def cases(scale):
    for size, shape in scale.matrices.items():
        yield from (pointwise(name, size, shape) for name in _TABLE if name != "remainder")
        yield pointwise("remainder", size, shape, "int32")
        yield where(size, shape)
        yield astype(size, shape, "float32", "float16")
    large = scale.matrices["large"]
    yield from (pointwise(name, "large", large, dtype) for name, dtype in _OTHER_DTYPES)
    yield astype("large", large, "uint8", "float32")
    rows, columns = scale.drawn("broadcast", 50, 50_000)
    inputs, forms = (Input((rows, columns)), Input((rows, 1))), pointwise("add", "", ()).forms
    yield Case("arithmetic", "add a column", "large", inputs, forms, awkward=True, error=0)


def pointwise(name, size, shape, dtype="float32"):
    family, ranges, in_torch, in_numpy, onnx_name, method = _TABLE[name]

    def in_tinygrad(x, *others):
        return getattr(x, method)(*others, **{"approximate": "none"} if name == "gelu" else {})

    forms = forms_of(getattr(opsx, name), in_torch, in_numpy, Node(onnx_name), in_tinygrad)
    inputs = tuple(Input(shape, dtype, *bounds) for bounds in ranges)
    exact = name in ("add", "maximum", "remainder", "less", "isnan", "relu")
    return Case(family, name, size, inputs, forms, error=0 if exact else 100, floor=0.01)


def where(size, shape):
    forms = forms_of(opsx.where, torch.where, np.where, Node("Where"), lambda c, *x: c.where(*x))
    inputs = Input(shape, "bool", 0, 2), Input(shape), Input(shape)
    return Case("comparison", "where", size, inputs, forms, error=0)


def astype(size, shape, source, target):
    forms = forms_of(
        lambda x: opsx.astype(x, target),
        lambda x: x.to(getattr(torch, target)),
        lambda x: x.astype(target),
        Node("Cast", (), {"to": {"float32": 1, "float16": 10}[target]}),
        lambda x: x.cast(target),
    )
    inputs = (Input(shape, source, 0, 256),)
    return Case("arithmetic", f"astype {target} of", size, inputs, forms, error=0)
