"""Matrix products and convolutions. Channels are last in the file, and first for opsx."""

import functools
import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opsx.core.dtypes import INT16, INT32, INT64, DType
from opsx.core.errors import ModelError
from opsx.core.sizes import derive
from opsx.frontends.arguments import Numbers, as_numbers
from opsx.frontends.shapes import cast
from opsx.frontends.tflite import integers
from opsx.frontends.tflite.converter import Node, converts, moves
from opsx.frontends.tflite.integers import NONE
from opsx.frontends.tflite.products import Layer, by_rows
from opsx.ops import arithmetic, convolution, linear, transposed, views
from opsx.ops.requantization import _round_product
from opsx.ops.windows import slide

PADDINGS = {0: "same", 1: "valid"}


def channels_first(x: Any) -> Any:
    return views.transpose(x, (0, x.ndim - 1, *range(1, x.ndim - 1)))


def channels_last(x: Any) -> Any:
    return views.transpose(x, (0, *range(2, x.ndim), 1))


def _shuffled(node: Node, options: Mapping[str, Any]) -> str | None:
    return "with shuffled weights" if options.get("weights_format") else None


@moves("FULLY_CONNECTED", lacks=_shuffled)
def fully_connected(
    x: Any,
    weights: Any,
    bias: Any = None,
    *,
    node: Node,
    fused_activation_function: int = NONE,
    keep_num_dims: bool = False,
    asymmetric_quantize_inputs: bool = False,
) -> Any:
    outputs, depth = weights.shape
    rows, layer = views.reshape(x, (-1, depth)), Layer(by_rows, weights, node.inputs[1], bias)
    source, target, activation = node.input, node.output, fused_activation_function
    if source.is_quantized:
        # Here LiteRT rounds once, a float64 product. Beyond the bounds, any result saturates.
        scale = np.asarray(np.clip(layer.scale(source, target), 2.0**-35, 2.0**19))
        sums = layer.sums(rows, source)
        sums = arithmetic.clip(sums, 1 - 2**36, 2**36 - 1) if sums.dtype == INT64 else sums
        y = _round_product(sums, scale.view(INT64))
        y = integers.clamped(y + target.zero, target, activation)
    else:
        y = layer(rows, source, target, activation, asymmetric=asymmetric_quantize_inputs)
    return views.reshape(y, (*x.shape[:-1], outputs)) if keep_num_dims else y


@moves("BATCH_MATMUL")
def batch_matmul(
    a: Any,
    b: Any,
    *,
    node: Node,
    adj_x: bool = False,
    adj_y: bool = False,
    asymmetric_quantize_inputs: bool = False,
) -> Any:
    a, b = (
        views.transpose(x, (*range(x.ndim - 2), x.ndim - 1, x.ndim - 2)) if swapped else x
        for x, swapped in [(a, adj_x), (b, adj_y)]
    )
    first, second = node.inputs
    if not second.is_quantized:
        return linear.matmul(a, b)
    if a.shape[-1] != b.shape[-2]:
        raise ModelError(f"it cannot multiply {a.shape} by {b.shape}.")
    if not first.is_quantized:
        layer = Layer(lambda x, y, dtype, _: linear._matmul(x, y, dtype), b, second)
        return layer.on_floats(a, asymmetric=asymmetric_quantize_inputs, rows=a.ndim - 1)
    dtype = INT64 if a.dtype == INT16 else INT32
    a, b = (
        cast(integers.centred(x, tensor), INT16) if tensor.zero.any() else x
        for x, tensor in [(a, first), (b, second)]
    )
    sums = linear._matmul(a, b, dtype)
    if node.output.dtype == INT32:
        return sums
    scale = first.step * second.step / node.output.step
    return integers.requantized(sums, scale, node.output)


def _convolution(strides: Sequence[int], dilations: Sequence[int], padding: int) -> Any:
    """Return the product of a `Layer` whose weights are (out, ..., in / groups)."""

    def multiply(x: Any, weights: Any, dtype: DType, fill: Any) -> Any:
        if not x.ndim == weights.ndim == len(strides) + 2:
            raise ModelError(f"its input {x.shape} or weights {weights.shape} have a wrong rank.")
        groups = x.shape[-1] // weights.shape[-1]
        x, weights = channels_first(x), channels_first(weights)
        return channels_last(
            convolution._convolve(
                x, weights, strides, PADDINGS[padding], dilations, groups, dtype, fill
            )
        )

    return multiply


