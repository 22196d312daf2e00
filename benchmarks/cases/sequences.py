"""Attention, recurrent layers and einsum."""

import functools
import math

import numpy as np
import torch
import torch.nn.functional as F

import opsx
from benchmarks.case import Case, Input, Node, Setup, forms_of


def cases(scale):
    for size, batch in scale.batches.items():
        yield attention(size, (batch, 12, 128, 64))
        yield attention(size, (max(batch // 4, 1), 8, 512 if size == "mid" else 1024, 64), True)
        yield lstm(size, 32, 4 * batch, 256)
        yield einsum(size, "bhqd,bhkd->bhqk", *[(batch, 12, 256, 64)] * 2)
        yield einsum(size, "bij,bj->bi", (16 * batch, 256, 256), (16 * batch, 256))
    yield attention("mid", (2, 6, scale.prime("tokens", 50, 500), 32))


def attention(size, shape, causal=False):
    forms = forms_of(
        functools.partial(opsx.attention, causal=causal),
        functools.partial(F.scaled_dot_product_attention, is_causal=causal),
        None,
        Node("Attention", (), {"is_causal": int(causal)}),
        lambda query, *rest: query.scaled_dot_product_attention(*rest, is_causal=causal),
    )
    flops = (2 if causal else 4) * math.prod(shape) * shape[2]
    name, options = "attention" + " causal" * causal, {"flops": flops, "error": 100, "floor": 0.1}
    return Case("attention", name, size, (Input(shape),) * 3, forms, "compute", **options)


def lstm(size, steps, batch, hidden):
    def in_torch(x, *weights):
        layer = torch.nn.LSTM(hidden, hidden, bias=False, device=x.device, dtype=x.dtype)
        for parameter, weight in zip(layer.parameters(), weights, strict=True):
            # From ONNX's order of gates to PyTorch's.
            parameter.data.copy_(weight.reshape(4, hidden, hidden)[[0, 2, 3, 1]].flatten(0, 1))
        return lambda x, *_: layer(x)[0][:, None]

    node = Node("LSTM", (), {"hidden_size": hidden})
    forms = forms_of(lambda *x: opsx.lstm(*x)[0], Setup(in_torch), None, node)
    weight = Input((1, 4 * hidden, hidden), low=-0.1, high=0.1, weight=True)
    inputs = Input((steps, batch, hidden)), weight, weight
    options = {"flops": 16 * steps * batch * hidden**2, "error": 100, "floor": 0.1}
    options["truth"] = lambda *x: in_torch(*x)(*x)
    return Case("recurrent", "lstm", size, inputs, forms, "compute", **options)


def einsum(size, equation, *shapes):
    forms = forms_of(
        lambda *x: opsx.einsum(equation, x),
        functools.partial(torch.einsum, equation),
        functools.partial(np.einsum, equation, optimize=True),
        Node("Einsum", (), {"equation": equation}),
        lambda *x: x[0].einsum(equation, *x),
    )
    terms = equation.split("->")[0].replace(",", "")
    extents = dict(zip(terms, (n for shape in shapes for n in shape), strict=True))
    options = {"flops": 2 * math.prod(extents.values()), "error": 40, "floor": 10}
    inputs = tuple(map(Input, shapes))
    return Case("einsum", f"einsum {equation}", size, inputs, forms, "compute", **options)
