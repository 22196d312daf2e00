"""Layout, look-ups and scatters. A peer that returns a view must also copy it."""

import numpy as np
import torch
import torch.nn.functional as F

import opsx
from benchmarks.case import Case, Input, Node, forms_of


def cases(scale):
    for size, shape in scale.matrices.items():
        yield transpose(size, shape, (1, 0))
        yield from layouts(size, *shape)
        yield from look_ups(size, *shape)
    for size, batch in scale.batches.items():
        yield transpose(size, (4 * batch, 64, 64, 64), (0, 2, 3, 1))
        yield transpose(size, (8 * batch, 224, 224, 3), (0, 3, 1, 2), "uint8")
    yield transpose("large", scale.drawn("transpose", 50, 50_000), (1, 0), awkward=True)


def transpose(size, shape, axes, dtype="float32", awkward=False):
    forms = forms_of(
        lambda x: opsx.transpose(x, axes),
        lambda x: x.permute(axes).contiguous(),
        lambda x: x.transpose(axes).copy(),
        Node("Transpose", (), {"perm": axes}),
        lambda x: x.permute(axes),
    )
    inputs = (Input(shape, dtype, 0, 256),) if dtype == "uint8" else (Input(shape, dtype),)
    name = f"transpose {''.join(map(str, axes))}"
    return Case("layout", name, size, inputs, forms, awkward=awkward, error=0)


def _ints(*lists):
    return tuple(np.array(values, np.int64) for values in lists)


def layouts(size, rows, columns):
    x, half = Input((rows, columns)), Input((rows, columns // 2))
    image, edges = Input((rows * columns // 2**18, 16, 128, 128)), [(0, 0)] * 2 + [(2, 2)] * 2
    pads = _ints([0, 0, 2, 2] * 2)
    table = {
        "concat axis=1": (
            (half, half),
            lambda *x: opsx.concat(x, 1),
            lambda *x: torch.cat(x, 1),
            lambda *x: np.concatenate(x, 1),
            Node("Concat", (), {"axis": 1}),
            lambda x, y: x.cat(y, dim=1),
        ),
        "stack axis=2": (
            (half, half),
            lambda *x: opsx.stack(x, 2),
            lambda *x: torch.stack(x, 2),
            lambda *x: np.stack(x, 2),
            None,
            lambda x, y: x.stack(y, dim=2),
        ),
        "flip axis=1": (
            (x,),
            lambda x: opsx.flip(x, 1),
            lambda x: x.flip(1),
            lambda x: x[:, ::-1].copy(),
            Node("Slice", _ints([-1], [-2 * columns], [1], [-1])),
            lambda x: x.flip(1),
        ),
        "slice step 2": (
            (x,),
            lambda x: x[:, ::2],
            lambda x: x[:, ::2].contiguous(),
            lambda x: x[:, ::2].copy(),
            Node("Slice", _ints([0], [columns], [1], [2])),
            lambda x: x[:, ::2],
        ),
        "tile": (
            (Input((rows // 2, columns // 4)),),
            lambda x: opsx.tile(x, (2, 4)),
            lambda x: x.tile(2, 4),
            lambda x: np.tile(x, (2, 4)),
            Node("Tile", _ints([2, 4])),
            lambda x: x.repeat(2, 4),
        ),
        "pad": (
            (image,),
            lambda x: opsx.pad(x, edges),
            lambda x: F.pad(x, [2] * 4),
            lambda x: np.pad(x, edges),
            Node("Pad", pads),
            lambda x: x.pad([2] * 4),
        ),
        "pad reflect": (
            (image,),
            lambda x: opsx.pad(x, edges, "reflect"),
            lambda x: F.pad(x, [2] * 4, "reflect"),
            lambda x: np.pad(x, edges, "reflect"),
            Node("Pad", pads, {"mode": "reflect"}),
            lambda x: x.pad([2] * 4, "reflect"),
        ),
        "depth_to_space": (
            (image,),
            lambda x: opsx.depth_to_space(x, 2, mode="CRD"),
            lambda x: F.pixel_shuffle(x, 2),
            None,
            Node("DepthToSpace", (), {"blocksize": 2, "mode": "CRD"}),
        ),
    }
    for name, (inputs, *forms) in table.items():
        yield Case("layout", name, size, inputs, forms_of(*forms), error=0)


def look_ups(size, rows, columns):
    tokens = rows * columns // 256
    table, x = Input((tokens, 256)), Input((rows, columns))
    yield Case(
        "look-up",
        "embedding",
        size,
        (table, Input((tokens,), "int64", 0, tokens)),
        forms_of(
            lambda w, at: opsx.embedding(at, w),
            lambda w, at: F.embedding(at, w),
            lambda w, at: w.take(at, 0),
            Node("Gather"),
            lambda w, at: w[at],
        ),
        error=0,
    )
    places, updates = Input((rows, columns // 4), "int64", 0, columns), Input((rows, columns // 4))
    yield Case(
        "look-up",
        "gather_elements",
        size,
        (x, places),
        forms_of(
            lambda x, at: opsx.gather_elements(x, at, 1),
            lambda x, at: x.gather(1, at),
            lambda x, at: np.take_along_axis(x, at, 1),
            Node("GatherElements", (), {"axis": 1}),
        ),
        error=0,
    )
    yield Case(
        "scatter",
        "scatter_elements add",
        size,
        (x, places, updates),
        forms_of(
            lambda *x: opsx.scatter_elements(*x, 1, reduction="add"),
            lambda x, *rest: x.scatter_add(1, *rest),
            None,
            Node("ScatterElements", (), {"axis": 1, "reduction": "add"}),
        ),
        floor=4,
    )
    named = Input((tokens // 4,), "int64", 0, tokens, distinct=True)
    yield Case(
        "scatter",
        "scatter_nd rows",
        size,
        (table, named, Input((tokens // 4, 256))),
        forms_of(
            opsx.jit(lambda x, at, new: opsx.scatter_nd(x, at[:, None], new)),
            lambda x, *rest: x.index_copy(0, *rest),
            _with_rows,
        ),
        error=0,
    )


def _with_rows(x, places, rows):
    result = x.copy()
    result[places] = rows
    return result
