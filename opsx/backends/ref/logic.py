"""References for bitwise operations."""

import numpy as np

from opsx.ops import logic
from opsx.plugin import Reference

# NumPy defines negative and over-wide shifts as opsx does.
UFUNCS = [
    Reference(logic.bitwise_and, np.bitwise_and),
    Reference(logic.bitwise_or, np.bitwise_or),
    Reference(logic.bitwise_xor, np.bitwise_xor),
    Reference(logic.bitwise_invert, np.bitwise_invert),
    Reference(logic.bitwise_left_shift, np.bitwise_left_shift),
    Reference(logic.bitwise_right_shift, np.bitwise_right_shift),
]
