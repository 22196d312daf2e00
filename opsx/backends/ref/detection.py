"""References for non-maximum suppression."""

import numpy as np

from opsx.backends.ref.numerics import Data
from opsx.ops import detection
from opsx.plugin import reference


@reference(detection._suppress)
def suppress(corners: Data, candidates: Data, most: Data, overlap: Data) -> Data:
    taken = np.zeros((*candidates.shape, corners.shape[3]), bool)
    for row in np.ndindex(candidates.shape):
        low, high = corners[row][:2].T, corners[row][2:].T
        areas = (high - low).prod(1)
        left = np.arange(int(candidates[row]))
        for _ in range(min(int(most), left.size)):
            if not left.size:
                break
            box, left = left[0], left[1:]
            taken[row][box] = True
            sides = np.minimum(high[left], high[box]) - np.maximum(low[left], low[box])
            shared = np.maximum(sides, 0).prod(1)
            left = left[~(shared / (areas[left] + areas[box] - shared) > overlap)]
    return taken
