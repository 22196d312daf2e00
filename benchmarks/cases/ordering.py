"""Scans, sorting and searching."""

import numpy as np
import torch

import opsx
from benchmarks.case import Case, Input, Node, forms_of


def cases(scale):
    for size, shape in scale.matrices.items():
        yield from (scan("cumsum", size, shape, axis) for axis in (1, 0))
        yield scan("cumprod", size, shape, 1)
        yield scan("cumsum", size, (shape[0] * shape[1],), 0, "int64")
    yield scan("cumsum", "large", scale.drawn("scan", 10, 5000), 1, awkward=True)
    for size, batch in scale.batches.items():
        yield sort(size, (256 * batch, 1024))
        yield argsort(size, 2**17 * batch)
        yield top_k(size, (1024 * batch, 1000), 5)
        yield top_k(size, (8 * batch, 50257), 50)
        yield unique(size, 2**17 * batch)
        forms = forms_of(opsx.argwhere, torch.argwhere, np.argwhere)
        inputs = (Input((1024 * batch, 1024), "bool", 0, 2),)
        yield Case("sorting", "argwhere", size, inputs, forms, "compute", error=0)
    columns = scale.prime("sort", 10, 5000)
    yield sort("large", (2**18 * scale.batches["large"] // columns, columns))


def scan(name, size, shape, axis, dtype="float32", awkward=False):
    ours, in_numpy = getattr(opsx, name), getattr(np, name)
    forms = forms_of(
        lambda x: ours(x, axis),
        lambda x: getattr(x, name)(axis),
        lambda x: in_numpy(x, axis),
        Node("CumSum", (np.int64(axis),)) if name == "cumsum" else None,
        (lambda x: x.cumsum(axis)) if name == "cumsum" else None,
    )
    inputs = (Input(shape, dtype, *((0, 4) if name == "cumsum" else (0.99, 1.01))),)
    error = 4 + shape[axis] ** 0.5 * 2
    return Case("scan", f"{name} axis={axis}", size, inputs, forms, awkward=awkward, error=error)


def sort(size, shape):
    node = Node("TopK", (np.array(shape[-1:]),), {"largest": 0}, outputs=2)
    forms = forms_of(opsx.sort, lambda x: x.sort().values, np.sort, node)
    return Case("sorting", "sort", size, (Input(shape),), forms, "compute", error=0)


def argsort(size, count):
    forms = forms_of(
        opsx.argsort, lambda x: x.argsort(stable=True), lambda x: np.argsort(x, stable=True)
    )
    inputs = (Input((count,), "int32", -(2**31), 2**31),)
    return Case("sorting", "argsort", size, inputs, forms, "compute", error=0)


def top_k(size, shape, k):
    node = Node("TopK", (np.array([k]),), outputs=2)
    forms = forms_of(lambda x: opsx.top_k(x, k)[0], lambda x: x.topk(k).values, None, node)
    return Case("sorting", f"top_k {k}", size, (Input(shape),), forms, "compute", error=0)


def unique(size, count):
    forms = forms_of(opsx.unique, torch.unique, np.unique)
    inputs = (Input((count,), "int32", 0, count // 4),)
    return Case("sorting", "unique", size, inputs, forms, "compute", error=0)
