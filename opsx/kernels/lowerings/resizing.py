"""Lowerings of resampling on a regular grid."""

import operator
from collections.abc import Callable, Sequence

from opsx.core.device import Capabilities
from opsx.core.dtypes import INT32, INT64, UINT64, DType
from opsx.core.sizes import derive, hint, holds, varies
from opsx.core.spec import Signature
from opsx.kernels.control import masked
from opsx.kernels.expr import Expr, as_expr, computed_as, maximum, minimum, select, shuffle
from opsx.kernels.index import Coordinates, Index, lane
from opsx.kernels.ir import current
from opsx.kernels.job import Reader
from opsx.kernels.lowering import lowering
from opsx.kernels.rules import HEAVY, Map
from opsx.ops import resizing
from opsx.ops.resizing import Line


def _magnitude(number: int, _: int) -> int:
    return abs(number)


def _as_int64(number: int) -> Expr:
    """A size that varies reaches a kernel in 32 bits, so a large one goes in two parts."""
    if not varies(number):
        return as_expr(number, INT64)
    return (as_expr(number // 2**31, INT64) << 31) + as_expr(number % 2**31, INT64)


def _locate(index: Index, line: Line, old: int, new: int) -> tuple[Index, Expr, Expr]:
    """Return the element at or before a place, and how far past it that is, as a fraction."""
    slope, offset, divisor = line
    reach = derive(_magnitude, slope) * new + derive(_magnitude, offset) + divisor * old
    if reach < 2**31:
        place = minimum(maximum(index.expr * slope + offset, 0), (old - 1) * divisor)
        whole, rest = divmod(Index.of(place), divisor)
        return Index.of(whole.expr, old), rest.expr, as_expr(divisor)
    place = index.expr.astype(INT64) * _as_int64(slope) + _as_int64(offset)
    place = minimum(maximum(place, 0), _as_int64((old - 1) * divisor)).astype(UINT64)
    unit = _as_int64(divisor).astype(UINT64)
    quotient = place // unit
    return Index.of(quotient.astype(INT32), old), place - quotient * unit, unit


def _repeats(line: Line, old: int, new: int) -> int | None:
    """Return `n` if the line only repeats each element `n` times."""
    slope, offset, divisor = line
    times = hint(new) // hint(old)
    tests = [
        (operator.eq, new, times * old),
        (operator.eq, divisor, times * slope),
        (operator.ge, offset, 0),
        (operator.lt, offset, slope),
    ]
    return times if times <= 8 and all(holds(*test) for test in tests) else None


def _is_only_vector(at: Coordinates) -> bool:
    """Tell whether only one coordinate has lanes, so that a load may take other lanes instead."""
    return sum(index.lanes > 1 for index in at) == 1 and current().mask is None


def _nearest(
    at: Coordinates, x: Reader, lines: Sequence[Line | None], shape: Sequence[int]
) -> Expr:
    places, spread = list(at), 1
    alone = _is_only_vector(at)
    for axis, (index, line) in enumerate(zip(at, lines, strict=True)):
        if line is None:
            continue
        times = _repeats(line, x.shape[axis], shape[axis])
        if times is None:
            places[axis] = _locate(index, line, x.shape[axis], shape[axis])[0]
        elif (
            alone and index.is_run() and index.lanes % times == 0 and index[0].is_multiple_of(times)
        ):
            places[axis], spread = index[0] // times + lane(index.lanes // times), times
        else:
            places[axis] = index // times
    value = x[places]
    return shuffle([(value, at // spread) for at in range(value.lanes * spread)])


def _stretched(
    index: Index, line: Line, old: int, read: Callable[[Index], Expr]
) -> tuple[Expr, Expr] | None:
    """Pick each lane's two neighbours out of one run, if the axis grows by a whole factor."""
    slope, offset, divisor = line
    times = hint(divisor) // max(hint(slope), 1)
    if not (
        index.lanes >= 4
        and 1 < times <= index.lanes
        and index.lanes % times == 0
        and index.is_run()
    ):
        return None
    if not (holds(operator.eq, divisor, times * slope) and index[0].is_multiple_of(times)):
        return None
    halves = next((n for n in (0, 1 - times) if holds(operator.eq, 2 * offset, n * slope)), None)
    if halves is None:
        return None
    run = index[0] // times - 1 + lane(index.lanes)
    inside = run.within(old)
    with masked(inside):
        values = read(run)
    lows = [(2 * at + halves) // (2 * times) + 1 for at in range(index.lanes)]
    low, high = (shuffle([(values, at + step) for at in lows]) for step in (0, 1))
    return select(shuffle([(inside, at) for at in lows]), low, high), high


def _linear(at: Coordinates, x: Reader, lines: Sequence[Line | None], shape: Sequence[int]) -> Expr:
    dtype: DType = computed_as(x.dtype)

    def blend(places: tuple[Index, ...]) -> Expr:
        axis = len(places)
        if axis == x.ndim:
            return x[places]
        if (line := lines[axis]) is None:
            return blend((*places, at[axis]))
        low, rest, unit = _locate(at[axis], line, x.shape[axis], shape[axis])
        high = Index.of(low.expr + (rest != 0).astype(INT32), x.shape[axis])
        pair = None
        if _is_only_vector(at):
            pair = _stretched(at[axis], line, x.shape[axis], lambda run: blend((*places, run)))
        first, second = pair or (blend((*places, low)), blend((*places, high)))
        step = 1 / unit.astype(dtype)
        mixed = first * ((unit - rest).astype(dtype) * step) + second * (rest.astype(dtype) * step)
        # A weight of 0 must not turn an infinity into NaN.
        return select(rest == 0, first, mixed)

    return blend(())


@lowering(resizing._resample)
def resample(signature: Signature, _: Capabilities) -> Map:
    lines, shape = signature.attributes["lines"], signature.outputs[0].shape
    compute, cost = (_linear, HEAVY) if signature.attributes["linear"] else (_nearest, 4)
    return Map(lambda at, x: compute(at, x, lines, shape), cost, rereads=True)
