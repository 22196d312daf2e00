import operator

from opsx.core.dtypes import FLOAT32
from opsx.kernels.expr import Expr
from opsx.kernels.rules import elementwise
from opsx.ops import arithmetic

OPERATORS = [
    elementwise(arithmetic.add)(operator.add),
    elementwise(arithmetic.subtract)(operator.sub),
    elementwise(arithmetic.multiply)(operator.mul),
]


@elementwise(arithmetic.divide, cost=4)
def divide(x: Expr, y: Expr) -> Expr:
    return x / y if x.dtype.kind == "f" else x.astype(FLOAT32) / y.astype(FLOAT32)
