"""Gathering, scattering, sorting and searching."""

import functools
from typing import Any

import numpy as np

from opsx.core.dtypes import FLOAT16, FLOAT32, INT64
from opsx.core.recipe import dtype_of, shape_data
from opsx.frontends.arguments import Scalar, Untouched, as_number, as_tensor, is_small_constant
from opsx.frontends.onnx.converter import converts
from opsx.frontends.shapes import cast
from opsx.ops import (
    arithmetic,
    creation,
    detection,
    encoding,
    indexing,
    ordering,
    searching,
    selection,
    slicing,
    views,
)
from opsx.ops.checks import as_axis, require_choice


@converts("Gather")
def gather(x: Untouched, indices: Untouched, *, axis: int) -> Any:
    axis = as_axis(axis, x.ndim)
    if is_small_constant(indices) and is_small_constant(x):
        return shape_data(np.take(x, indices.astype(INT64), axis), dtype_of(x))
    if is_small_constant(indices) and indices.ndim == 0:
        # A slice needs no look-up and no check on the device.
        return slicing.getitem(as_tensor(x), (*[slice(None)] * axis, indices.item()))
    return indexing.gather(as_tensor(x), as_tensor(indices), axis)


@converts("GatherElements")
def gather_elements(x: Any, indices: Any, *, axis: int) -> Any:
    return indexing.gather_elements(x, indices, axis)


@converts("GatherND")
def gather_nd(x: Any, indices: Any, *, batch_dims: int = 0) -> Any:
    return indexing.gather_nd(x, indices, batch_dims)


def _scatter(function: Any, x: Any, indices: Any, updates: Any, reduction: str) -> Any:
    if reduction != "mean":
        return function(x, indices, updates, reduction=reduction)
    wide = FLOAT32 if x.dtype == FLOAT16 else x.dtype if x.dtype.kind == "f" else INT64
    total = function(cast(x, wide), indices, cast(updates, wide), reduction="add")
    ones = [creation.full(each.shape, 1, wide) for each in (x, updates)]
    count = function(ones[0], indices, ones[1], reduction="add")
    divide = arithmetic.divide if wide.kind == "f" else arithmetic.floor_divide
    return cast(divide(total, count), x.dtype)


@converts("Scatter", "ScatterElements")
def scatter_elements(
    x: Any, indices: Any, updates: Any, *, axis: int, reduction: str = "none"
) -> Any:
    function = functools.partial(indexing.scatter_elements, axis=axis)
    return _scatter(function, x, indices, updates, reduction)


@converts("ScatterND")
def scatter_nd(x: Any, indices: Any, updates: Any, *, reduction: str = "none") -> Any:
    return _scatter(indexing.scatter_nd, x, indices, updates, reduction)


@converts("TensorScatter")
def tensor_scatter(cache: Any, update: Any, starts: Any = None, *, mode: str, axis: int) -> Any:
    require_choice("mode", mode, ("linear", "circular"))
    axis = as_axis(axis, cache.ndim)
    places = creation.places_along(update.shape, axis, INT64)
    if starts is not None:
        places = places + views.reshape(starts, (cache.shape[0], *[1] * (cache.ndim - 1)))
    if mode == "circular":
        places = places % cache.shape[axis]
    return indexing.scatter_elements(cache, views.broadcast_to(places, update.shape), update, axis)


@converts("ReverseSequence")
def reverse_sequence(x: Any, lengths: Any, *, batch_axis: int, time_axis: int) -> Any:
    return indexing.reverse_sequence(x, lengths, batch_axis=batch_axis, time_axis=time_axis)


@converts("OneHot")
def one_hot(indices: Any, depth: Scalar, values: Any, *, axis: int) -> Any:
    depth = int(depth) if isinstance(depth, float) else depth
    if indices.dtype.kind != "u":
        indices = cast(indices, INT64)
        indices = selection.where(indices < 0, indices + depth, indices)
    return encoding.one_hot(indices, depth, on=values[1], off=values[0], axis=axis)


@converts("TopK")
def top_k(x: Any, k: Scalar, *, axis: int, largest: int = 1, sorted: int = 1) -> Any:
    return ordering.top_k(x, k, axis, largest=bool(largest))


@converts("NonZero")
def nonzero(x: Any) -> Any:
    if x.ndim == 0:
        return views.transpose(searching.argwhere(views.reshape(x, 1)))[:0]
    return views.transpose(searching.argwhere(x))


@converts("Compress")
def compress(x: Any, condition: Any, *, axis: int | None = None) -> Any:
    return searching.compress(condition, x, axis)


@converts("Unique")
def unique(x: Any, *, sorted: int, axis: int | None = None) -> Any:
    values, first, inverse, counts = searching.unique(
        x, True, True, True, axis, sorted=bool(sorted)
    )
    return values, first, views.reshape(inverse, inverse.size), counts


@converts("NonMaxSuppression")
def non_max_suppression(
    boxes: Any,
    scores: Any,
    most: Untouched = None,
    overlap: Untouched = None,
    least_score: Untouched = None,
    *,
    center_point_box: int,
) -> Any:
    count, iou, score = (
        default if x is None or x.size == 0 else as_number(x)
        for x, default in [(most, 0), (overlap, 0.0), (least_score, None)]
    )
    return detection.non_max_suppression(
        boxes, scores, max(count or 0, 0), iou, score, center_boxes=bool(center_point_box)
    )
