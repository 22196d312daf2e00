"""Choosing between elements, and converting them."""

from numpy.typing import DTypeLike

from opsx.core.dtypes import as_dtype
from opsx.core.errors import DTypeError
from opsx.core.op import Array, Operand, op, primitive
from opsx.ops.checks import broadcast

__all__ = ["astype", "bitcast", "where"]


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


@op
def bitcast(x: Array, dtype: DTypeLike) -> Array:
    """Read the bits of each element of `x` as `dtype`, a number type of the same width.

    A float16 NaN reads as 0x7E00, since devices hold it as float32 and drop its payload.
    """
    dtype = as_dtype(dtype)
    if dtype.kind == "b" or dtype.itemsize != x.dtype.itemsize:
        raise DTypeError(
            f"cannot read the bits of {x.dtype} as {dtype}. Use a number type of "
            f"{8 * x.dtype.itemsize} bits, or convert the values with astype."
        )
    return primitive([x], x.shape, dtype, dtype=dtype)
