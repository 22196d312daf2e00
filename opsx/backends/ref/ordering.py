"""References for running totals and sorting."""

import numpy as np

from opsx.backends.ref.numerics import Data, wide
from opsx.ops import ordering
from opsx.plugin import reference


@reference(ordering._scan)
def scan(x: Data, axis: int, combine: str, exclusive: bool, reverse: bool) -> Data:
    function, identity = (np.cumsum, 0) if combine == "add" else (np.cumprod, 1)
    totals: Data = function(wide(np.flip(x, axis) if reverse else x), axis)
    if exclusive:
        totals = np.delete(np.insert(totals, 0, identity, axis), -1, axis)
    return np.flip(totals, axis) if reverse else totals


@reference(ordering._order)
def order(x: Data, axis: int, descending: bool, count: int) -> Data:
    if descending:
        backwards = np.argsort(np.flip(x, axis), axis, stable=True)
        places = x.shape[axis] - 1 - np.flip(backwards, axis)
    else:
        places = np.argsort(x, axis, stable=True)
    return np.asarray(places).take(np.arange(count), axis)
