"""Reductions and running totals."""

import math
from collections.abc import Callable
from typing import Any

from opsx.core.dtypes import highest, lowest, working_float
from opsx.core.recipe import dtype_of, is_shape_data, shape_data
from opsx.frontends.arguments import Data, Numbers, Scalar, as_tensor
from opsx.frontends.onnx.converter import convert_each, converts
from opsx.frontends.shapes import cast
from opsx.ops import arithmetic, creation, ordering, reductions, slicing, statistics, transcendental
from opsx.ops.checks import as_axes, as_axis

Reduction = Callable[..., Any]


def _in_own_dtype(function: Any) -> Reduction:
    return lambda x, axes, **options: function(x, axes, dtype=x.dtype, **options)


def _extreme(function: Any, identity: Any) -> Reduction:
    def reduce(x: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
        if any(x.shape[axis] == 0 for axis in axes):
            shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
            x = creation.full(shape, identity(x.dtype), x.dtype)
        return function(x, axes, keepdims=keepdims)

    return reduce


def _in_floats(function: Reduction) -> Reduction:
    def reduce(x: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
        return cast(function(cast(x, working_float(x.dtype)), axes, keepdims=keepdims), x.dtype)

    return reduce


def _sum_of(before: Any = None, after: Any = None) -> Reduction:
    def reduce(x: Any, axes: tuple[int, ...], keepdims: bool) -> Any:
        total = reductions.sum(before(x) if before else x, axes, keepdims=keepdims, dtype=x.dtype)
        return after(total) if after else total

    return reduce


def _reduce(
    function: Reduction,
    x: Any,
    axes: Numbers = None,
    *,
    keepdims: int,
    noop_with_empty_axes: int = 0,
) -> Any:
    axes = as_axes(axes or (() if noop_with_empty_axes else None), x.ndim)
    return function(x, axes, keepdims=bool(keepdims))


convert_each(
    _reduce,
    {
        "ReduceL1": _sum_of(arithmetic.abs),
        "ReduceL2": _in_floats(_sum_of(arithmetic.square, transcendental.sqrt)),
        "ReduceLogSum": _in_floats(_sum_of(after=transcendental.log)),
        "ReduceLogSumExp": _in_floats(statistics.logsumexp),
        "ReduceMax": _extreme(reductions.max, lowest),
        "ReduceMean": _in_own_dtype(reductions.mean),
        "ReduceMin": _extreme(reductions.min, highest),
        "ReduceSum": _sum_of(),
        "ReduceSumSquare": _sum_of(arithmetic.square),
    },
)


@converts("ReduceProd")
def reduce_prod(
    x: Data, axes: Numbers = None, *, keepdims: int, noop_with_empty_axes: int = 0
) -> Any:
    if is_shape_data(x) and x.ndim == 1 and axes in (None, [0], [-1]) and not noop_with_empty_axes:
        count = math.prod(x.flat)
        if lowest(dtype_of(x)) <= count <= highest(dtype_of(x)):
            return shape_data([count] if keepdims else count, dtype_of(x))
    options = {"keepdims": keepdims, "noop_with_empty_axes": noop_with_empty_axes}
    return _reduce(_in_own_dtype(reductions.prod), as_tensor(x), axes, **options)


def _find(function: Any, x: Any, *, axis: int, keepdims: int, select_last_index: int = 0) -> Any:
    if not select_last_index:
        return function(x, axis, keepdims=bool(keepdims))
    last = x.shape[as_axis(axis, x.ndim)] - 1
    return arithmetic.subtract(last, function(slicing.flip(x, axis), axis, keepdims=bool(keepdims)))


def _accumulate(function: Any, x: Any, axis: Scalar, *, exclusive: int, reverse: int) -> Any:
    return function(x, axis, exclusive=bool(exclusive), reverse=bool(reverse), dtype=x.dtype)


convert_each(_find, {"ArgMax": reductions.argmax, "ArgMin": reductions.argmin})
convert_each(_accumulate, {"CumSum": ordering.cumsum, "CumProd": ordering.cumprod})
