"""References for the transcendental functions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opsx.backends.ref.numerics import Data, wide
from opsx.ops import transcendental
from opsx.plugin import Reference

_IN_NUMPY = (
    *("exp", "expm1", "log", "log1p", "log2", "log10", "sqrt"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
)


def _in_float64(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: function(*map(wide, operands))


def _each(function: Callable[[float], float]) -> Callable[[Data], Data]:
    """Apply one of Python's functions, which NumPy lacks, to every element."""
    return lambda x: np.fromiter(map(function, x.ravel().tolist()), float, x.size).reshape(x.shape)


FUNCTIONS = [
    *(Reference(getattr(transcendental, n), _in_float64(getattr(np, n))) for n in _IN_NUMPY),
    Reference(transcendental.rsqrt, lambda x: 1 / np.sqrt(wide(x))),
    Reference(transcendental.erf, _each(math.erf)),
    Reference(transcendental.erfc, _each(math.erfc)),
]
