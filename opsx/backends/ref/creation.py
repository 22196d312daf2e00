"""References for tensors that are made from numbers alone."""

import numpy as np

from opsx.ops import creation
from opsx.plugin import Reference

count = Reference(creation._count, lambda count, dtype: np.arange(count, dtype=dtype))
