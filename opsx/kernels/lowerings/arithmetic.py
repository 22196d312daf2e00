import operator

from opsx.core.dtypes import FLOAT32
from opsx.kernels.expr import Expr, constant, isnan, maximum, minimum, select
from opsx.kernels.math import division, exponential
from opsx.kernels.math.floats import copysign
from opsx.kernels.rules import elementwise
from opsx.ops import arithmetic

OPERATORS = [
    elementwise(arithmetic.add)(operator.add),
    elementwise(arithmetic.subtract)(operator.sub),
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


@elementwise(arithmetic._power, cost=28)
def power(x: Expr, y: Expr) -> Expr:
    if x.dtype.kind == "f":
        return exponential.pow(x, y)
    # Unrolled, because llvmpipe counts a loop's iterations against the schedule's own.
    result, square = constant(1, x.dtype), x
    for bit in range(8 * x.dtype.itemsize):
        result, square = select(y >> bit & 1 == 1, result * square, result), square * square
    return select((y < 0) & (abs(x) != 1), 0, result)
