"""References for the rescaling of integers."""

from typing import Any

import numpy as np

from opsx.backends.ref.numerics import Data
from opsx.ops import requantization
from opsx.plugin import reference


@reference(requantization._rescale)
def rescale(x: Data, multiplier: Data, shift: Data) -> Any:
    left, right = np.clip(shift, 0, 31), -np.clip(shift, -31, 0).astype(np.int64)
    product = (x << left).astype(np.int64) * (multiplier & 0x7FFF_FFFF)
    high = (product + 2**30) // 2**31
    return np.sign(high) * ((np.abs(high) + 2**right // 2) // 2**right)


@reference(requantization._round_product)
def round_product(x: Data, scale_bits: Data) -> Any:
    fraction, whole = np.modf(np.clip(x * scale_bits.view(np.float64), -(2**20), 2**20))
    return whole + np.trunc(2 * fraction)
