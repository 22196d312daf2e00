"""The quantized operators: exact int32 sums, then one rescaling."""

from typing import Any

from opsx.core.dtypes import FLOAT16, FLOAT32, INT32, UINT8, DType
from opsx.frontends.onnx.converter import converts
from opsx.frontends.onnx.converters.spatial import window_options
from opsx.frontends.onnx.tensors import dtype_from
from opsx.frontends.shapes import cast
from opsx.ops import (
    arithmetic,
    creation,
    indexing,
    quantization,
    reductions,
    selection,
    views,
)
from opsx.ops.centred import _centred_conv, _centred_matmul, quantize_sums
from opsx.ops.checks import as_axis


def _by_blocks(function: Any, x: Any, scale: Any, zero_point: Any, axis: int, block: int) -> Any:
    """Apply a function of parameters along an axis, where each may serve a block of that axis."""
    if not block:
        return function(x, scale, zero_point, axis if scale.size != 1 else None)
    axis = as_axis(axis, x.ndim)
    blocks = creation.arange(x.shape[axis], dtype=INT32) // block
    scale, zero_point = (
        p if p.ndim == 0 else views.reshape(indexing.gather(p, blocks, axis), x.size)
        for p in (scale, zero_point)
    )
    return views.reshape(function(views.reshape(x, x.size), scale, zero_point, 0), x.shape)


@converts("QuantizeLinear")
def quantize_linear(
    x: Any,
    scale: Any,
    zero_point: Any = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: DType | None = None,
    precision: int = 0,
    saturate: int = 1,
) -> Any:
    if zero_point is None:
        zero_point = (UINT8 if output_dtype is None else output_dtype).type(0)
    half = (dtype_from(precision) if precision else scale.dtype) == FLOAT16

    def quantize(x: Any, scale: Any, zero_point: Any, axis: int | None) -> Any:
        if half:
            scale = (
                cast(scale, FLOAT16) if axis is None else _along(cast(scale, FLOAT16), axis, x.ndim)
            )
            x, scale = cast(cast(cast(x, FLOAT16), FLOAT32) / scale, FLOAT16), FLOAT32.type(1)
        x, scale = cast(x, FLOAT32), cast(scale, FLOAT32)
        return quantization.quantize(x, scale, zero_point, zero_point.dtype, axis=axis)

    return _by_blocks(quantize, x, scale, zero_point, axis, block_size)


@converts("DequantizeLinear")
def dequantize_linear(
    x: Any,
    scale: Any,
    zero_point: Any = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: DType | None = None,
) -> Any:
    dtype = scale.dtype if output_dtype is None else output_dtype

    def dequantize(x: Any, scale: Any, zero_point: Any, axis: int | None) -> Any:
        return cast(quantization.dequantize(x, cast(scale, FLOAT32), zero_point, axis=axis), dtype)

    zero_point = x.dtype.type(0) if zero_point is None else zero_point
    return _by_blocks(dequantize, x, scale, zero_point, axis, block_size)


@converts("DynamicQuantizeLinear")
def dynamic_quantize_linear(x: Any) -> Any:
    low, high = arithmetic.minimum(reductions.min(x), 0), arithmetic.maximum(reductions.max(x), 0)
    scale = selection.where(high == low, 1, (high - low) / 255)
    zero_point = quantization.quantize(-low, scale, 0, UINT8)
    return quantization.quantize(x, scale, zero_point, UINT8), scale, zero_point


def _along(parameter: Any, axis: int, ndim: int) -> Any:
    """Make a vector of parameters run along `axis` of a tensor of rank `ndim`."""
    if parameter.size == 1:
        return views.reshape(parameter, ())
    if parameter.ndim != 1:
        return parameter
    return views.reshape(parameter, (parameter.size, *[1] * (ndim - 1 - as_axis(axis, ndim))))


def _requantize(total: Any, scales: list[Any], zero_point: Any) -> Any:
    a, b, result = (cast(scale, FLOAT32) for scale in scales)
    return quantize_sums(total, a * b / result, zero_point, zero_point.dtype)


@converts("MatMulInteger")
def matmul_integer(a: Any, b: Any, a_zero: Any = None, b_zero: Any = None) -> Any:
    a_zero = None if a_zero is None else _along(a_zero, -2, a.ndim)
    return _centred_matmul(a, b, a_zero, None if b_zero is None else _along(b_zero, -1, b.ndim))


@converts("ConvInteger")
def conv_integer(
    x: Any,
    w: Any,
    x_zero: Any = None,
    w_zero: Any = None,
    bias: Any = None,
    *,
    group: int,
    kernel_shape: Any = None,
    **window: Any,
) -> Any:
    return _centred_conv(x, w, x_zero, w_zero, bias, groups=group, **window_options(**window))


@converts("QLinearMatMul")
def qlinear_matmul(*inputs: Any) -> Any:
    a, a_scale, a_zero, b, b_scale, b_zero, scale, zero_point = inputs
    scales = [_along(a_scale, -2, a.ndim), _along(b_scale, -1, b.ndim), _along(scale, -2, a.ndim)]
    return _requantize(matmul_integer(a, b, a_zero, b_zero), scales, zero_point)


@converts("QLinearConv")
def qlinear_conv(*inputs: Any, **options: Any) -> Any:
    x, x_scale, x_zero, w, w_scale, w_zero, scale, zero_point, *bias = inputs
    total = conv_integer(x, w, x_zero, w_zero, *bias, **options)
    return _requantize(total, [_along(s, 1, x.ndim) for s in (x_scale, w_scale, scale)], zero_point)
