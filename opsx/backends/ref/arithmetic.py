"""References for elementwise arithmetic."""

from typing import Any

import numpy as np

from opsx.backends.ref.numerics import Data, wide
from opsx.ops import arithmetic
from opsx.plugin import Reference, reference

# One IEEE operation is correctly rounded in its own dtype, so these need no float64.
UFUNCS = [
    Reference(arithmetic.add, np.add),
    Reference(arithmetic.subtract, np.subtract),
    Reference(arithmetic.multiply, np.multiply),
    Reference(arithmetic.divide, np.divide),
    Reference(arithmetic.mod, np.mod),
    Reference(arithmetic.fmod, np.fmod),
    Reference(arithmetic.minimum, np.minimum),
    Reference(arithmetic.maximum, np.maximum),
    Reference(arithmetic.copysign, np.copysign),
    Reference(arithmetic.negative, np.negative),
    Reference(arithmetic.abs, np.abs),
    Reference(arithmetic.sign, np.sign),
]


@reference(arithmetic.floor_divide)
def floor_divide(x: Data, y: Data) -> Any:
    return np.floor_divide(wide(x), wide(y))


@reference(arithmetic.trunc_divide)
def trunc_divide(x: Data, y: Data) -> Any:
    return (x - np.fmod(x, y)) // y


@reference(arithmetic._power)
def power(x: Data, y: Data) -> Any:
    if x.dtype.kind == "f":
        # `np.power` takes a power of 0.5 for a square root, which differs at -inf.
        return np.float_power(x, y)
    return np.where(y < 0, np.where(np.abs(x) == 1, x ** (y & 1), 0), x ** np.maximum(y, 0))
