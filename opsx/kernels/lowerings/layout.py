"""Lowerings of joining and padding."""

import functools
import itertools
import operator
from typing import Any

from opsx.core.device import Capabilities
from opsx.core.dtypes import BOOL
from opsx.core.sizes import derive, varies
from opsx.core.spec import Signature
from opsx.kernels.control import Variable, branch, guarded, otherwise
from opsx.kernels.expr import Expr, as_expr, constant, maximum, minimum, select
from opsx.kernels.index import Coordinates, Index
from opsx.kernels.ir import current
from opsx.kernels.job import Reader
from opsx.kernels.lowering import Rewrite, lowering
from opsx.kernels.rules import Map
from opsx.ops import layout

_MOST_PARTS = 8
"""In one join, each of which costs every element a test."""


def _result(at: Coordinates, x: Reader) -> Variable:
    return Variable(constant(0, x.dtype), max(index.lanes for index in at), "element")


@lowering(layout._join)
def join(signature: Signature, capabilities: Capabilities) -> Map | Rewrite:
    axis, count = signature.attributes["axis"], len(signature.inputs)
    most = min(capabilities.max_buffers - 1, _MOST_PARTS)

    def tree(*parts: Any) -> Any:
        groups = [parts[at : at + most] for at in range(0, count, most)]
        return layout._join([layout.concat(group, axis) for group in groups], axis)

    def compute(at: Coordinates, *parts: Reader) -> Expr:
        result, index = _result(at, parts[0]), at[axis]
        starts = itertools.accumulate((part.shape[axis] for part in parts), initial=0)
        for part, start in zip(parts, starts, strict=False):
            own, size = index - start, part.shape[axis]
            read = functools.partial(part.__getitem__, (*at[:axis], own, *at[axis + 1 :]))
            if index.lanes == 1 or _stays_in_one_part(own, size):
                with branch(own[0].within(size)):
                    result.value = read()
            elif index.is_run():
                with branch(own[-1].within(size + index.lanes - 1)):
                    result.value = guarded(own.within(size), read, result.value)
            else:
                # Every part is loaded, so a sweep should lay its vectors otherwise if it can.
                current().gathers += 1
                result.value = guarded(own.within(size), read, result.value)
        return result.value

    return Map(compute, joins=axis) if count <= most else Rewrite(tree)


def _stays_in_one_part(index: Index, size: int) -> bool:
    return (
        index.is_run()
        and (index[0] + size).is_multiple_of(index.lanes)
        and index[0].is_multiple_of(index.lanes)
    )


def _padded_axes(widths: layout.Pairs) -> list[int]:
    return [axis for axis, pair in enumerate(widths) if varies(pair) or pair != (0, 0)]


def _all(conditions: Any) -> Expr:
    return functools.reduce(operator.and_, conditions, constant(True, BOOL))


@lowering(layout._surround)
def surround(signature: Signature, _: Capabilities) -> Map:
    widths = signature.attributes["widths"]

    def compute(at: Coordinates, x: Reader, value: Reader) -> Expr:
        own = [index - before for index, (before, _) in zip(at, widths, strict=True)]
        inside = _all(own[axis].within(x.shape[axis]) for axis in _padded_axes(widths))
        return guarded(inside, lambda: x[own], value[()])

    return Map(compute)


def _source(mode: str, index: Index, widths: tuple[int, int], size: int) -> Expr:
    """Return the place along an axis of `size` that a place in the result repeats."""
    place = (index - widths[0]).expr
    if mode == "edge":
        return minimum(maximum(place, 0), size - 1)
    periods = {"wrap": size, "reflect": derive(max, 2 * size - 2, 1), "symmetric": 2 * size}
    period = periods[mode]
    if all(width < size for width in widths):
        place = select(place < 0, place + period, select(place < period, place, place - period))
    else:
        place = ((index + -widths[0] % period) % period).expr
    if mode == "wrap":
        return place
    return minimum(place, 2 * size - (2 if mode == "reflect" else 1) - place)


@lowering(layout._extend)
def extend(signature: Signature, _: Capabilities) -> Map:
    widths, mode = signature.attributes["widths"], signature.attributes["mode"]
    padded = _padded_axes(widths)

    def compute(at: Coordinates, x: Reader) -> Expr:
        own = list(at)
        for axis in padded:
            own[axis] = Index.of(
                _source(mode, at[axis], widths[axis], x.shape[axis]), x.shape[axis]
            )
        along = next((axis for axis in padded if at[axis].is_run()), None)
        if along is None:
            return x[own]
        # Away from the ends of its row, a vector is still one load.
        result, run = _result(at, x), at[along] - widths[along][0]
        with branch(run[0].within(derive(max, x.shape[along] - run.lanes + 1, 0))):
            result.value = x[(*own[:along], run, *own[along + 1 :])]
        with otherwise():
            result.value = x[own]
        return as_expr(result.value)

    return Map(compute, cost=4, rereads=True)
