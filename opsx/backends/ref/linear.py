"""References for matrix products."""

import numpy as np

from opsx.backends.ref.numerics import Data
from opsx.ops import linear
from opsx.plugin import DType, reference


@reference(linear._matmul)
def matmul(a: Data, b: Data, dtype: DType) -> Data:
    if dtype.kind == "f":
        return a.astype(np.float64) @ b.astype(np.float64)
    # float64 is far quicker, and exact while no sum can pass 2**53.
    if 8 * (a.itemsize + b.itemsize) + a.shape[-1].bit_length() <= 53:
        return (a.astype(np.float64) @ b.astype(np.float64)).astype(np.int64)
    return a.astype(np.int64) @ b.astype(np.int64)


@reference(linear._words)
def words(x: Data, flipped: int) -> Data:
    padded = np.zeros((*x.shape[:-1], x.shape[-1] + -x.shape[-1] % 4), x.dtype)
    padded[..., : x.shape[-1]] = x
    return np.asarray(padded.view("<u4") ^ np.uint32(flipped))
