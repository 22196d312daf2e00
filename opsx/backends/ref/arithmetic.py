import numpy as np

from opsx.ops import arithmetic
from opsx.plugin import Reference

# One IEEE operation is correctly rounded in its own dtype, so these need no float64.
UFUNCS = [
    Reference(arithmetic.add, np.add),
    Reference(arithmetic.subtract, np.subtract),
    Reference(arithmetic.multiply, np.multiply),
    Reference(arithmetic.divide, np.divide),
]
