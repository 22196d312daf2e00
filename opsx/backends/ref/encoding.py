"""References for one-hot encoding."""

import numpy as np

from opsx.backends.ref.numerics import Data
from opsx.ops import encoding
from opsx.plugin import reference


@reference(encoding._one_hot)
def one_hot(indices: Data, on: Data, off: Data, depth: int, axis: int) -> Data:
    hot = indices[..., None] == np.arange(depth)
    return np.moveaxis(np.where(hot, on, off), -1, axis)


@reference(encoding._set_hot)
def set_hot(x: Data, indices: Data, on: Data, axis: int) -> Data:
    hot = indices[..., None] == np.arange(x.shape[axis])
    return np.where(np.moveaxis(hot, -1, axis), on, x)
