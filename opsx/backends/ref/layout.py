"""References for joining and padding."""

from typing import Any

import numpy as np

from opsx.backends.ref.numerics import Data
from opsx.ops import layout
from opsx.plugin import Reference, reference

join = Reference(layout._join, lambda *parts, axis: np.concatenate(parts, axis))


@reference(layout._surround)
def surround(x: Data, value: Data, widths: layout.Pairs) -> Any:
    return np.pad(x, widths, constant_values=value)


@reference(layout._extend)
def extend(x: Data, widths: layout.Pairs, mode: layout.PadMode) -> Any:
    return np.pad(x, widths, mode)
