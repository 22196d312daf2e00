"""A product with weights, a bias and an activation: on floats, on integers, or on both."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from opsx.core.dtypes import FLOAT32, INT8, INT16, INT32, INT64, UINT8, DType
from opsx.core.errors import ModelError
from opsx.frontends.shapes import cast
from opsx.frontends.tflite import integers
from opsx.frontends.tflite.tensors import Tensor
from opsx.ops import arithmetic, linear, quantization, reductions, selection, views


@dataclass(frozen=True)
class Layer:
    """The parts of an operator whose results have their channels last."""

    multiply: Callable[[Any, Any, DType, Any], Any]
    """Of `x`, the weights, the sums' dtype, and the number to pad `x` with, if not 0."""
    weights: Any
    """With the outputs on the first axis."""
    stored: Tensor
    """What the file says of the weights."""
    bias: Any = None
    reads_every_weight: bool = True
    """Whether each result has a term for each weight of its channel, as padding sees to."""

    def on_floats(self, x: Any, *, asymmetric: bool = False, rows: int = 1) -> Any:
        """Compute it. For integer weights, quantize each slice of the first `rows` axes of `x`."""
        if not self.stored.is_quantized:
            y = self.multiply(x, cast(self.weights, x.dtype), x.dtype, None)
        else:
            steps, scale = _quantized_rows(x, asymmetric, rows)
            # Old converters marked signed weights as uint8.
            weights = selection.bitcast(self.weights, INT8)
            y = (
                cast(self.multiply(steps, weights, INT32, None), FLOAT32)
                * scale
                * self.stored.scale
            )
        return y if self.bias is None else y + cast(self.bias, y.dtype)

    def sums(self, x: Any, source: Tensor) -> Any:
        """Return the exact sums for quantized inputs, with the bias."""
        if x.dtype.kind == "f" or self.weights.dtype.kind == "f":
            raise ModelError(f"it cannot multiply {x.dtype} by weights of {self.weights.dtype}.")
        weights, bias = self._centred_weights(), self.bias
        dtype = INT64 if x.dtype == INT16 and (bias is None or bias.dtype == INT64) else INT32
        bits = 8 * (x.dtype.itemsize + weights.dtype.itemsize) - 2
        narrow = INT32 if math.prod(weights.shape[1:]) < 2 ** (31 - bits) else dtype
        if not source.zero:
            total = self.multiply(x, weights, narrow, None)
        elif self.reads_every_weight:
            # The zero point's share of each sum is a constant, so `x` is multiplied as it is.
            total = self.multiply(x, weights, narrow, source.zero.astype(x.dtype))
            share = reductions.sum(weights, range(1, weights.ndim), dtype=dtype) * source.zero
            bias = -share if bias is None else cast(bias, dtype) - share
        else:
            total = self.multiply(cast(integers.centred(x, source), INT16), weights, dtype, None)
        return cast(total, dtype) if bias is None else cast(total, dtype) + cast(bias, dtype)

    def _centred_weights(self) -> Any:
        zero = self.stored.zero
        if not zero.any():
            return self.weights
        if self.weights.dtype == UINT8 and np.all(zero == 128):
            return selection.bitcast(self.weights ^ 128, INT8)
        along = zero.astype(INT16).reshape(-1, *[1] * (self.weights.ndim - 1))
        return cast(self.weights, INT16) - along

    def scale(self, source: Tensor, target: Tensor) -> Any:
        """Return what turns the sums into steps of `target`, for each channel or for all."""
        return source.step * self.stored.step / target.step

    def __call__(
        self, x: Any, source: Tensor, target: Tensor, activation: int, *, asymmetric: bool = False
    ) -> Any:
        if not source.is_quantized:
            return integers.activate(self.on_floats(x, asymmetric=asymmetric), activation)
        scale = self.scale(source, target)
        return integers.requantized(self.sums(x, source), scale, target, activation)


def by_rows(x: Any, weights: Any, dtype: DType, _: Any) -> Any:
    """Multiply (..., in) by (out, in)."""
    if x.shape[-1] != weights.shape[-1]:
        raise ModelError(f"its weights {weights.shape} do not fit its input {x.shape}.")
    return linear._matmul(x, views.transpose(weights, (1, 0)), dtype)


def _quantized_rows(x: Any, asymmetric: bool, rows: int) -> tuple[Any, Any]:
    """Return steps from zero and their scales, as dynamic-range models find them at each run."""
    axes = range(rows, x.ndim)
    if not asymmetric:
        most = reductions.max(abs(x), axes, keepdims=True)
        most = selection.where(most == 0, 127, most)
        return quantization.quantize(x * (127 / most), 1.0, 0, INT8, rounding="away"), most / 127
    low = arithmetic.minimum(reductions.min(x, axes, keepdims=True), 0)
    high = arithmetic.maximum(reductions.max(x, axes, keepdims=True), 0)
    scale = selection.where(high == low, 1, (high - low) / 255)
    zero = quantization.quantize(-128 - low / scale, 1.0, 0, INT8, rounding="away")
    shifted = cast(zero, FLOAT32) + x * (1 / scale)
    return cast(quantization.quantize(shifted, 1.0, 0, INT8, rounding="away"), INT16) - zero, scale
