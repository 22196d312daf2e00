"""Lowerings of the overlapping patches of a transposed convolution."""

from opsx.core.device import Capabilities
from opsx.core.dtypes import BOOL
from opsx.core.sizes import ceil_div
from opsx.core.spec import Signature
from opsx.kernels.control import guarded
from opsx.kernels.expr import Expr, constant, maximum
from opsx.kernels.index import Coordinates, Index, ravel, unravel
from opsx.kernels.job import Reader
from opsx.kernels.lowering import lowering
from opsx.kernels.rules import Map
from opsx.ops import transposed
from opsx.ops.windows import as_windows


@lowering(transposed._landing)
def landing(signature: Signature, _: Capabilities) -> Map:
    windows = as_windows(signature.attributes["windows"])
    periods = [transposed.tap_period(window) for window in windows]
    terms = tuple(ceil_div(w.size, period) for w, period in zip(windows, periods, strict=True))

    def compute(at: Coordinates, x: Reader) -> Expr:
        taps, places, lands = [], [], constant(True, BOOL)
        axes = zip(windows, periods, unravel(at[1], terms), at[2:], x.shape[2:], strict=True)
        for window, period, term, index, count in axes:
            # The tap solves `tap * dilation == output` modulo the stride.
            output, common = index + window.before, window.stride // period
            first = output // common % period * pow(window.dilation // common, -1, period) % period
            taps.append(first + term * period)
            start = (output - taps[-1] * window.dilation).expr
            place, rest = divmod(Index.of(maximum(start, 0)), window.stride)
            places.append(place)
            lands &= taps[-1].within(window.size) & (start >= 0) & (rest == 0) & (place < count)
        tap = ravel(taps, tuple(window.size for window in windows))
        return guarded(lands, lambda: x[at[0], tap, *places], 0)

    return Map(compute, 8)
