"""References for affine quantization."""

import numpy as np

from opsx.backends.ref.numerics import Data, saturate, wide
from opsx.ops import quantization
from opsx.plugin import DType, reference


@reference(quantization.quantize)
def quantize(x: Data, scale: Data, zero_point: Data, dtype: DType, rounding: str) -> Data:
    steps = wide(np.divide(x, scale, dtype=np.promote_types(x.dtype, np.float32)))
    rounded = np.rint(steps)
    if rounding == "away":
        tied = np.abs(steps - rounded) == 0.5
        rounded = np.where(tied, steps + np.copysign(0.5, steps), rounded)
    return saturate(np.where(np.isnan(steps), 0, rounded) + zero_point, dtype)


@reference(quantization.dequantize)
def dequantize(q: Data, scale: Data, zero_point: Data) -> Data:
    return (q.astype(np.float64) - zero_point) * scale
