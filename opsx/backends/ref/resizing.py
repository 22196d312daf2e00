"""References for resampling on a regular grid."""

import numpy as np

from opsx.backends.ref.numerics import Data, wide
from opsx.ops import resizing
from opsx.plugin import Shape, reference


@reference(resizing._resample)
def resample(x: Data, shape: Shape, lines: tuple[resizing.Line | None, ...], linear: bool) -> Data:
    for axis, line in enumerate(lines):
        if line is None:
            continue
        slope, offset, divisor = line
        places = np.clip(np.arange(shape[axis]) * slope + offset, 0, (x.shape[axis] - 1) * divisor)
        low = np.take(x, places // divisor, axis)
        if linear:
            high = wide(np.take(x, -(-places // divisor), axis))
            share = (places % divisor / divisor).reshape(-1, *(1,) * (x.ndim - axis - 1))
            low = np.where(share == 0, low, low * (1 - share) + high * share)
        x = low
    return x
