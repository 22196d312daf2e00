"""References for choosing and converting elements."""

import numpy as np

from opsx.backends.ref.numerics import Data, saturate
from opsx.ops import selection
from opsx.plugin import DType, Reference, reference

where = Reference(selection.where, np.where)


@reference(selection.astype)
def astype(x: Data, dtype: DType) -> Data:
    return saturate(x, dtype) if x.dtype.kind == "f" and dtype.kind in "iu" else x.astype(dtype)


@reference(selection.bitcast)
def bitcast(x: Data, dtype: DType) -> Data:
    if x.dtype == np.float16:
        x = np.where(np.isnan(x), np.float16(np.nan), x)
    return x.view(dtype)
