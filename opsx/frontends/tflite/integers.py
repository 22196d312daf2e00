"""The arithmetic of quantized tensors, and the activations that operators have fused in.

Scales and zero points reach operators as arrays, which kernels take as arguments, so that layers
of one shape share their source.
"""

import math
from typing import Any

import numpy as np

from opsx.core.dtypes import FLOAT32, INT32, INT64, LIMITS
from opsx.core.errors import ModelError
from opsx.frontends.arguments import as_tensor
from opsx.frontends.shapes import cast
from opsx.frontends.tflite.tensors import Tensor
from opsx.ops import activations, arithmetic, comparison, indexing, quantization, transcendental
from opsx.ops.requantization import _rescale, fixed_point

NONE, RELU, RELU_N1_TO_1, RELU6, TANH, SIGN_BIT = range(6)
"""The schema's fused activations."""

RANGES = {
    NONE: (-math.inf, math.inf),
    RELU: (0, math.inf),
    RELU_N1_TO_1: (-1, 1),
    RELU6: (0, 6),
}
_ACTIVATIONS: dict[int, Any] = {
    NONE: lambda x: x,
    RELU: activations.relu,
    RELU_N1_TO_1: lambda x: arithmetic.clip(x, -1, 1),
    RELU6: lambda x: arithmetic.clip(x, 0, 6),
    TANH: transcendental.tanh,
    SIGN_BIT: lambda x: cast(comparison.signbit(x), x.dtype),
}


def activate(x: Any, activation: int) -> Any:
    if activation not in _ACTIVATIONS:
        raise ModelError(f"there is no fused activation {activation}.")
    return _ACTIVATIONS[activation](x)


def to_real(x: Any, tensor: Tensor | None) -> Any:
    if not (tensor and tensor.is_quantized):
        return x
    return quantization.dequantize(as_tensor(x), tensor.scale, tensor.zero, axis=tensor.axis)


def from_real(x: Any, tensor: Tensor) -> Any:
    if not tensor.is_quantized:
        return x
    x = cast(as_tensor(x), FLOAT32)
    return quantization.quantize(
        x, tensor.scale, tensor.zero, tensor.dtype, axis=tensor.axis, rounding="away"
    )


def round_away(x: Any) -> Any:
    """Round an array on the host, as C's `round` does."""
    fraction, whole = np.modf(x)
    return whole + np.trunc(2 * fraction)


def centred(x: Any, tensor: Tensor) -> Any:
    """Return a tensor's steps from its zero point, as int32."""
    return cast(x, INT32) - tensor.zero


def rescaled(x: Any, scale: Any) -> Any:
    """Multiply integers by scales that run along the last axis, giving int32."""
    multiplier, shift = fixed_point(scale)
    if x.dtype != INT64:
        return _rescale(x, multiplier, shift)
    # The sums of 16-bit activations take 48 bits, which leaves 16 for the multiplier.
    short = np.asarray(np.minimum((multiplier.astype(INT64) + 2**15) >> 16, 2**15 - 1))
    count = np.asarray(np.maximum(15 - shift.astype(INT64), 1))
    return cast((x * short + np.asarray(1 << (count - 1))) >> count, INT32)


def _limits(tensor: Tensor) -> tuple[int, int]:
    if tensor.dtype.kind not in "iu" or tensor.dtype.itemsize > 2:
        raise ModelError(f"{tensor.name!r} must be quantized as the others are, not {tensor.spec}.")
    return LIMITS[tensor.dtype]


def bounds(tensor: Tensor, real: tuple[float, float]) -> tuple[Any, Any]:
    """Return the least and the greatest integer of a tensor within a range of real numbers."""
    with np.errstate(over="ignore"):
        steps = round_away(np.array(real, FLOAT32) / tensor.scale.item()) + tensor.zero
    low, high = np.clip(steps, *_limits(tensor))
    return np.asarray(low, INT32), np.asarray(high, INT32)


def clamped(x: Any, tensor: Tensor, activation: int = NONE) -> Any:
    """Narrow int32 to a tensor's dtype, within the range of a fused activation."""
    if activation not in RANGES:
        raise ModelError(f"integers cannot have the fused activation {activation}.")
    return cast(arithmetic.clip(x, *bounds(tensor, RANGES[activation])), tensor.dtype)


def requantized(x: Any, scale: Any, tensor: Tensor, activation: int = NONE) -> Any:
    """Return `x * scale` as the steps of `tensor`."""
    return clamped(rescaled(x, scale) + tensor.zero, tensor, activation)


def every_step(tensor: Tensor) -> Any:
    """Return all the integers that a tensor can hold, in order."""
    low, high = _limits(tensor)
    return np.arange(low, high + 1)


def look_up(x: Any, table: Any, tensor: Tensor) -> Any:
    """Apply a function that the host worked out for `every_step`, and clamp it to `tensor`."""
    entries = np.clip(np.nan_to_num(table), *_limits(tensor)).astype(tensor.dtype)
    return indexing.pick_slices(as_tensor(entries), cast(x, INT32) - LIMITS[x.dtype][0], 0)
