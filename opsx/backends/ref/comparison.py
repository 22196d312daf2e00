"""References for comparisons and tests."""

import numpy as np

from opsx.ops import comparison
from opsx.plugin import Reference

UFUNCS = [
    Reference(comparison.equal, np.equal),
    Reference(comparison.not_equal, np.not_equal),
    Reference(comparison.less, np.less),
    Reference(comparison.less_equal, np.less_equal),
    Reference(comparison.greater, np.greater),
    Reference(comparison.greater_equal, np.greater_equal),
    Reference(comparison.isnan, np.isnan),
    Reference(comparison.isinf, np.isinf),
    Reference(comparison.isfinite, np.isfinite),
]
