"""Lowerings of elementwise arithmetic."""

import operator

from opsx.core.dtypes import FLOAT32, INT32
from opsx.kernels.control import Variable, branch
from opsx.kernels.expr import Expr, any_lane, constant, isnan, maximum, minimum, select, strict
from opsx.kernels.math import division, exponential
from opsx.kernels.math.floats import copysign
from opsx.kernels.rules import elementwise
from opsx.ops import arithmetic


def _term(x: Expr) -> Expr:
    """Hide a float sum from the next, or a GLSL compiler takes `(x + y) - y` for `x`."""
    return strict(x) if x.dtype.kind == "f" and x.parts[0].op in ("add", "subtract") else x


OPERATORS = [
    elementwise(arithmetic.add)(lambda x, y: _term(x) + _term(y)),
    elementwise(arithmetic.subtract)(lambda x, y: _term(x) - _term(y)),
    elementwise(arithmetic.multiply)(operator.mul),
    elementwise(arithmetic.negative)(operator.neg),
    elementwise(arithmetic.abs)(operator.abs),
    elementwise(arithmetic.minimum)(minimum),
    elementwise(arithmetic.maximum)(maximum),
    elementwise(arithmetic.copysign)(copysign),
    elementwise(arithmetic.trunc_divide, cost=16)(lambda x, y: division.truncated(x, y)[0]),
    elementwise(arithmetic.floor_divide, cost=24)(lambda x, y: division.floored(x, y)[0]),
    elementwise(arithmetic.mod, cost=24)(lambda x, y: division.floored(x, y)[1]),
]


@elementwise(arithmetic.divide, cost=4)
def divide(x: Expr, y: Expr) -> Expr:
    if x.dtype.kind == "f":
        return division.divide(x, y)
    return x.astype(FLOAT32) / y.astype(FLOAT32)


@elementwise(arithmetic.fmod, cost=24)
def fmod(x: Expr, y: Expr) -> Expr:
    return division.fmod(x, y) if x.dtype.kind == "f" else division.truncated(x, y)[1]


@elementwise(arithmetic.sign, cost=2)
def sign(x: Expr) -> Expr:
    return select(isnan(x), x, (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype))


def _by_squaring(x: Expr, y: Expr, bits: int) -> Expr:
    """Raise `x` to the lowest `bits` of the integer `y`; unrolled, as llvmpipe counts loops."""
    result, square = constant(1, x.dtype), x
    for bit in range(bits):
        result, square = select(((y >> bit) & 1) == 1, result * square, result), square * square
    return result


@elementwise(arithmetic._power, cost=28)
def power(x: Expr, y: Expr) -> Expr:
    if x.dtype.kind != "f":
        return select((y < 0) & (abs(x) != 1), 0, _by_squaring(x, y, 8 * x.dtype.itemsize))
    # Products are exact wherever the result is a float, as 3 ** 6 is; a logarithm is not.
    count = y.astype(INT32) & 31
    small = ~isnan(y) & (count.astype(y.dtype) == y)
    if y.lanes == 1:
        result = Variable(_by_squaring(x, count, 5), x.lanes, "power")
        with branch(~small):
            result.value = exponential.pow(x, y)
        return result.value
    result = Variable(x, y.lanes, "power")
    with branch(any_lane(small)):
        result.value = _by_squaring(x, count, 5)
    with branch(any_lane(~small)):
        result.value = select(small, result.value, exponential.pow(x, y))
    return result.value
