"""Softmax and the norms."""

from typing import Any

from opsx.core.dtypes import FLOAT16, FLOAT32
from opsx.frontends.onnx.converter import convert_each, converts
from opsx.frontends.onnx.converters.layout import flatten
from opsx.frontends.shapes import cast
from opsx.ops import (
    activations,
    arithmetic,
    comparison,
    encoding,
    normalization,
    reductions,
    selection,
    statistics,
    transcendental,
    views,
)
from opsx.ops.checks import as_axis, require_choice


def _hardmax(x: Any, axis: int) -> Any:
    if x.size == 0:
        return x
    return encoding.one_hot(reductions.argmax(x, axis), x.shape[axis], axis=axis, dtype=x.dtype)


def _along_axis(function: Any, x: Any, *, axis: int, opset: int) -> Any:
    axis = as_axis(axis, x.ndim)
    if opset >= 13 or axis == x.ndim - 1:
        return function(x, axis)
    # Older opsets take all the axes from `axis` on as one.
    return views.reshape(function(flatten(x, axis=axis), 1), x.shape)


convert_each(
    _along_axis,
    {"Softmax": activations.softmax, "LogSoftmax": activations.log_softmax, "Hardmax": _hardmax},
)


# Before opset 14, further outputs mean training, and the last two of those are not defined.
@converts("BatchNormalization", only_if=lambda _, outputs, __: outputs <= 3)
def batch_normalization(
    x: Any,
    scale: Any,
    bias: Any,
    mean: Any,
    variance: Any,
    *,
    epsilon: float,
    momentum: float,
    outputs: int,
    training_mode: int = 0,
    spatial: int = 1,
) -> Any:
    shape = x.shape
    if x.ndim == 1 or not spatial:
        x = flatten(x, axis=1)
        scale, bias, mean, variance = (views.reshape(p, -1) for p in (scale, bias, mean, variance))
    running = []
    if training_mode or outputs > 1:
        axes = (0, *range(2, x.ndim))
        old = mean, variance
        mean, variance = reductions.mean(x, axes), statistics.var(x, axes)
        running = [
            before * momentum + cast(now, before.dtype) * (1 - momentum)
            for before, now in zip(old, (mean, variance), strict=True)
        ]
    y = cast(normalization.batch_norm(x, mean, variance, scale, bias, eps=epsilon), x.dtype)
    return [y if y.ndim == len(shape) else views.reshape(y, shape), *running]


@converts("InstanceNormalization")
def instance_normalization(x: Any, scale: Any, bias: Any, *, epsilon: float) -> Any:
    return normalization.instance_norm(x, scale, bias, epsilon)


# Opset 18 has no stash_type, and a scale for each group instead of each channel.
@converts("GroupNormalization", only_if=lambda _, __, attributes: "stash_type" in attributes)
def group_normalization(
    x: Any, scale: Any, bias: Any, *, num_groups: int, epsilon: float, stash_type: int = 1
) -> Any:
    return normalization.group_norm(x, num_groups, scale, bias, epsilon)


@converts("LayerNormalization", only_if=lambda _, outputs, __: outputs == 1)
def layer_normalization(
    x: Any, scale: Any, bias: Any = None, *, axis: int, epsilon: float, stash_type: int
) -> Any:
    return normalization.layer_norm(x, x.shape[as_axis(axis, x.ndim) :], scale, bias, epsilon)


@converts("RMSNormalization")
def rms_normalization(x: Any, scale: Any, *, axis: int, epsilon: float, stash_type: int) -> Any:
    y = normalization.rms_norm(x, x.shape[as_axis(axis, x.ndim) :], scale, epsilon)
    return cast(y, scale.dtype)


@converts("LpNormalization")
def lp_normalization(x: Any, *, axis: int, p: int) -> Any:
    require_choice("p", p, (1, 2))
    if x.size == 0:
        return x
    wide = cast(x, FLOAT32) if x.dtype == FLOAT16 else x
    # Dividing by the peak first keeps the powers from overflowing or vanishing.
    peak = reductions.max(arithmetic.abs(wide), axis, keepdims=True)
    wide = wide / selection.where((peak > 0) & comparison.isfinite(peak), peak, 1)
    total = reductions.sum(arithmetic.abs(wide) if p == 1 else wide * wide, axis, keepdims=True)
    norm = total if p == 1 else transcendental.sqrt(total)
    return cast(wide / selection.where(norm == 0, 1, norm), x.dtype)


@converts("LRN")
def lrn(x: Any, *, size: int, alpha: float, beta: float, bias: float) -> Any:
    return normalization.local_response_norm(x, size, alpha, beta, bias, before=(size - 1) // 2)
