"""Gathering, scattering, sorting and searching."""

from typing import Any

import numpy as np

from opsx.core.dtypes import INT32, INT64, LIMITS
from opsx.core.recipe import dtype_of, shape_data
from opsx.core.trace import read_size
from opsx.frontends.arguments import Numbers, Scalar, Untouched, as_tensor, is_small_constant
from opsx.frontends.shapes import cast
from opsx.frontends.tflite.converter import Node, convert_each, converts, moves
from opsx.frontends.tflite.integers import to_real
from opsx.ops import (
    arithmetic,
    creation,
    indexing,
    ordering,
    reductions,
    searching,
    selection,
    views,
)


@moves("GATHER")
def gather(x: Untouched, indices: Untouched, *, axis: int = 0, batch_dims: int = 0) -> Any:
    if is_small_constant(x) and is_small_constant(indices) and not batch_dims:
        return shape_data(np.take(x, indices.astype(INT64), axis), dtype_of(x))
    batch_dims += indices.ndim if batch_dims < 0 else 0
    return indexing.gather(as_tensor(x), as_tensor(indices), axis, batch_dims=batch_dims)


@moves("GATHER_ND")
def gather_nd(x: Any, indices: Any) -> Any:
    return indexing.gather_nd(x, indices)


@moves("EMBEDDING_LOOKUP")
def embedding_lookup(indices: Any, table: Any, *, node: Node) -> Any:
    rows, stored = indexing.gather(table, indices), node.inputs[1]
    if node.output.dtype.kind != "f" or not stored.is_quantized:
        return rows
    if stored.axis != 0:
        return to_real(rows, stored)
    scales = indexing.gather(stored.scale.reshape(-1, *[1] * (table.ndim - 1)), indices)
    return cast(rows, scales.dtype) * scales


@moves("SCATTER_ND")
def scatter_nd(indices: Any, updates: Any, shape: Numbers) -> Any:
    zeros = creation.full(shape, updates.dtype.type(0))
    reduction: Any = "max" if updates.dtype.kind == "b" else "add"
    return indexing.scatter_nd(zeros, indices, updates, reduction=reduction)


@moves("SPARSE_TO_DENSE")
def sparse_to_dense(indices: Any, shape: Numbers, values: Any, default: Any) -> Any:
    indices = views.reshape(indices, (-1, len(shape)))
    values = views.broadcast_to(values, indices.shape[:1])
    return indexing.scatter_nd(creation.full(shape, default), indices, values)


@moves("DYNAMIC_UPDATE_SLICE")
def dynamic_update_slice(x: Any, update: Any, starts: Any) -> Any:
    inside = None
    for axis, (length, size) in enumerate(zip(x.shape, update.shape, strict=True)):
        if size != length:
            start = cast(arithmetic.clip(starts[axis], 0, length - size), INT32)
            places = creation.arange(length, dtype=INT32) - start
            update = indexing.pick_slices(update, arithmetic.clip(places, 0, size - 1), axis)
            ones = (1,) * (x.ndim - 1 - axis)
            within = views.reshape((places >= 0) & (places < size), (length, *ones))
            inside = within if inside is None else inside & within
    return update if inside is None else selection.where(inside, update, x)


@moves("REVERSE_SEQUENCE")
def reverse_sequence(x: Any, lengths: Any, *, seq_dim: int, batch_dim: int) -> Any:
    return indexing.reverse_sequence(x, lengths, batch_axis=batch_dim, time_axis=seq_dim)


def _unsorted_segments(reduction: Any, x: Any, segments: Any, count: Scalar) -> Any:
    low, high = LIMITS[x.dtype]
    start = x.dtype.type({"add": 0, "mul": 1, "max": low, "min": high}[reduction])
    # Negative segments are dropped, by way of one more row.
    rows = selection.where(segments < 0, 0, segments + 1)[..., None]
    initial = creation.full((count + 1, *x.shape[segments.ndim :]), start)
    return indexing.scatter_nd(initial, rows, x, reduction=reduction)[1:]


convert_each(
    _unsorted_segments,
    {
        "UNSORTED_SEGMENT_SUM": "add",
        "UNSORTED_SEGMENT_PROD": "mul",
        "UNSORTED_SEGMENT_MAX": "max",
        "UNSORTED_SEGMENT_MIN": "min",
    },
)


@converts("SEGMENT_SUM")
def segment_sum(x: Any, segments: Any) -> Any:
    count = read_size(reductions.max(segments) + 1, x.shape[0]) if segments.size else 0
    return _unsorted_segments("add", x, segments, count)


@moves("TOPK_V2")
def top_k(x: Any, k: Scalar) -> Any:
    return ordering.top_k(x, k)


@moves("WHERE")
def where(x: Any) -> Any:
    return searching.argwhere(x)


@moves("UNIQUE")
def unique(x: Any) -> Any:
    return searching.unique(x, return_inverse=True, sorted=False)
