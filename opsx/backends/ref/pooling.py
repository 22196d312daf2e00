"""References for pooling."""

import functools
from typing import Any

import numpy as np

from opsx.backends.ref.numerics import Data, wide
from opsx.core.dtypes import lowest
from opsx.ops import pooling
from opsx.ops.windows import as_windows
from opsx.plugin import Shape, reference


@reference(pooling._pool)
def pool(x: Data, windows: tuple[Shape, ...], lengths: Shape, reduce: str, padded: bool) -> Any:
    combine, identity = (np.maximum, lowest(x.dtype)) if reduce == "max" else (np.add, 0)
    y, divisor = x if reduce == "max" else wide(x), 1
    for axis, (window, length) in enumerate(zip(as_windows(windows), lengths, strict=True), 2):
        size, column = x.shape[axis], (length, *(1,) * (x.ndim - axis - 1))
        starts = np.arange(length) * window.stride - window.before
        places = starts + np.arange(window.size)[:, None] * window.dilation
        inside = (places >= 0) & (places < size)
        taps = [
            np.where(used.reshape(column), y.take(tap, axis, mode="clip"), y.dtype.type(identity))
            for tap, used in zip(places, inside, strict=True)
        ]
        y = functools.reduce(combine, taps)
        counted = places < size + window.after if padded else inside
        divisor = divisor * counted.sum(0).reshape(column)
    return y / divisor if reduce == "mean" else y
