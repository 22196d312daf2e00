"""Lowerings of pooling."""

import functools
import itertools
from collections.abc import Callable, Sequence

from opsx.core.device import Capabilities
from opsx.core.dtypes import lowest
from opsx.core.sizes import varies
from opsx.core.spec import Signature
from opsx.kernels.control import guarded, masked
from opsx.kernels.expr import Expr, as_expr, computed_as, maximum, select
from opsx.kernels.index import Coordinates, Index, lane
from opsx.kernels.ir import current
from opsx.kernels.job import Reader
from opsx.kernels.lowering import lowering
from opsx.kernels.rules import HEAVY, Map
from opsx.ops import pooling
from opsx.ops.windows import Window, as_windows


def _tree(combine: Callable[[Expr, Expr], Expr], terms: Sequence[Expr]) -> Expr:
    half = len(terms) // 2
    return combine(_tree(combine, terms[:half]), _tree(combine, terms[half:])) if half else terms[0]


def _every_other(x: Reader, at: Sequence[Index], phase: int) -> Expr:
    """Read lanes that are two apart on the last axis as one run, whose other half is next tap's."""
    *outer, last = at
    run = last[0] - phase + lane(2 * last.lanes)
    inside = (index.within(n) for index, n in zip((*outer, run), x.shape, strict=True))
    with masked(functools.reduce(Expr.__and__, inside)):
        return x[*outer, run][phase::2]


def _counted(places: Sequence[Index], window: Window, size: int, padded: bool) -> list[Expr]:
    if padded:
        return [(p + window.before).within(window.before + size + window.after) for p in places]
    return [place.within(size) for place in places]


@lowering(pooling._pool)
def pool(signature: Signature, _: Capabilities) -> Map:
    windows, reduce = as_windows(signature.attributes["windows"]), signature.attributes["reduce"]
    dtype = computed_as(signature.outputs[0].dtype)
    combine, identity = (maximum, lowest(dtype)) if reduce == "max" else (Expr.__add__, 0)

    def compute(at: Coordinates, x: Reader) -> Expr:
        taps = [
            [index * w.stride + (tap * w.dilation - w.before) for tap in range(w.size)]
            for index, w in zip(at[2:], windows, strict=True)
        ]
        halves = (
            windows[-1].stride == 2
            and at[-1].is_run()
            and x.order[-1] == x.ndim - 1
            and all(index.lanes == 1 for index in at[:-1])
            and current().mask is None
        )

        def read(places: Sequence[Index]) -> Expr:
            tests = (place.within(n) for place, n in zip(places, x.shape[2:], strict=True))
            inside, full = functools.reduce(Expr.__and__, tests), (*at[:2], *places)
            if halves and not varies(places[-1].offset):
                return select(inside, _every_other(x, full, places[-1].offset % 2), identity)
            return guarded(inside, lambda: x[full], identity)

        total = _tree(combine, [read(places) for places in itertools.product(*taps)])
        if reduce != "mean":
            return total
        count = as_expr(1, dtype)
        for places, window, size in zip(taps, windows, x.shape[2:], strict=True):
            used = _counted(places, window, size, signature.attributes["padded"])
            count = count * _tree(Expr.__add__, [test.astype(dtype) for test in used])
        return total / count

    return Map(compute, HEAVY, rereads=True)
