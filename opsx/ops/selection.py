"""Choosing between elements, and converting them."""

from numpy.typing import DTypeLike

from opsx.core.dtypes import as_dtype
from opsx.core.op import Array, Operand, op, primitive
from opsx.ops.checks import broadcast

__all__ = ["astype", "where"]


@op
def where(condition: Array, x: Operand, y: Operand) -> Array:
    """Take `x` where `condition` is not zero and `y` elsewhere. All three broadcast."""
    return primitive([condition, x, y], broadcast(condition=condition, x=x, y=y), x.dtype)


@op
def astype(x: Array, dtype: DTypeLike) -> Array:
    """Convert `x` to `dtype`.

    A float becomes an integer by truncating and saturating, and NaN gives 0. Integers wrap.
    """
    dtype = as_dtype(dtype)
    return primitive([x], x.shape, dtype, dtype=dtype)
