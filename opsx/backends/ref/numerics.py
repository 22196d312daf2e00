"""What the references share."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from opsx.core.dtypes import LIMITS, DType

Data: TypeAlias = NDArray[Any]


def wide(x: Data) -> Data:
    """Return floats as float64, and anything else as it is."""
    return x.astype(np.float64, copy=False) if x.dtype.kind == "f" else x


def saturate(x: Data, dtype: DType) -> Data:
    """Truncate floats to an integer dtype, clamping them to its range. NaN gives 0."""
    low, high = LIMITS[dtype]
    x = np.nan_to_num(wide(x), nan=0)
    # The greatest 64-bit integer is no float, so it cannot be a bound of `clip`.
    over = x >= float(high + 1)
    return np.where(over, dtype.type(high), np.where(over, 0, np.maximum(x, low)).astype(dtype))
