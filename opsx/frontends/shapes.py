"""Arithmetic on tensors and on shape data, which the host does while it traces."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opsx.core.dtypes import BOOL, LIMITS, DType
from opsx.core.recipe import dtype_of, is_shape_data, shape_data
from opsx.core.sizes import varies
from opsx.frontends.arguments import SMALL, Data, as_tensor
from opsx.ops import arithmetic, selection, views


def cast(x: Any, dtype: DType) -> Any:
    """Return a tensor as `dtype`, with no work if it is already."""
    return x if x.dtype == dtype else selection.astype(x, dtype)


def _wrapped(number: Any, dtype: DType) -> Any:
    if dtype == BOOL:
        return bool(number)
    low, high = LIMITS[dtype]
    return number if low <= number <= high else (number - low) % (high - low + 1) + low


def on_sizes(function: Callable[..., Any], dtype: DType, *arrays: Any) -> Any:
    places = np.broadcast(*arrays)
    numbers = [_wrapped(function(*entries), dtype) for entries in places]
    return shape_data(numbers, dtype).reshape(places.shape)


def cast_data(x: Any, dtype: DType) -> Any:
    """Like `cast`, for shape data too, which stays on the host unless it becomes floats."""
    if is_shape_data(x) and dtype.kind != "f":
        return on_sizes(lambda number: number + 0, dtype, x)  # Adding makes an integer of a bool.
    return cast(as_tensor(x), dtype)


def where(condition: Data, x: Data, y: Data) -> Any:
    if is_shape_data(x):
        return on_sizes(lambda c, x, y: x if c else y, dtype_of(x), condition, x, y)
    return selection.where(condition, x, y)


def divide(x: Any, y: Any) -> Any:
    """Divide tensors as model files do: a quotient of integers is truncated."""
    return (arithmetic.divide if x.dtype.kind == "f" else arithmetic.trunc_divide)(x, y)


def quotient(x: int, y: int) -> int:
    """The twin of `divide` for sizes."""
    if y == 0:
        return 0
    return x // y if (x < 0) == (y < 0) else -(-x // y)


def is_small(shape: Sequence[int]) -> bool:
    """Tell whether a result of this shape may be shape data."""
    return not varies(tuple(shape)) and math.prod(max(size, 1) for size in shape) <= SMALL


def reshaped(x: Any, shape: Sequence[int]) -> Any:
    return x.reshape(shape) if is_shape_data(x) else views.reshape(x, shape)
