from opsx.core.dtypes import BOOL
from opsx.kernels.expr import Expr, select
from opsx.kernels.rules import elementwise
from opsx.ops import selection

astype = elementwise(selection.astype, cost=0)(Expr.astype)


@elementwise(selection.where)
def where(condition: Expr, x: Expr, y: Expr) -> Expr:
    return select(condition.astype(BOOL), x, y)
