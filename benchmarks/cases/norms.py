"""Softmax, the norms and the statistics."""

import torch.nn.functional as F

import opsx
from benchmarks.case import Case, Input, Node, forms_of


def cases(scale):
    for size, shape in scale.matrices.items():
        yield from over_rows(size, shape)
    large = scale.matrices["large"]
    yield from over_rows("large", large, "float16", ("layer_norm",))
    yield from over_rows("large", scale.drawn("softmax", 10, 5000), only=("softmax",), awkward=True)
    for size, batch in scale.batches.items():
        yield from over_images(size, (4 * batch, 64, 64, 64))


def over_rows(size, shape, dtype="float32", only=None, awkward=False):
    x, row, tail = Input(shape, dtype), Input(shape[1:], dtype, weight=True), shape[1:]
    table = {
        "softmax": (
            (x,),
            opsx.softmax,
            lambda x: x.softmax(-1),
            None,
            Node("Softmax"),
            lambda x: x.softmax(),
        ),
        "log_softmax axis=0": (
            (x,),
            lambda x: opsx.log_softmax(x, 0),
            lambda x: x.log_softmax(0),
            None,
            Node("LogSoftmax", (), {"axis": 0}),
            lambda x: x.log_softmax(0),
        ),
        "layer_norm": (
            (x, row, row),
            lambda x, *w: opsx.layer_norm(x, tail, *w),
            lambda x, *w: F.layer_norm(x, tail, *w),
            None,
            Node("LayerNormalization"),
            lambda x, w, b: x.layernorm() * w + b,
        ),
        "rms_norm": (
            (x, row),
            lambda x, w: opsx.rms_norm(x, tail, w, 1e-5),
            lambda x, w: F.rms_norm(x, tail, w, 1e-5),
            None,
            Node("RMSNormalization"),
        ),
        "var axis=1": (
            (x,),
            lambda x: opsx.var(x, 1),
            lambda x: x.var(1, correction=0),
            lambda x: x.var(1),
            None,
            lambda x: x.var(1, correction=0),
        ),
    }
    for name in only or table:
        inputs, *forms = table[name]
        family = "reduction" if name.startswith("var") else "norm"
        options = {"error": 100, "floor": 0 if name == "softmax" else 0.1, "awkward": awkward}
        yield Case(family, name, size, inputs, forms_of(*forms), **options)


def over_images(size, shape):
    x, channel = Input(shape), Input(shape[1:2], low=1, high=2, weight=True)
    forms = forms_of(
        lambda x, w, b, mean, var: opsx.batch_norm(x, mean, var, w, b),
        lambda x, w, b, mean, var: F.batch_norm(x, mean, var, w, b),
        None,
        Node("BatchNormalization"),
        lambda x, w, b, mean, var: x.batchnorm(w, b, mean, (var + 1e-5).rsqrt()),
    )
    yield Case("norm", "batch_norm", size, (x, *[channel] * 4), forms, error=100, floor=0.1)
    forms = forms_of(
        lambda x, *w: opsx.group_norm(x, 8, *w),
        lambda x, *w: F.group_norm(x, 8, *w),
        None,
        Node("GroupNormalization", (), {"num_groups": 8}),
    )
    yield Case("norm", "group_norm", size, (x, channel, channel), forms, error=100, floor=0.1)
