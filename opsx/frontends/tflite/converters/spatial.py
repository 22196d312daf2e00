"""Pooling and resizing."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from opsx.core.dtypes import FLOAT32, INT16, INT32, INT64, UINT8
from opsx.frontends.arguments import Numbers, as_tensor
from opsx.frontends.limits import MAX_HOST_NUMBERS
from opsx.frontends.shapes import cast
from opsx.frontends.tflite import integers
from opsx.frontends.tflite.converter import Node, convert_each, converts, moves
from opsx.frontends.tflite.converters.linear import PADDINGS, channels_first, channels_last
from opsx.ops import (
    arithmetic,
    creation,
    indexing,
    pooling,
    resizing,
    rounding,
    selection,
    transcendental,
)
from opsx.ops.windows import Window


def _largest(x: Any, pool: Any, windows: Sequence[Window]) -> Any:
    return pool(x, "max")


def _average(x: Any, pool: Any, windows: Sequence[Window]) -> Any:
    if x.dtype.kind == "f":
        return pool(x, "mean")
    total = pool(cast(x, INT32), "sum")
    if any(window.before or window.after for window in windows):
        count = pool(creation.full((1, 1, *x.shape[2:]), 1, INT32), "sum")
    else:
        count = math.prod(window.size for window in windows)
    half = count >> 1
    return arithmetic.trunc_divide(selection.where(total > 0, total + half, total - half), count)


def _root_mean_square(x: Any, pool: Any, windows: Sequence[Window]) -> Any:
    return transcendental.sqrt(pool(x * x, "mean"))


def _pool(
    function: Any,
    x: Any,
    *,
    node: Node,
    padding: int,
    stride_h: int,
    stride_w: int,
    filter_height: int,
    filter_width: int,
    fused_activation_function: int,
) -> Any:
    x, size, strides = channels_first(x), (filter_height, filter_width), (stride_h, stride_w)
    windows, lengths = pooling.pool_windows(2, x, size, strides, PADDINGS[padding], 1, False)
    y = channels_last(
        function(x, lambda x, reduce: pooling.pool(x, windows, lengths, reduce, False), windows)
    )
    if y.dtype.kind == "f":
        return integers.activate(y, fused_activation_function)
    return integers.clamped(cast(y, INT32), node.output, fused_activation_function)


convert_each(_pool, {"MAX_POOL_2D": _largest, "AVERAGE_POOL_2D": _average}, sees="stored")
convert_each(_pool, {"L2_POOL_2D": _root_mean_square})


def _coordinates(align_corners: bool, half_pixel_centers: bool) -> str:
    return (
        "align_corners" if align_corners else "half_pixel" if half_pixel_centers else "asymmetric"
    )


def _places(size: int) -> Any:
    if not 0 < size <= MAX_HOST_NUMBERS:
        raise ValueError(f"a size must be from 1 to {MAX_HOST_NUMBERS}, not {size}")
    return np.arange(int(size), dtype=INT32)


def _pick(x: Any, places: Any, axis: int) -> Any:
    if x.shape[axis] == 0:
        raise ValueError("an empty image cannot be resized")
    inside = np.clip(places, 0, int(x.shape[axis]) - 1).astype(INT32)
    return indexing.pick_slices(x, as_tensor(inside), axis)


@moves("RESIZE_NEAREST_NEIGHBOR")
def resize_nearest(
    x: Any, sizes: Numbers, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Any:
    pairs = list(zip(x.shape[1:3], sizes, strict=True))
    if not align_corners and all(any(new == old * 2**k for k in range(6)) for old, new in pairs):
        return resizing.resize(x, sizes, axes=(1, 2), coordinates="asymmetric", rounding="floor")
    # At other ratios, float32's rounding decides which of two neighbours LiteRT takes.
    for axis, (old, new) in enumerate(pairs, 1):
        ends = int(align_corners and new > 1)
        places = _places(new).astype(FLOAT32) + (0.5 if half_pixel_centers else 0)
        places *= FLOAT32.type(int(old) - ends) / FLOAT32.type(int(new) - ends)
        places = integers.round_away(places) if align_corners else np.floor(places)
        x = _pick(x, places, axis)
    return x


@converts("RESIZE_BILINEAR")
def resize_bilinear(
    x: Any, sizes: Numbers, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Any:
    coordinates = _coordinates(align_corners, half_pixel_centers)
    return resizing.resize(x, sizes, axes=(1, 2), mode="linear", coordinates=coordinates)


@converts("RESIZE_BILINEAR", integers=True)
def resize_bilinear_integers(
    x: Any, sizes: Numbers, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Any:
    if x.dtype == UINT8:
        options = {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers}
        return rounding.floor(resize_bilinear(cast(x, FLOAT32), sizes, **options) + 0.5)
    # Places and weights are in 1024ths.
    dtype = INT64 if x.dtype == INT16 else INT32
    for axis, (old, new) in enumerate(zip(map(int, x.shape[1:3]), map(int, sizes), strict=True), 1):
        ends, places = int(align_corners and new > 1), _places(new).astype(INT64)
        step = (1024 * (old - ends) + (new - ends) // 2) // (new - ends)
        places = places * step + (step // 2 - 512 if half_pixel_centers else 0)
        lower, upper = (cast(_pick(x, each >> 10, axis), dtype) for each in (places, places + 1023))
        share = as_tensor((places & 1023).astype(dtype).reshape(-1, *[1] * (3 - axis)))
        x = (lower << 10) + (upper - lower) * share
    return (selection.where(x < 0, x - 1, x) + 2**19) >> 20
