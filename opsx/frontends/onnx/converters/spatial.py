"""Convolution, pooling and resampling."""

import math
from collections.abc import Sequence
from typing import Any

from opsx.core.dtypes import FLOAT16, FLOAT32
from opsx.core.errors import ArgumentError, UnsupportedError
from opsx.frontends.arguments import Numbers
from opsx.frontends.onnx.converter import converts
from opsx.frontends.onnx.converters.layout import pairs
from opsx.frontends.shapes import cast
from opsx.ops import (
    arithmetic,
    convolution,
    creation,
    indexing,
    pooling,
    reductions,
    resizing,
    sampling,
    transposed,
    views,
)
from opsx.ops.checks import require_choice

Ints = Sequence[int] | None

_AUTO_PADS = {"NOTSET": None, "VALID": "valid", "SAME_UPPER": "same", "SAME_LOWER": "same_lower"}


def window_options(
    auto_pad: str = "", pads: Ints = None, strides: Ints = None, dilations: Ints = None
) -> dict[str, Any]:
    """Return opsx's arguments for the attributes that all sliding windows share."""
    require_choice("auto_pad", auto_pad or "NOTSET", _AUTO_PADS)
    padding = _AUTO_PADS.get(auto_pad) or (pairs(pads) if pads else 0)
    return {"stride": strides or 1, "padding": padding, "dilation": dilations or 1}


def _for_rank(module: Any, name: str, x: Any) -> Any:
    """Return the operator of a family, such as conv2d, for the spatial axes of `x`."""
    if x.ndim < 3:
        raise ArgumentError(f"x must be (batch, channels, ...), not {x.shape}.")
    if x.ndim > 5:
        raise UnsupportedError(f"opsx has {name} for up to 3 spatial axes, not {x.ndim - 2}.")
    return getattr(module, f"{name}{x.ndim - 2}d")


@converts("Conv")
def conv(
    x: Any, w: Any, b: Any = None, *, group: int, kernel_shape: Ints = None, **window: Any
) -> Any:
    return _for_rank(convolution, "conv", x)(x, w, b, groups=group, **window_options(**window))


@converts("DeformConv")
def deform_conv(
    x: Any,
    w: Any,
    offset: Any,
    b: Any = None,
    mask: Any = None,
    *,
    group: int,
    offset_group: int,
    kernel_shape: Ints = None,
    **window: Any,
) -> Any:
    return sampling.deform_conv(x, offset, w, b, mask, groups=group, **window_options(**window))


@converts("ConvTranspose")
def conv_transpose(
    x: Any,
    w: Any,
    b: Any = None,
    *,
    group: int,
    auto_pad: str,
    kernel_shape: Ints = None,
    output_padding: Ints = None,
    output_shape: Ints = None,
    **window: Any,
) -> Any:
    function, rank = _for_rank(transposed, "conv_transpose", x), x.ndim - 2
    options, extras = window_options(auto_pad, **window), output_padding or [0] * rank
    strides, dilations = (window.get(key) or [1] * rank for key in ("strides", "dilations"))
    if auto_pad.startswith("SAME") and not output_shape:
        output_shape = [size * stride for size, stride in zip(x.shape[2:], strides, strict=True)]
    if not output_shape:
        return function(x, w, b, groups=group, output_padding=extras, **options)

    axes = zip(
        x.shape[2:], w.shape[2:], strides, dilations, extras, output_shape[-rank:], strict=True
    )
    cuts, extras = [], []
    for size, taps, stride, dilation, extra, wanted in axes:
        surplus = stride * (size - 1) + extra + (taps - 1) * dilation + 1 - wanted
        total = max(surplus, 0)
        before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
        cuts.append((before, total - before))
        extras.append(extra + total - surplus)
    return function(x, w, b, groups=group, output_padding=extras, **options | {"padding": cuts})


@converts("Col2Im")
def col2im(x: Any, image_shape: Numbers, block_shape: Numbers, **window: Any) -> Any:
    return transposed.col2im(x, image_shape, block_shape, **window_options(**window))


@converts("MaxPool")
def max_pool(
    x: Any,
    *,
    kernel_shape: Ints,
    outputs: int,
    ceil_mode: int = 0,
    storage_order: int = 0,
    **window: Any,
) -> Any:
    function = _for_rank(pooling, "max_pool", x)
    options = {"ceil_mode": bool(ceil_mode), **window_options(**window)}
    if outputs == 1:
        return function(x, kernel_shape, **options)
    y, places = function(x, kernel_shape, return_indices=True, **options)
    sizes = x.shape[2:]
    if storage_order:
        places = sum(
            places // math.prod(sizes[axis + 1 :]) % size * math.prod(sizes[:axis])
            for axis, size in enumerate(sizes)
        )
    # ONNX counts through the whole tensor, and opsx within a channel.
    channels = creation.arange(x.shape[0] * x.shape[1]) * math.prod(sizes)
    return y, places + views.reshape(channels, (*x.shape[:2], *[1] * len(sizes)))


