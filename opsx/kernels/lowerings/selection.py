"""Lowerings of choosing and converting elements."""

from opsx.core.dtypes import BOOL, FLOAT16, UINT16, UINT32, DType
from opsx.kernels.conversions import from_half, to_halves
from opsx.kernels.expr import Expr, isnan, select, strict
from opsx.kernels.rules import elementwise
from opsx.ops import selection

astype = elementwise(selection.astype, cost=0)(Expr.astype)


@elementwise(selection.where)
def where(condition: Expr, x: Expr, y: Expr) -> Expr:
    # GLSL compilers turn `x < y ? x : y` into a `min` that drops NaN.
    return select(condition.astype(BOOL), x, strict(y) if y.dtype.kind == "f" else y)


@elementwise(selection.bitcast, cost=0)
def bitcast(x: Expr, dtype: DType) -> Expr:
    if x.dtype.kind != "f" and dtype.kind != "f":
        return x.astype(dtype)
    if dtype.itemsize > 2:
        return x.bitcast(dtype)
    # A float16 is held as a float32.
    if x.dtype.kind == "f":
        bits = select(isnan(x), 0x7E00, to_halves(x))
    else:
        bits = x.astype(UINT16).astype(UINT32)
    return from_half(bits) if dtype == FLOAT16 else bits.astype(dtype)
