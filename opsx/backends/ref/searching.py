"""References for the search for elements that are not zero."""

import numpy as np

from opsx.ops import searching
from opsx.plugin import Reference

compact = Reference(
    searching._compact, lambda totals, count: np.flatnonzero(np.diff(totals, prepend=0))
)
