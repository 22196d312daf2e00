"""Reductions and running sums."""

import math
from collections.abc import Sequence
from typing import Any

from opsx.core.dtypes import INT32
from opsx.core.recipe import dtype_of, is_shape_data, shape_data
from opsx.frontends.arguments import Data, Numbers, Scalar, as_tensor
from opsx.frontends.tflite.converter import Node, convert_each, converts
from opsx.frontends.tflite.integers import centred, clamped
from opsx.ops import ordering, reductions, statistics
from opsx.ops.checks import as_axis
from opsx.ops.requantization import _rescale, fixed_point


def _distinct(axes: Sequence[int], x: Any) -> list[int]:
    return sorted({as_axis(axis, x.ndim) for axis in axes}) if x.ndim else []


def _reduce(function: Any, x: Any, axes: Numbers, *, keep_dims: bool = False) -> Any:
    return function(x, _distinct(axes, x), keepdims=keep_dims)


def _total(function: Any, x: Any, axes: Numbers, *, keep_dims: bool = False) -> Any:
    return function(x, _distinct(axes, x), keepdims=keep_dims, dtype=x.dtype)


def _total_of_integers(
    mean: bool, x: Any, axes: Numbers, *, node: Node, keep_dims: bool = False
) -> Any:
    axes = _distinct(axes, x)
    total = reductions.sum(centred(x, node.input), axes, keepdims=keep_dims, dtype=INT32)
    multiplier, shift = fixed_point(node.input.step.item() / node.output.step.item())
    if mean:
        count = max(int(math.prod(x.shape[axis] for axis in axes)), 1)
        bits = min(count.bit_length() - 1, 31 + int(shift))
        multiplier[...] = (int(multiplier) << bits) // count
        shift -= bits
    return clamped(_rescale(total, multiplier, shift) + node.output.zero, node.output)


def _place(function: Any, x: Any, axis: Scalar) -> Any:
    return function(x, axis)


convert_each(_total, {"SUM": reductions.sum, "MEAN": reductions.mean})
convert_each(_total_of_integers, {"SUM": False, "MEAN": True}, integers=True)
convert_each(_reduce, {"REDUCE_ALL": statistics.all, "REDUCE_ANY": statistics.any})
convert_each(_reduce, {"REDUCE_MAX": reductions.max, "REDUCE_MIN": reductions.min}, sees="stored")
convert_each(_place, {"ARG_MAX": reductions.argmax, "ARG_MIN": reductions.argmin}, sees="stored")


@converts("REDUCE_PROD")
def reduce_prod(x: Data, axes: Numbers, *, keep_dims: bool = False) -> Any:
    if is_shape_data(x):
        return shape_data(x.prod(tuple(_distinct(axes, x)), keepdims=keep_dims), dtype_of(x))
    return _total(reductions.prod, as_tensor(x), axes, keep_dims=keep_dims)


@converts("CUMSUM")
def cumsum(x: Any, axis: Scalar, *, exclusive: bool = False, reverse: bool = False) -> Any:
    return ordering.cumsum(x, axis, exclusive=exclusive, reverse=reverse, dtype=x.dtype)
