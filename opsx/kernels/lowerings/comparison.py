"""Lowerings of comparisons and tests."""

import operator

from opsx.core.dtypes import BOOL
from opsx.kernels.expr import Expr, constant, isnan
from opsx.kernels.math import floats
from opsx.kernels.rules import elementwise
from opsx.ops import comparison

COMPARISONS = [
    elementwise(comparison.equal)(operator.eq),
    elementwise(comparison.not_equal)(operator.ne),
    elementwise(comparison.less)(operator.lt),
    elementwise(comparison.less_equal)(operator.le),
    elementwise(comparison.greater)(operator.gt),
    elementwise(comparison.greater_equal)(operator.ge),
    elementwise(comparison.isnan)(isnan),
]


@elementwise(comparison.isinf)
def isinf(x: Expr) -> Expr:
    return floats.isinf(x) if x.dtype.kind == "f" else constant(False, BOOL)


@elementwise(comparison.isfinite)
def isfinite(x: Expr) -> Expr:
    return floats.isfinite(x) if x.dtype.kind == "f" else constant(True, BOOL)
