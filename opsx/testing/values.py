"""What fills a sample's inputs: ordinary values from a domain, and special ones."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from opsx.core.dtypes import LIMITS, DType
from opsx.core.spec import Shape

Domain: TypeAlias = Callable[[np.random.Generator, Shape, DType], Any]
"""Draws an array, which is then converted to the dtype."""
Special: TypeAlias = Callable[[DType], Sequence[Any]]
"""Lists the values of a dtype at which implementations tend to go wrong."""


def anything(rng: np.random.Generator, shape: Shape, dtype: DType) -> Any:
    """Standard normal floats; integers of either sign and of every width up to the dtype's."""
    if dtype.kind in "bf":
        return rng.standard_normal(shape) if dtype.kind == "f" else rng.random(shape) < 0.5
    numbers = rng.integers(*LIMITS[dtype], shape, dtype, endpoint=True)
    shifts = rng.integers(-8, 8 * dtype.itemsize, shape)
    return numbers >> np.maximum(shifts, 0).astype(dtype)


def between(low: float, high: float) -> Domain:
    """Uniform values from `low` to `high` inclusive, as far as the dtype reaches."""

    def draw(rng: np.random.Generator, shape: Shape, dtype: DType) -> Any:
        least, most = max(low, LIMITS[dtype][0]), min(high, LIMITS[dtype][1])
        if dtype.kind == "f":
            return rng.uniform(least, most, shape)
        return rng.integers(math.ceil(least), math.floor(most), shape, dtype, endpoint=True)

    return draw


def magnitudes(low: float, high: float, *, signed: bool = True) -> Domain:
    """Values whose logarithms are uniform from that of `low` to that of `high`."""

    def draw(rng: np.random.Generator, shape: Shape, dtype: DType) -> Any:
        most = min(high, LIMITS[dtype][1] * 0.99)
        sizes = np.exp(rng.uniform(math.log(low), math.log(most), shape))
        return sizes * rng.choice([-1, 1], shape) if signed and dtype.kind != "u" else sizes

    return draw


def among(*choices: Any) -> Domain:
    """These values only, which makes ties likely."""
    return lambda rng, shape, _: rng.choice(np.array(choices), shape)


def distinct(rng: np.random.Generator, shape: Shape, dtype: DType) -> Any:
    """A shuffle of 0, 1, 2 and so on."""
    return rng.permutation(math.prod(shape)).reshape(shape)


def nonfinite(dtype: DType) -> Sequence[Any]:
    """NaN, the infinities and both zeros; for integers, their limits and the least magnitudes."""
    if dtype.kind == "f":
        return math.nan, math.inf, -math.inf, 0.0, -0.0
    low, high = LIMITS[dtype]
    return low, high, 0, 1, max(low, -1)


def extremes(dtype: DType) -> Sequence[Any]:
    """Those of `nonfinite`, the greatest and least normal floats, units and halves."""
    if dtype.kind != "f":
        return nonfinite(dtype)
    sizes = LIMITS[dtype][1], float(np.finfo(dtype).tiny), 1.0, 0.5, 2.5
    return *nonfinite(dtype), *sizes, *(-size for size in sizes)


def draw(domain: Domain, rng: np.random.Generator, shape: Shape, dtype: DType) -> NDArray[Any]:
    with np.errstate(all="ignore"):
        array = np.array(np.broadcast_to(domain(rng, shape, dtype), shape), order="C").astype(dtype)
    if dtype.kind == "f":
        # A device may flush denormals, so no result of one is defined.
        array[np.abs(array) < np.finfo(dtype).tiny] *= 0
    return array
