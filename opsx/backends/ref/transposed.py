"""References for the overlapping patches of a transposed convolution."""

import math

import numpy as np

from opsx.backends.ref.numerics import Data
from opsx.ops import transposed
from opsx.ops.windows import as_windows
from opsx.plugin import Shape, ceil_div, reference


@reference(transposed._landing)
def landing(x: Data, windows: tuple[Shape, ...], sizes: Shape) -> Data:
    slides = as_windows(windows)
    terms = [ceil_div(w.size, transposed.tap_period(w)) for w in slides]
    y = np.zeros((len(x), math.prod(terms), *sizes), x.dtype)
    for number, tap in enumerate(np.ndindex(*(w.size for w in slides))):
        term, sources, targets = 0, [], []
        for axis, w in enumerate(slides):
            places = np.arange(x.shape[axis + 2]) * w.stride + tap[axis] * w.dilation - w.before
            sources.append(np.flatnonzero((places >= 0) & (places < sizes[axis])))
            targets.append(places[sources[-1]])
            term = term * terms[axis] + tap[axis] // transposed.tap_period(w)
        planes = np.arange(len(x))
        y[:, term][np.ix_(planes, *targets)] = x[:, number][np.ix_(planes, *sources)]
    return y