@converts("MaxUnpool")
def max_unpool(
    x: Any,
    indices: Any,
    shape: Numbers = None,
    *,
    kernel_shape: Sequence[int],
    strides: Ints = None,
    pads: Ints = None,
) -> Any:
    if shape is None:
        rank = x.ndim - 2
        margins = pairs(pads or [0, 0] * rank)
        axes = zip(x.shape[2:], strides or [1] * rank, kernel_shape, margins, strict=True)
        shape = [*x.shape[:2], *((n - 1) * step + taps - sum(cut) for n, step, taps, cut in axes)]
    zeros = creation.full(math.prod(shape), 0, x.dtype)
    flat = [views.reshape(each, x.size) for each in (indices, x)]
    return views.reshape(indexing.scatter_elements(zeros, flat[0], flat[1]), shape)


@converts("AveragePool")
def average_pool(
    x: Any, *, kernel_shape: Ints, count_include_pad: int, ceil_mode: int = 0, **window: Any
) -> Any:
    options = {"ceil_mode": bool(ceil_mode), "count_include_pad": bool(count_include_pad)}
    return _for_rank(pooling, "avg_pool", x)(x, kernel_shape, **options, **window_options(**window))


@converts("LpPool")
def lp_pool(x: Any, *, kernel_shape: Ints, p: int, ceil_mode: int = 0, **window: Any) -> Any:
    function = _for_rank(pooling, "lp_pool", x)
    return function(x, p, kernel_shape, ceil_mode=bool(ceil_mode), **window_options(**window))


@converts("GlobalAveragePool")
def global_average_pool(x: Any) -> Any:
    return reductions.mean(x, range(2, x.ndim), keepdims=True)


@converts("GlobalMaxPool")
def global_max_pool(x: Any) -> Any:
    return reductions.max(x, range(2, x.ndim), keepdims=True)


@converts("GlobalLpPool")
def global_lp_pool(x: Any, *, p: int) -> Any:
    powers = arithmetic.abs(cast(x, FLOAT32) if x.dtype == FLOAT16 else x) ** p
    return cast(reductions.sum(powers, range(2, x.ndim), keepdims=True) ** (1 / p), x.dtype)


@converts("Upsample")
def upsample(x: Any, scales: Numbers, *, mode: str) -> Any:
    # ONNX leaves the rounding open here. This is ONNX Runtime's.
    rounding = "ceil" if max(scales) <= 1 else "floor"
    mode = mode.removeprefix("bi")
    return resizing.resize(x, scales=scales, mode=mode, coordinates="asymmetric", rounding=rounding)


@converts("Resize")
def resize(
    x: Any,
    roi: Numbers = None,
    scales: Numbers = None,
    sizes: Numbers = None,
    *,
    opset: int,
    mode: str,
    coordinate_transformation_mode: str = "",
    nearest_mode: str = "",
    cubic_coeff_a: float = 0,
    exclude_outside: int = 0,
    extrapolation_value: float = 0,
    antialias: int = 0,
    axes: Ints = None,
    keep_aspect_ratio_policy: str = "stretch",
) -> Any:
    if opset == 10:
        return upsample(x, roi, mode=mode)
    crops = coordinate_transformation_mode == "tf_crop_and_resize"
    return resizing.resize(
        x,
        sizes or None,
        scales=scales or None,
        axes=axes or range(x.ndim),
        mode=mode,
        coordinates=coordinate_transformation_mode,
        rounding=nearest_mode,
        antialias=bool(antialias),
        exclude_outside=bool(exclude_outside),
        cubic_a=cubic_coeff_a,
        aspect=keep_aspect_ratio_policy if sizes else "stretch",
        roi=roi if crops and roi else None,
        fill=extrapolation_value if x.dtype.kind == "f" else int(extrapolation_value),
    )


@converts("GridSample")
def grid_sample(x: Any, grid: Any, *, mode: str, padding_mode: str, align_corners: int) -> Any:
    y = sampling.grid_sample(x, grid, mode.removeprefix("bi"), padding_mode, bool(align_corners))
    return cast(y, x.dtype)


@converts("AffineGrid")
def affine_grid(theta: Any, size: Numbers, *, align_corners: int) -> Any:
    return sampling.affine_grid(theta, size, bool(align_corners))


@converts("RoiAlign")
def roi_align(
    x: Any,
    boxes: Any,
    batch_indices: Any,
    *,
    output_height: int,
    output_width: int,
    coordinate_transformation_mode: str = "output_half_pixel",
    **options: Any,
) -> Any:
    aligned = coordinate_transformation_mode == "half_pixel"
    size = output_height, output_width
    return sampling.roi_align(x, boxes, batch_indices, size, aligned=aligned, **options)
