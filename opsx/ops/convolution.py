"""Convolutions, on tensors whose channels come before their spatial axes."""

from collections.abc import Sequence
from typing import Any

from opsx.core.dtypes import DType
from opsx.core.errors import ArgumentError
from opsx.core.op import Array, Operand, op, primitive
from opsx.ops.checks import as_int, require_kind
from opsx.ops.linear import add_bias, check_bias, sum_dtype
from opsx.ops.windows import Padding, PerAxis, output_lengths, slide

__all__ = ["conv1d", "conv2d", "conv3d"]


@op
def _convolve(
    x: Array,
    weight: Array,
    stride: PerAxis,
    padding: Padding,
    dilation: PerAxis,
    groups: int,
    dtype: DType,
    fill: Array | None = None,
) -> Array:
    """Convolve along any number of spatial axes, giving `dtype`. Dtypes work as in `_matmul`.

    The padding is zeros, or `fill`: a scalar of the dtype of `x`, such as its zero point.
    """
    groups = int(as_int(groups, "groups", least=1))
    if x.shape[1] != weight.shape[1] * groups:
        raise ArgumentError(
            f"x {x.shape} has {x.shape[1]} channels, but weight {weight.shape} with "
            f"groups={groups} takes {weight.shape[1] * groups}. Channels are axis 1 of both."
        )
    if weight.shape[0] % groups != 0:
        raise ArgumentError(
            f"groups={groups} must divide the {weight.shape[0]} outputs of weight {weight.shape}."
        )
    windows = slide(x.shape[2:], weight.shape[2:], stride, padding, dilation)
    shape = (x.shape[0], weight.shape[0], *output_lengths(x.shape[2:], windows))
    # Only plain tuples are searched for sizes that vary.
    plain = tuple(map(tuple, windows))
    inputs = [x, weight] if fill is None else [x, weight, fill]
    return primitive(inputs, shape, dtype, windows=plain, groups=groups, dtype=dtype)


def _convolution(axes: Sequence[str], x: Any, weight: Any, bias: Any, *attributes: Any) -> Any:
    require_kind("iuf", x=x)
    if x.ndim != len(axes) + 2 or weight.ndim != x.ndim:
        spatial = ", ".join(axes)
        raise ArgumentError(
            f"x must be (batch, channels, {spatial}) and weight (outputs, channels / groups, "
            f"{spatial}), not {x.shape} and {weight.shape}."
        )
    check_bias(bias, weight)
    stride, padding, dilation, groups = attributes
    total = _convolve(x, weight, stride, padding, dilation, groups, sum_dtype(x, bias))
    return add_bias(total, bias, (weight.shape[0], *(1,) * len(axes)))


@op
def conv1d(
    x: Operand,
    weight: Operand,
    bias: Operand | None = None,
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Array:
    """Like `conv2d`, for `x` (batch, channels, length). Uneven padding is `[(before, after)]`."""
    return _convolution(["length"], x, weight, bias, stride, padding, dilation, groups)


@op
def conv2d(
    x: Operand,
    weight: Operand,
    bias: Operand | None = None,
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Array:
    """Slide `weight` over `x`, without flipping it, and add `bias`.

    `x` is (batch, channels, height, width), `weight` (outputs, channels / groups, height, width)
    and `bias` (outputs,). Each of the `groups` equal runs of outputs sees only its own run of
    channels. `stride` and `dilation` are one integer, or one per axis.

    `padding` adds zeros: one integer, or one integer or (before, after) pair per axis; "valid"
    for none; or "same" for `ceil(size / stride)` outputs, with an odd zero at the end
    ("same_lower": at the start).

    float16 is added up in float32, and rounded once, after the bias. Integers are exact, and wrap.
    """
    return _convolution(["height", "width"], x, weight, bias, stride, padding, dilation, groups)


@op
def conv3d(
    x: Operand,
    weight: Operand,
    bias: Operand | None = None,
    *,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Array:
    """Like `conv2d`, for `x` (batch, channels, depth, height, width)."""
    axes = ["depth", "height", "width"]
    return _convolution(axes, x, weight, bias, stride, padding, dilation, groups)
