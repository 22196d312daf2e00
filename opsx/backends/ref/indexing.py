"""References for gathers and scatters."""

from typing import Any

import numpy as np

from opsx.backends.ref.numerics import Data
from opsx.ops import indexing
from opsx.plugin import BoundsError, DType, Reference, reference

_REDUCTIONS: dict[str, Any] = {
    "add": np.add,
    "mul": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
}

pick = Reference(indexing._pick, lambda x, places, axis: np.take_along_axis(x, places, axis))


@reference(indexing._checked)
def checked(indices: Data, least: int, size: int, dtype: DType) -> Data:
    outside = indices[(indices < least) | (indices >= size)]
    if outside.size:
        raise BoundsError(f"index {outside[0]} is out of range. Use {least} to {size - 1}.")
    return indices.astype(np.int64) % size


@reference(indexing._update)
def update(x: Data, rows: Data, updates: Data, reduction: str, grouped: bool) -> Data:
    batch, _, column = np.ix_(*map(np.arange, updates.shape))
    places = np.ravel_multi_index((batch, rows, column), x.shape).ravel()
    result = x.flatten()
    if reduction == "none":
        named, from_end = np.unique(places[::-1], return_index=True)
        result[named] = updates.ravel()[::-1][from_end]
    else:
        # The order of the steps is part of the definition, and so is their rounding.
        _REDUCTIONS[reduction].at(result, places, updates.ravel())
    return result.reshape(x.shape)
