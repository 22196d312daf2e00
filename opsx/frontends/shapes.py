"""Arithmetic on shape data, which the host does while it traces."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opsx.core.dtypes import BOOL, LIMITS, DType
from opsx.core.recipe import is_shape_data, shape_data
from opsx.core.sizes import varies
from opsx.frontends.arguments import SMALL
from opsx.ops import selection, views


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


def quotient(x: int, y: int) -> int:
    if y == 0:
        return 0
    return x // y if (x < 0) == (y < 0) else -(-x // y)


def is_small(shape: Sequence[int]) -> bool:
    """Tell whether a result of this shape may be shape data."""
    return not varies(tuple(shape)) and math.prod(max(size, 1) for size in shape) <= SMALL


def reshaped(x: Any, shape: Sequence[int]) -> Any:
    return x.reshape(shape) if is_shape_data(x) else views.reshape(x, shape)
