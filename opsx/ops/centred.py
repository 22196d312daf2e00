"""Products of operands less their zero points, which are multiplied as they lie in memory.

`sum((x - p) * (w - q))` is `sum(x * w) - q * sum(x) - p * sum(w - q)`. For constant weights the
last term is a constant, and `q` is usually 0. Integers give exact int32 sums, and a float32 `x`
gives float32.
"""

from typing import Any

from opsx.core.dtypes import FLOAT32, INT8, INT16, INT32, UINT8, DType
from opsx.core.errors import ArgumentError
from opsx.core.graph import is_constant
from opsx.core.op import Array, convert, op
from opsx.core.trace import active, read
from opsx.ops import reductions
from opsx.ops.checks import require_kind
from opsx.ops.convolution import _convolve
from opsx.ops.creation import full
from opsx.ops.linear import _product, check_bias, check_matrices
from opsx.ops.quantization import along, quantize
from opsx.ops.views import broadcast_to, reshape
from opsx.ops.windows import Padding, PerAxis


def _unless_zero(zero: Any) -> Any:
    return None if zero is None or (is_constant(zero) and not read(zero).any()) else zero


def _signed(weight: Any, zero: Any) -> tuple[Any, Any]:
    """Return constant weights as int8, which every device multiplies quickest; and a wide zero."""
    zero = convert(active().capture(0 if zero is None else zero), INT32)
    if weight.known and weight.dtype == UINT8:
        weight, zero = convert(weight ^ 128, INT8), zero - 128
    return weight, _unless_zero(zero)


def _sum_dtype(x: Any, weight: Any) -> DType:
    require_kind("iu", weight=weight)
    return FLOAT32 if x.dtype.kind == "f" else INT32


def _less_share(bias: Any, zero: Any, sums: Any) -> Any:
    share = convert(zero, INT32) * sums
    return -share if bias is None else bias - share


@op
def _centred_matmul(
    a: Array,
    b: Array,
    a_zero: Array | None = None,
    b_zero: Array | None = None,
    bias: Array | None = None,
) -> Array:
    """Return `(a - a_zero) @ (b - b_zero) + bias`. No zero point varies along the depth."""
    check_matrices(a, b)
    dtype, matrices = _sum_dtype(a, b), min(a.ndim, b.ndim) > 1
    b, b_zero = _signed(b, b_zero)
    if matrices and _unless_zero(a_zero) is not None:
        sums = reductions.sum(b, -2, keepdims=True, dtype=INT32)
        bias = _less_share(bias, a_zero, sums if b_zero is None else sums - b_zero * b.shape[-2])
    elif not matrices:
        a = a if a_zero is None else convert(a, INT32) - convert(a_zero, INT32)
        b = b if b_zero is None else convert(b, INT32) - b_zero
        b_zero = None
    total = _product(a, b, dtype)
    if b_zero is not None:
        total -= convert(b_zero, dtype) * reductions.sum(a, -1, keepdims=True, dtype=dtype)
    return total if bias is None else total + bias


@op
def _centred_conv(
    x: Array,
    weight: Array,
    zero: Array | None = None,
    weight_zero: Array | None = None,
    bias: Array | None = None,
    *,
    stride: PerAxis,
    padding: Padding,
    dilation: PerAxis,
    groups: int,
) -> Array:
    """Convolve `x - zero` with `weight - weight_zero`, which may have an entry for each output."""
    if x.ndim < 3 or weight.ndim != x.ndim:
        raise ArgumentError(
            f"x must be (batch, channels, ...) and weight (outputs, channels / groups, ...), "
            f"not {x.shape} and {weight.shape}."
        )
    if zero is not None and zero.size != 1:
        raise ArgumentError(f"x must have one zero point, not {zero.shape}.")
    check_bias(bias, weight)
    weight_zero = None if weight_zero is None else along(weight, 0, "the zero point", weight_zero)
    dtype = _sum_dtype(x, weight)
    weight, weight_zero = _signed(weight, weight_zero)
    zero, outputs = _unless_zero(zero), weight.shape[0]
    fill = None if zero is None else convert(reshape(zero, ()), x.dtype)
    centred = weight if weight_zero is None else convert(weight, INT32) - weight_zero
    if weight_zero is not None and weight.shape[1] == 1 and weight.dtype == INT8:
        # These weights are few, while the sums of `x` would be as many as the results.
        weight, weight_zero = convert(centred, INT16), None
    if fill is not None:
        bias = _less_share(bias, fill, reductions.sum(centred, range(1, x.ndim), dtype=INT32))
    total = _convolve(x, weight, stride, padding, dilation, groups, dtype, fill)
    by_output = (outputs, *[1] * (x.ndim - 2))
    if weight_zero is not None:
        ones = full((groups, *weight.shape[1:]), 1, INT8)
        sums = _convolve(x, ones, stride, padding, dilation, groups, dtype, fill)
        if groups > 1:
            images, _, *places = sums.shape
            sums = reshape(sums, (images, groups, 1, *places))
            sums = broadcast_to(sums, (images, groups, outputs // groups, *places))
        zeros = reshape(weight_zero, by_output) if weight_zero.ndim else weight_zero
        total -= convert(zeros, dtype) * (reshape(sums, total.shape) if groups > 1 else sums)
    return total if bias is None else total + reshape(bias, by_output)


def quantize_sums(sums: Any, factor: Any, zero_point: Any, dtype: DType) -> Any:
    """Requantize as ONNX Runtime does: one float32 product, rounded with ties to even."""
    return quantize(convert(sums, FLOAT32) * factor, 1.0, zero_point, dtype)
