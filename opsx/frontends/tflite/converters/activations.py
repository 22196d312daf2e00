"""Activations and norms. On integers, most are a table that the host fills as LiteRT would."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opsx.core.dtypes import INT16, INT32, INT64
from opsx.frontends.arguments import as_tensor
from opsx.frontends.shapes import cast
from opsx.frontends.tflite import integers, tables
from opsx.frontends.tflite.converter import Node, convert_each, converts
from opsx.frontends.tflite.integers import NONE, centred, clamped, rescaled
from opsx.ops import (
    activations,
    arithmetic,
    indexing,
    normalization,
    reductions,
    selection,
    transcendental,
)

_RANGES = {"RELU": (0, math.inf), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1), "RELU_0_TO_1": (0, 1)}


def _unary(function: Any, x: Any) -> Any:
    return function(x)


def _clip(real: tuple[float, float], x: Any) -> Any:
    return activations.relu(x) if real == _RANGES["RELU"] else arithmetic.clip(x, *real)


def _clip_integers(real: tuple[float, float], x: Any, *, node: Node) -> Any:
    y = rescaled(centred(x, node.input), node.input.step / node.output.step) + node.output.zero
    return arithmetic.clip(y, *integers.bounds(node.output, real))


def _tabulated(make: Callable[..., Any], x: Any, *, node: Node, approximate: bool = False) -> Any:
    with np.errstate(all="ignore"):
        table = (tables.gelu_by_tanh if approximate else make)(node.input, node.output)
    return integers.look_up(x, table, node.output)


convert_each(_clip, _RANGES)
convert_each(_clip_integers, _RANGES, integers=True)
convert_each(
    _unary,
    {
        "ELU": activations.elu,
        "HARD_SWISH": activations.hard_swish,
        "LOGISTIC": activations.sigmoid,
        "LOG_SOFTMAX": activations.log_softmax,
        "TANH": transcendental.tanh,
    },
)
convert_each(_tabulated, tables.MAKERS, integers=True)


@converts("GELU")
def gelu(x: Any, *, approximate: bool = False) -> Any:
    return activations.gelu(x, "tanh" if approximate else "none")


@converts("LEAKY_RELU")
def leaky_relu(x: Any, *, alpha: float = 0.0) -> Any:
    return activations.leaky_relu(x, alpha)


@converts("PRELU")
def prelu(x: Any, alpha: Any) -> Any:
    return activations.prelu(x, alpha)


def _two_slopes(steps: Any, below: Any, slope: Any, node: Node) -> Any:
    """Requantize `steps` where they are positive, and `below * slope` where they are not."""
    source, target = node.input.step, node.output.step
    left = rescaled(-below if slope < 0 else below, source * abs(slope) / target)
    y = selection.where(steps < 0, left, rescaled(steps, source / target))
    return clamped(y + node.output.zero, node.output)


@converts("LEAKY_RELU", integers=True)
def leaky_relu_integers(x: Any, *, node: Node, alpha: float = 0.0) -> Any:
    steps = centred(x, node.input)
    return _two_slopes(steps, steps, alpha, node)


@converts("PRELU", integers=True)
def prelu_integers(x: Any, alpha: Any, *, node: Node) -> Any:
    steps, slopes = centred(x, node.input), node.inputs[1]
    return _two_slopes(steps, steps * centred(alpha, slopes), slopes.step, node)


@converts("SOFTMAX")
def softmax(x: Any, *, beta: float) -> Any:
    return activations.softmax(x if beta == 1 else x * beta)


@converts("SOFTMAX", integers=True)
def softmax_integers(x: Any, *, node: Node, beta: float) -> Any:
    if x.dtype != INT16:
        real = softmax(integers.to_real(x, node.input), beta=beta)
        return integers.from_real(real, node.output)
    # LiteRT's tables are several steps from the true result, so they are followed.
    below = cast(x, INT32) - reductions.max(x, -1, keepdims=True)
    place = rescaled(below, float(node.input.step * beta) / (10 / 65535)) + 65535
    powers = _entry(tables.softmax_powers(), place)
    total = arithmetic.maximum(reductions.sum(powers, -1, keepdims=True, dtype=INT32), 1)
    digits = sum(cast(total >= 2**bit, INT32) for bit in range(1, 31))
    place = ((cast(total, INT64) << cast(30 - digits, INT64)) + 2**13) >> 14
    inverse = _entry(tables.softmax_inverses(), cast(place, INT32) - 65536)
    return arithmetic.minimum((((powers * inverse) >> (digits - 1)) + 1) >> 1, 32767)


def _entry(table: Any, place: Any) -> Any:
    return cast(indexing.pick_slices(as_tensor(table), arithmetic.clip(place, 0, 65535), 0), INT32)


@converts("L2_NORMALIZATION")
def l2_normalization(x: Any, *, fused_activation_function: int = NONE) -> Any:
    return integers.activate(normalization.normalize(x, 2, -1, 1e-6), fused_activation_function)


@converts("LOCAL_RESPONSE_NORMALIZATION")
def local_response_norm(x: Any, *, radius: int, bias: float, alpha: float, beta: float) -> Any:
    size = 2 * min(radius, x.shape[-1]) + 1
    return normalization.local_response_norm(x, size, alpha * size, beta, bias, axis=-1)