def _conv_2d(
    x: Any,
    weights: Any,
    bias: Any = None,
    *,
    node: Node,
    depthwise: bool,
    padding: int,
    stride_h: int,
    stride_w: int,
    dilation_h_factor: int,
    dilation_w_factor: int,
    fused_activation_function: int,
) -> Any:
    multiply = _convolution((stride_h, stride_w), (dilation_h_factor, dilation_w_factor), padding)
    weights = views.transpose(weights, (3, 1, 2, 0)) if depthwise else weights
    layer, scales = Layer(multiply, weights, node.inputs[1], bias), node.inputs[1].scale
    asymmetric = depthwise or bool(np.ptp(scales))
    return layer(x, node.input, node.output, fused_activation_function, asymmetric=asymmetric)


moves("CONV_2D")(functools.partial(_conv_2d, depthwise=False))
moves("DEPTHWISE_CONV_2D")(functools.partial(_conv_2d, depthwise=True))


def _transposed(
    shape: Sequence[int], strides: Sequence[int], dilations: Sequence[int], padding: int
) -> Any:
    """Return the product that undoes the shapes of a convolution of a tensor of `shape`."""

    def multiply(x: Any, weights: Any, dtype: DType, _: Any) -> Any:
        sizes, taps = tuple(shape[1:-1]), weights.shape[1:-1]
        windows = slide(sizes, taps, strides, PADDINGS[padding], dilations)
        edges, extras = [], []
        for window, size, count in zip(windows, sizes, x.shape[1:-1], strict=True):
            excess = (count - 1) * window.stride + window.span - window.before - size
            edges.append((window.before, derive(max, excess, 0)))
            extras.append(derive(max, -excess, 0))
        function = {2: transposed.conv_transpose2d, 3: transposed.conv_transpose3d}[len(strides)]
        y = function(
            channels_first(cast(x, dtype)),
            views.transpose(cast(weights, dtype), (x.ndim - 1, *range(x.ndim - 1))),
            stride=strides,
            padding=edges,
            output_padding=extras,
            dilation=dilations,
        )
        return channels_last(y)

    return multiply


@moves("TRANSPOSE_CONV")
def transpose_conv(
    shape: Numbers,
    weights: Any,
    x: Any,
    bias: Any = None,
    *,
    node: Node,
    padding: int,
    stride_h: int,
    stride_w: int,
    fused_activation_function: int,
) -> Any:
    multiply = _transposed(shape, (stride_h, stride_w), (1, 1), padding)
    layer = Layer(multiply, weights, node.inputs[1], bias, reads_every_weight=False)
    return layer(x, node.inputs[2], node.output, fused_activation_function, asymmetric=True)


@converts("'Convolution2DTransposeBias'")
def transpose_conv_with_bias(x: Any, weights: Any, bias: Any, *, custom: bytes) -> Any:
    """MediaPipe's operator. Its options are a C struct, in which 1 is SAME and 2 VALID."""
    if len(custom) < 12:
        raise ModelError(f"its options take 12 bytes, not {len(custom)}.")
    padding, stride_w, stride_h = struct.unpack_from("<3i", custom)
    edges = []
    for size, taps, stride in zip(
        x.shape[1:3], weights.shape[1:3], (stride_h, stride_w), strict=True
    ):
        total = derive(max, taps - (size - 1) % stride - 1, 0) if padding == 1 else 0
        edges.append((total // 2, total - total // 2))
    weights = views.transpose(weights, (3, 0, 1, 2))
    return channels_last(
        transposed.conv_transpose2d(
            channels_first(x), weights, bias, stride=(stride_h, stride_w), padding=edges
        )
    )


def _conv_3d(
    *inputs: Any,
    node: Node,
    padding: int,
    stride_d: int,
    stride_h: int,
    stride_w: int,
    dilation_d_factor: int,
    dilation_h_factor: int,
    dilation_w_factor: int,
    fused_activation_function: int,
    is_transposed: bool,
) -> Any:
    strides = stride_d, stride_h, stride_w
    dilations = dilation_d_factor, dilation_h_factor, dilation_w_factor
    if is_transposed:
        shape, weights, x, *bias = inputs
        multiply = _transposed(as_numbers(shape), strides, dilations, padding)
        axes = (3, 0, 1, 2, 4)
    else:
        x, weights, *bias = inputs
        multiply, axes = _convolution(strides, dilations, padding), (4, 0, 1, 2, 3)
    layer = Layer(multiply, views.transpose(weights, axes), node.output, *bias)
    return integers.activate(layer.on_floats(x), fused_activation_function)


converts("CONV_3D")(functools.partial(_conv_3d, is_transposed=False))
converts("CONV_3D_TRANSPOSE")(functools.partial(_conv_3d, is_transposed=True))
