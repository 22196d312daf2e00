"""Matrix products."""

from typing import Any

from opsx.core.dtypes import FLOAT16, FLOAT32, UINT32, DType
from opsx.core.errors import ArgumentError
from opsx.core.op import Array, Operand, convert, op, primitive
from opsx.core.sizes import ceil_div
from opsx.ops.checks import broadcast_shapes, require_kind
from opsx.ops.views import reshape, transpose

__all__ = ["linear", "matmul"]


@op
def _matmul(a: Array, b: Array, dtype: DType) -> Array:
    """Multiply (..., M, K) by (..., K, N), whose leading axes broadcast, giving `dtype`.

    The operands may differ in dtype, and are integers if `dtype` is one. Each is widened as it
    is read, so narrow ones stay narrow in memory. Integers wrap at the width of `dtype`.
    """
    batch = broadcast_shapes(a=a.shape[:-2], b=b.shape[:-2])
    return primitive([a, b], (*batch, a.shape[-2], b.shape[-1]), dtype, dtype=dtype)


@op
def _words(x: Array, flipped: int = 0) -> Array:
    """Pack the last axis of 8-bit integers four to a uint32, the first lowest, and then zeros.

    The bits that are set in `flipped` are inverted in each word.
    """
    return primitive([x], (*x.shape[:-1], ceil_div(x.shape[-1], 4)), UINT32, flipped=flipped)


def _product(a: Any, b: Any, dtype: DType) -> Any:
    """Return `a @ b` for checked operands, either of which may be a vector."""
    left = a if a.ndim > 1 else reshape(a, (1, *a.shape))
    right = b if b.ndim > 1 else reshape(b, (*b.shape, 1))
    result = _matmul(left, right, dtype)
    if min(a.ndim, b.ndim) > 1:
        return result
    columns = b.shape[-1:] if b.ndim > 1 else ()
    return reshape(result, (*result.shape[:-2], *a.shape[-2:-1], *columns))


def sum_dtype(x: Any, bias: Any) -> DType:
    """Return the dtype of a product that `add_bias` will finish, so that it is rounded once."""
    return FLOAT32 if x.dtype == FLOAT16 and bias is not None else x.dtype


def add_bias(total: Any, bias: Any, shape: tuple[int, ...]) -> Any:
    """Add `bias`, if there is one, in the given shape, and round the result to its dtype."""
    return total if bias is None else convert(total + reshape(bias, shape), bias.dtype)


@op
def matmul(a: Operand, b: Operand) -> Array:
    """Return the matrix product `a @ b`, as NumPy does.

    The last two axes are matrices and the others broadcast. A vector on the left is a row, and
    one on the right a column; its axis is left out of the result. float16 is added up in float32.
    Integers are exact, and wrap.
    """
    check_matrices(a, b)
    return _product(a, b, a.dtype)


def check_matrices(a: Any, b: Any) -> None:
    require_kind("iuf", a=a)
    if min(a.ndim, b.ndim) == 0:
        raise ArgumentError(f"a {a.shape} and b {b.shape} each need an axis. For a scalar, use *.")
    depth = b.shape[-2:][0]
    if a.shape[-1] != depth:
        raise ArgumentError(
            f"the rows of a {a.shape} have {a.shape[-1]} elements, but the columns of b {b.shape} "
            f"have {depth}. They must be equal; one operand may need a transpose."
        )
    try:
        broadcast_shapes(a=a.shape[:-2], b=b.shape[:-2])
    except ArgumentError:
        raise ArgumentError(
            f"cannot broadcast the axes before the last two of a {a.shape} and b {b.shape}."
        ) from None


@op
def linear(x: Operand, weight: Operand, bias: Operand | None = None) -> Array:
    """Return `x @ weight.T + bias`, for `x` (..., in), `weight` (out, in) and `bias` (out,).

    float16 is added up in float32, and rounded once, after the bias.
    """
    require_kind("iuf", x=x)
    if weight.ndim != 2 or x.ndim == 0 or x.shape[-1] != weight.shape[1]:
        raise ArgumentError(
            f"x must be (..., in) and weight (out, in), not {x.shape} and {weight.shape}."
        )
    check_bias(bias, weight)
    return add_bias(_product(x, transpose(weight), sum_dtype(x, bias)), bias, weight.shape[:1])


def check_bias(bias: Any, weight: Any) -> None:
    if bias is not None and bias.shape != weight.shape[:1]:
        raise ArgumentError(
            f"bias must be {weight.shape[:1]}, one element for each output of weight "
            f"{weight.shape}, not {bias.shape}."
        )
