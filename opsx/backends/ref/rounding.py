"""References for rounding to whole numbers."""

from collections.abc import Callable

import numpy as np

from opsx.backends.ref.numerics import Data
from opsx.ops import rounding
from opsx.plugin import Reference


def _of_floats(function: Callable[[Data], Data]) -> Callable[[Data], Data]:
    """Keep integers from NumPy, which may round them through float64."""
    return lambda x: function(x) if x.dtype.kind == "f" else x


FUNCTIONS = [
    Reference(rounding.floor, _of_floats(np.floor)),
    Reference(rounding.ceil, _of_floats(np.ceil)),
    Reference(rounding.trunc, _of_floats(np.trunc)),
    Reference(rounding.round, _of_floats(np.rint)),
]
