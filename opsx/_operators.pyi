# Written by scripts/stubs from the operators' own definitions. Do not edit.
# mypy: disable-error-code="override"
# pyright: reportIncompatibleMethodOverride=false
from collections.abc import Sequence
from typing import Any, Literal

from numpy.typing import DTypeLike

from opsx.core.device import Device
from opsx.core.op import Array, Number, Op, Operand, Operands
from opsx.ops.checks import Axes
from opsx.ops.indexing import Reduction
from opsx.ops.layout import BlockOrder, PadMode, Widths
from opsx.ops.recurrent import Activations
from opsx.ops.requantization import fixed_point as fixed_point
from opsx.ops.slicing import Bounds
from opsx.ops.windows import Padding, PerAxis

class _abs(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

abs: _abs
"""Return the magnitude of `x`. The least signed integer wraps to itself."""

class _absolute_difference(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

absolute_difference: _absolute_difference
"""Return the distance between `x` and `y`, which is right for unsigned integers too."""

class _acos(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

acos: _acos
"""Return the inverse cosine of `x`, in [0, pi]."""

class _acosh(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

acosh: _acosh
"""Return the inverse hyperbolic cosine of `x`."""

class _add(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

add: _add
"""Return `x + y`. On booleans it is `or`, as in NumPy."""

class _affine_grid(Op[..., Array]):
    def __call__(
        self,
        theta: Operand,
        size: Sequence[int],
        align_corners: bool = False,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

affine_grid: _affine_grid
"""Return the grid for `grid_sample` that applies the matrices `theta`, (N, 2, 3) or (N, 3, 4)."""

class _all(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        axis: Axes = None,
        *,
        keepdims: bool = False,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

all: _all
"""Return whether no element along `axis` is zero. It is true of no elements."""

class _any(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        axis: Axes = None,
        *,
        keepdims: bool = False,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

any: _any
"""Return whether an element along `axis` is not zero. It is false of no elements."""

class _arange(Op[..., Array]):
    def __call__(
        self,
        start: float,
        stop: float | None = None,
        step: float = 1,
        dtype: DTypeLike | None = None,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

arange: _arange
"""Return `start + i * step` for i = 0, 1, ..., up to but without `stop`."""

class _argmax(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        axis: Axes = None,
        *,
        keepdims: bool = False,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

argmax: _argmax
"""Return the place of the first maximum or NaN along `axis`, as int64."""

class _argmin(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        axis: Axes = None,
        *,
        keepdims: bool = False,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

argmin: _argmin
"""Return the place of the first minimum or NaN along `axis`, as int64."""

class _argsort(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        axis: int | None = -1,
        *,
        descending: bool = False,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

argsort: _argsort
"""Return the int64 indices that put `x` in the order of `sort`."""

class _argwhere(Op[..., Array]):
    def __call__(
        self, x: Array, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

argwhere: _argwhere
"""Return the int64 coordinates of the elements that are not zero: a row for each element."""

class _asin(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

asin: _asin
"""Return the inverse sine of `x`, in [-pi/2, pi/2]."""

class _asinh(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

asinh: _asinh
"""Return the inverse hyperbolic sine of `x`."""

class _astype(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        dtype: DTypeLike,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

astype: _astype
"""Convert `x` to `dtype`."""

class _atan(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

atan: _atan
"""Return the inverse tangent of `x`, in [-pi/2, pi/2]."""

class _atan2(Op[..., Array]):
    def __call__(
        self,
        y: Operand,
        x: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

atan2: _atan2
"""Return the angle of the point (`x`, `y`), in [-pi, pi]. The signs of zeros count."""

class _atanh(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

atanh: _atanh
"""Return the inverse hyperbolic tangent of `x`."""

class _attention(Op[..., Array]):
    def __call__(
        self,
        query: Operand,
        key: Operand,
        value: Operand,
        mask: Array | None = None,
        *,
        causal: bool = False,
        scale: Number | None = None,
        softcap: Number | None = None,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

attention: _attention
"""Return `softmax(scale * query @ key.T + mask) @ value` for each head."""

class _avg_pool1d(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        kernel_size: PerAxis,
        stride: PerAxis | None = None,
        padding: Padding = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        *,
        dilation: PerAxis = 1,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

avg_pool1d: _avg_pool1d
"""Like `avg_pool2d`, for `x` (batch, channels, length)."""

class _avg_pool2d(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        kernel_size: PerAxis,
        stride: PerAxis | None = None,
        padding: Padding = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        *,
        dilation: PerAxis = 1,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

avg_pool2d: _avg_pool2d
"""Average each window of `x` (batch, channels, height, width). Windows are as in `max_pool2d`."""

class _avg_pool3d(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        kernel_size: PerAxis,
        stride: PerAxis | None = None,
        padding: Padding = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        *,
        dilation: PerAxis = 1,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

avg_pool3d: _avg_pool3d
"""Like `avg_pool2d`, for `x` (batch, channels, depth, height, width)."""

class _batch_norm(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        running_mean: Operand | None = None,
        running_var: Operand | None = None,
        weight: Operand | None = None,
        bias: Operand | None = None,
        *,
        eps: Number = 1e-05,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

batch_norm: _batch_norm
"""Return `(x - running_mean) / sqrt(running_var + eps) * weight + bias`, by channel."""

class _batch_to_space(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        block_shape: Sequence[int],
        crops: Widths = 0,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

batch_to_space: _batch_to_space
"""Move the first axis into blocks of the next ones, and crop: undoes `space_to_batch`."""

class _bitcast(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        dtype: DTypeLike,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

bitcast: _bitcast
"""Read the bits of each element of `x` as `dtype`, a number type of the same width."""

class _bitwise_and(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

bitwise_and: _bitwise_and
"""Return `x & y`."""

class _bitwise_invert(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

bitwise_invert: _bitwise_invert
"""Return `~x`. On booleans it is `not`."""

class _bitwise_left_shift(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

bitwise_left_shift: _bitwise_left_shift
"""Return `x << y`. A count that is negative, or the width of the dtype or more, gives 0."""

class _bitwise_or(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

bitwise_or: _bitwise_or
"""Return `x | y`."""

class _bitwise_right_shift(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

bitwise_right_shift: _bitwise_right_shift
"""Return `x >> y`, which keeps the sign."""

class _bitwise_xor(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

bitwise_xor: _bitwise_xor
"""Return `x ^ y`."""

class _broadcast_to(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        shape: int | Sequence[int],
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

broadcast_to: _broadcast_to
"""Repeat `x` along new leading axes, and along its axes of size 1, to fill `shape`."""

class _ceil(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

ceil: _ceil
"""Round `x` toward plus infinity."""

class _celu(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        alpha: Number = 1.0,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

celu: _celu
"""Return `x` where it is positive, and `alpha * (exp(x / alpha) - 1)` elsewhere."""

class _clip(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        min: Operand | None = None,
        max: Operand | None = None,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

clip: _clip
"""Limit `x` to the bounds that are given. `max` wins where they cross; NaN propagates."""

class _col2im(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        output_size: Sequence[int],
        kernel_size: PerAxis,
        *,
        stride: PerAxis = 1,
        padding: Padding = 0,
        dilation: PerAxis = 1,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

col2im: _col2im
"""Add patches into an image (batch, channels, *output_size), as PyTorch's `fold` does."""

class _compress(Op[..., Array]):
    def __call__(
        self,
        condition: Array,
        x: Array,
        axis: int | None = None,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

compress: _compress
"""Keep the slices along `axis`, or the elements of the flattened `x`, where `condition` holds."""

class _concat(Op[..., Array]):
    def __call__(
        self,
        arrays: Operands,
        axis: int | None = 0,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

concat: _concat
"""Join any number of arrays along `axis`. With None, they are flattened first."""

class _conv1d(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        weight: Operand,
        bias: Operand | None = None,
        *,
        stride: PerAxis = 1,
        padding: Padding = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

conv1d: _conv1d
"""Like `conv2d`, for `x` (batch, channels, length). Uneven padding is `[(before, after)]`."""

class _conv2d(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        weight: Operand,
        bias: Operand | None = None,
        *,
        stride: PerAxis = 1,
        padding: Padding = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

conv2d: _conv2d
"""Slide `weight` over `x`, without flipping it, and add `bias`."""

class _conv3d(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        weight: Operand,
        bias: Operand | None = None,
        *,
        stride: PerAxis = 1,
        padding: Padding = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

conv3d: _conv3d
"""Like `conv2d`, for `x` (batch, channels, depth, height, width)."""

class _conv_transpose1d(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        weight: Operand,
        bias: Operand | None = None,
        *,
        stride: PerAxis = 1,
        padding: Padding = 0,
        output_padding: PerAxis = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

conv_transpose1d: _conv_transpose1d
"""Like `conv_transpose2d`, for `x` (batch, channels, length)."""

class _conv_transpose2d(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        weight: Operand,
        bias: Operand | None = None,
        *,
        stride: PerAxis = 1,
        padding: Padding = 0,
        output_padding: PerAxis = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

conv_transpose2d: _conv_transpose2d
"""Add a copy of `weight`, scaled by each element of `x`, every `stride` outputs; add `bias`."""

class _conv_transpose3d(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        weight: Operand,
        bias: Operand | None = None,
        *,
        stride: PerAxis = 1,
        padding: Padding = 0,
        output_padding: PerAxis = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

conv_transpose3d: _conv_transpose3d
"""Like `conv_transpose2d`, for `x` (batch, channels, depth, height, width)."""

class _copysign(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

copysign: _copysign
"""Return the magnitude of the float `x` with the sign of `y`."""

class _cos(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

cos: _cos
"""Return the cosine of `x`, an angle in radians of any size."""

class _cosh(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

cosh: _cosh
"""Return the hyperbolic cosine of `x`."""

class _cumprod(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        axis: int | None = None,
        *,
        exclusive: bool = False,
        reverse: bool = False,
        dtype: DTypeLike | None = None,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

cumprod: _cumprod
"""Return the running products along `axis`. The arguments are those of `cumsum`."""

class _cumsum(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        axis: int | None = None,
        *,
        exclusive: bool = False,
        reverse: bool = False,
        dtype: DTypeLike | None = None,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

cumsum: _cumsum
"""Return the running sums along `axis`, or of the flattened `x`."""

class _deform_conv(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        offset: Operand,
        weight: Operand,
        bias: Operand | None = None,
        mask: Operand | None = None,
        *,
        stride: PerAxis = 1,
        padding: Padding = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

deform_conv: _deform_conv
"""Convolve as `conv2d` does, but with each tap moved by `offset` and scaled by `mask`."""

class _depth_to_space(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        block_size: int,
        *,
        mode: BlockOrder = "DCR",
        channels_last: bool = False,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

depth_to_space: _depth_to_space
"""Move channels into square blocks of pixels: the inverse of `space_to_depth`."""

class _dequantize(Op[..., Array]):
    def __call__(
        self,
        q: Array,
        scale: Array,
        zero_point: Array,
        *,
        axis: int | None = None,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

dequantize: _dequantize
"""Return `(q - zero_point) * scale`, in the scale's dtype: float32 for a Python number."""

class _dft(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        length: int | None = None,
        axis: int = -2,
        *,
        inverse: bool = False,
        onesided: bool = False,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

dft: _dft
"""Return the discrete Fourier transform along `axis`, in O(n log n)."""

class _divide(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

divide: _divide
"""Return `x / y`. Integers give float32."""

class _dropout(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        p: Number,
        *,
        seed: Number | None = None,
        return_mask: bool = False,
        mask_dtype: DTypeLike = bool,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

dropout: _dropout
"""Zero each element with probability `p`, and scale the rest by `1 / (1 - p)`."""

class _dropout_backward(Op[..., Array]):
    def __call__(
        self,
        dy: Array,
        mask: Array,
        p: Number,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

dropout_backward: _dropout_backward
"""Apply the `mask` that `dropout` returned, and its scale, to the gradient `dy`."""

class _einsum(Op[..., Array]):
    def __call__(
        self,
        equation: str,
        operands: Operands,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

einsum: _einsum
"""Multiply and sum a list of arrays as `equation` says: `einsum("ij,jk->ik", [a, b])`."""

class _elu(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        alpha: Number = 1.0,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

elu: _elu
"""Return `x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""

class _embedding(Op[..., Array]):
    def __call__(
        self,
        indices: Array,
        weight: Array,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

embedding: _embedding
"""Return the row of `weight` for each index."""

class _equal(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

equal: _equal
"""Return `x == y`."""

class _erf(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

erf: _erf
"""Return the error function of `x`."""

class _erfc(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

erfc: _erfc
"""Return `1 - erf(x)`, accurately for large `x`."""

class _exp(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

exp: _exp
"""Return e to the power of `x`."""

class _expand_dims(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        axis: int | Sequence[int] = 0,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

expand_dims: _expand_dims
"""Add axes of size 1, at the places in the result that `axis` names."""

class _expm1(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

expm1: _expm1
"""Return `exp(x) - 1`, accurately for small `x`."""

class _eye(Op[..., Array]):
    def __call__(
        self,
        rows: int,
        columns: int | None = None,
        k: int = 0,
        dtype: DTypeLike = "float32",
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

eye: _eye
"""Return a matrix of zeros with ones on diagonal `k`; a positive `k` is above the main one."""

class _flip(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        axis: Axes = None,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

flip: _flip
"""Reverse the order of the elements along `axis`. None means every axis."""

class _floor(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

floor: _floor
"""Round `x` toward minus infinity."""

class _floor_divide(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

floor_divide: _floor_divide
"""Return `x // y`, rounded toward minus infinity. An integer divided by 0 gives 0."""

class _fmod(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

fmod: _fmod
"""Return the exact remainder with the sign of `x`, as in C. An integer modulo 0 is 0."""

class _full(Op[..., Array]):
    def __call__(
        self,
        shape: int | Sequence[int],
        fill_value: Array,
        dtype: DTypeLike | None = None,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

full: _full
"""Return `fill_value`, a number or a tensor, broadcast to `shape`."""

class _gather(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        indices: Array,
        axis: int = 0,
        *,
        batch_dims: int = 0,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

gather: _gather
"""Take the slices at `indices` along `axis`, which the indices' axes replace."""

class _gather_elements(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        indices: Array,
        axis: int = 0,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

gather_elements: _gather_elements
"""Take one element along `axis` for each index: `y[i, j] = x[indices[i, j], j]` on axis 0."""

class _gather_nd(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        indices: Array,
        batch_dims: int = 0,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

gather_nd: _gather_nd
"""Take the slice of `x` at each tuple of coordinates in the last axis of `indices`."""

class _gelu(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        approximate: Literal["none", "tanh"] = "none",
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

gelu: _gelu
"""Return `x` times the normal distribution function of `x`, or its `"tanh"` approximation."""

class _getitem(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        key: Any,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

getitem: _getitem
"""Return `x[key]`, where `key` is integers, slices, None and `...`, as in NumPy."""

class _greater(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

greater: _greater
"""Return `x > y`."""

class _greater_equal(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

greater_equal: _greater_equal
"""Return `x >= y`."""

class _grid_sample(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        grid: Array,
        mode: str = "linear",
        padding_mode: str = "zeros",
        align_corners: bool = False,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

grid_sample: _grid_sample
"""Read `x` (N, C, *sizes) at the places in `grid` (N, *new sizes, number of sizes)."""

class _group_norm(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        num_groups: int,
        weight: Operand | None = None,
        bias: Operand | None = None,
        eps: Number = 1e-05,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

group_norm: _group_norm
"""Give each group of a sample's channels mean 0 and variance 1, then scale and shift."""

class _gru(Op[..., tuple[Any, ...]]):
    def __call__(
        self,
        x: Operand,
        w: Operand,
        r: Operand,
        bias: Operand | None = None,
        lengths: Array | None = None,
        initial_h: Operand | None = None,
        *,
        direction: str = "forward",
        activations: Activations = None,
        clip: Number | None = None,
        batch_first: bool = False,
        linear_before_reset: bool = False,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> tuple[Any, ...]: ...

gru: _gru
"""Run a gated recurrent unit over time. Return every hidden state, and the last."""

class _hard_sigmoid(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        alpha: Number = 1 / 6,
        beta: Number = 0.5,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

hard_sigmoid: _hard_sigmoid
"""Return `alpha * x + beta`, limited to [0, 1]."""

class _hard_swish(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

hard_swish: _hard_swish
"""Return `x * relu6(x + 3) / 6`."""

class _hypot(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

hypot: _hypot
"""Return `sqrt(x ** 2 + y ** 2)`, without overflow or underflow on the way."""

class _instance_norm(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        weight: Operand | None = None,
        bias: Operand | None = None,
        eps: Number = 1e-05,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

instance_norm: _instance_norm
"""Give each channel of each sample mean 0 and variance 1, then scale and shift by channel."""

class _isfinite(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

isfinite: _isfinite
"""Return whether `x` is neither infinite nor NaN."""

class _isinf(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

isinf: _isinf
"""Return whether `x` is infinite, of either sign."""

class _isnan(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

isnan: _isnan
"""Return whether `x` is NaN."""

class _layer_norm(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        normalized_shape: int | Sequence[int],
        weight: Operand | None = None,
        bias: Operand | None = None,
        eps: Number = 1e-05,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

layer_norm: _layer_norm
"""Give the last axes, of `normalized_shape`, mean 0 and variance 1, then scale and shift."""

class _leaky_relu(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        negative_slope: Number = 0.01,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

leaky_relu: _leaky_relu
"""Scale the negative values of `x` by `negative_slope`."""

class _less(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

less: _less
"""Return `x < y`."""

class _less_equal(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

less_equal: _less_equal
"""Return `x <= y`."""

class _linear(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        weight: Operand,
        bias: Operand | None = None,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

linear: _linear
"""Return `x @ weight.T + bias`, for `x` (..., in), `weight` (out, in) and `bias` (out,)."""

class _local_response_norm(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        size: int,
        alpha: Number = 0.0001,
        beta: Number = 0.75,
        k: Number = 1.0,
        *,
        axis: int = 1,
        before: int | None = None,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

local_response_norm: _local_response_norm
"""Return `x / (k + alpha / size * s) ** beta`; `s` adds the squares of `size` channels."""

class _log(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

log: _log
"""Return the natural logarithm of `x`."""

class _log10(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

log10: _log10
"""Return the logarithm of `x` to base 10."""

class _log1p(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

log1p: _log1p
"""Return `log(1 + x)`, accurately for small `x`."""

class _log2(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

log2: _log2
"""Return the logarithm of `x` to base 2."""

class _log_sigmoid(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

log_sigmoid: _log_sigmoid
"""Return `log(sigmoid(x))`, without underflow."""

class _log_softmax(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        axis: int = -1,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

log_softmax: _log_softmax
"""Return `log(softmax(x, axis))`, without overflow or underflow."""

class _logaddexp(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

logaddexp: _logaddexp
"""Return `log(exp(x) + exp(y))`, without overflow."""

class _logical_and(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        y: Array,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

logical_and: _logical_and
"""Return whether both `x` and `y` are not zero."""

class _logical_not(Op[..., Array]):
    def __call__(
        self, x: Array, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

logical_not: _logical_not
"""Return whether `x` is zero."""

class _logical_or(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        y: Array,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

logical_or: _logical_or
"""Return whether `x` or `y` is not zero."""

class _logical_xor(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        y: Array,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

logical_xor: _logical_xor
"""Return whether exactly one of `x` and `y` is not zero."""

class _logsumexp(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        axis: Axes = None,
        *,
        keepdims: bool = False,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

logsumexp: _logsumexp
"""Return `log(sum(exp(x)))` along `axis`, without overflow. It is -inf of no elements."""

class _lp_pool1d(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        p: Number,
        kernel_size: PerAxis,
        stride: PerAxis | None = None,
        ceil_mode: bool = False,
        *,
        padding: Padding = 0,
        dilation: PerAxis = 1,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

lp_pool1d: _lp_pool1d
"""Like `lp_pool2d`, for `x` (batch, channels, length)."""

class _lp_pool2d(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        p: Number,
        kernel_size: PerAxis,
        stride: PerAxis | None = None,
        ceil_mode: bool = False,
        *,
        padding: Padding = 0,
        dilation: PerAxis = 1,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

lp_pool2d: _lp_pool2d
"""Take `sum(abs(x) ** p) ** (1 / p)` of each window of `x` (batch, channels, height, width)."""

class _lp_pool3d(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        p: Number,
        kernel_size: PerAxis,
        stride: PerAxis | None = None,
        ceil_mode: bool = False,
        *,
        padding: Padding = 0,
        dilation: PerAxis = 1,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

lp_pool3d: _lp_pool3d
"""Like `lp_pool2d`, for `x` (batch, channels, depth, height, width)."""

class _lstm(Op[..., tuple[Any, ...]]):
    def __call__(
        self,
        x: Operand,
        w: Operand,
        r: Operand,
        bias: Operand | None = None,
        lengths: Array | None = None,
        initial_h: Operand | None = None,
        initial_c: Operand | None = None,
        peepholes: Operand | None = None,
        *,
        direction: str = "forward",
        activations: Activations = None,
        clip: Number | None = None,
        batch_first: bool = False,
        input_forget: bool = False,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> tuple[Any, ...]: ...

lstm: _lstm
"""Run a long short-term memory over time. Return every hidden state, the last, and its cell."""

class _matmul(Op[..., Array]):
    def __call__(
        self,
        a: Operand,
        b: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

matmul: _matmul
"""Return the matrix product `a @ b`, as NumPy does."""

class _max(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        axis: Axes = None,
        *,
        keepdims: bool = False,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

max: _max
"""Return the greatest element along `axis`, or NaN if there is one."""

class _max_pool1d(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        kernel_size: PerAxis,
        stride: PerAxis | None = None,
        padding: Padding = 0,
        dilation: PerAxis = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

max_pool1d: _max_pool1d
"""Like `max_pool2d`, for `x` (batch, channels, length)."""

class _max_pool2d(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        kernel_size: PerAxis,
        stride: PerAxis | None = None,
        padding: Padding = 0,
        dilation: PerAxis = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

max_pool2d: _max_pool2d
"""Take the greatest element, or NaN, of each window of `x` (batch, channels, height, width)."""

class _max_pool3d(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        kernel_size: PerAxis,
        stride: PerAxis | None = None,
        padding: Padding = 0,
        dilation: PerAxis = 1,
        ceil_mode: bool = False,
        return_indices: bool = False,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

max_pool3d: _max_pool3d
"""Like `max_pool2d`, for `x` (batch, channels, depth, height, width)."""

class _max_unpool(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        indices: Array,
        output_size: Sequence[int],
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

max_unpool: _max_unpool
"""Put the elements of `x` (batch, channels, ...) back at the `indices` of a max pooling."""

class _maximum(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

maximum: _maximum
"""Return the greater of `x` and `y`, or NaN if either is."""

class _mean(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        axis: Axes = None,
        *,
        keepdims: bool = False,
        dtype: DTypeLike | None = None,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

mean: _mean
"""Average the elements along `axis`. The mean of nothing is NaN, or 0 as an integer."""

class _min(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        axis: Axes = None,
        *,
        keepdims: bool = False,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

min: _min
"""Return the least element along `axis`, or NaN if there is one."""

class _minimum(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

minimum: _minimum
"""Return the lesser of `x` and `y`, or NaN if either is."""

class _mish(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

mish: _mish
"""Return `x * tanh(softplus(x))`."""

class _mod(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

mod: _mod
"""Return `x % y`, with the sign of `y` as in Python. An integer modulo 0 is 0."""

class _multiply(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

multiply: _multiply
"""Return `x * y`. On booleans it is `and`, as in NumPy."""

class _negative(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

negative: _negative
"""Return `-x`."""

class _non_max_suppression(Op[..., Array]):
    def __call__(
        self,
        boxes: Array,
        scores: Array,
        max_output: Number,
        iou_threshold: Number = 0.0,
        score_threshold: Number | None = None,
        *,
        center_boxes: bool = False,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

non_max_suppression: _non_max_suppression
"""Select boxes by falling score, skipping those that overlap a selected one of their class."""

class _nonzero(Op[..., tuple[Array, ...]]):
    def __call__(
        self, x: Array, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> tuple[Array, ...]: ...

nonzero: _nonzero
"""Return the int64 coordinates of the elements that are not zero: a tensor for each axis."""

class _normalize(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        p: float = 2,
        axis: Axes = 1,
        eps: Number = 1e-12,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

normalize: _normalize
"""Divide `x` by its `p`-norm along `axis`, or by `eps` if that is greater. `p` may be inf."""

class _not_equal(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

not_equal: _not_equal
"""Return `x != y`."""

class _one_hot(Op[..., Array]):
    def __call__(
        self,
        indices: Array,
        depth: int,
        *,
        on: Array = 1,
        off: Array | None = 0,
        axis: int = -1,
        dtype: DTypeLike | None = None,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

one_hot: _one_hot
"""Add an axis of size `depth` that holds `on` at each index and `off` elsewhere."""

class _pad(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        pad_width: Widths,
        mode: PadMode = "constant",
        *,
        constant_values: Array = 0,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

pad: _pad
"""Extend each axis at both ends, as NumPy does."""

class _positive(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

positive: _positive
"""Return `+x`, a copy."""

class _pow(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

pow: _pow
"""Return `x ** y`, with C's special cases: `pow(x, 0)` and `pow(1, y)` are always 1."""

class _power(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

power: _power
"""Return `x ** y`, with C's special cases: `pow(x, 0)` and `pow(1, y)` are always 1."""

class _prelu(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        alpha: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

prelu: _prelu
"""Scale the negative values of `x` by `alpha`. The two broadcast together."""

class _prod(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        axis: Axes = None,
        *,
        keepdims: bool = False,
        dtype: DTypeLike | None = None,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

prod: _prod
"""Multiply the elements along `axis`. Integers give a 64-bit integer, and wrap."""

class _quantize(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        scale: Array,
        zero_point: Array,
        dtype: DTypeLike,
        *,
        axis: int | None = None,
        rounding: Literal["even", "away"] = "even",
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

quantize: _quantize
"""Return `round(x / scale) + zero_point`, clamped to `dtype`. NaN gives the zero point."""

class _reciprocal(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

reciprocal: _reciprocal
"""Return `1 / x`. Integers give float32."""

class _relu(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

relu: _relu
"""Return `max(x, 0)`. NaN passes through."""

class _relu6(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

relu6: _relu6
"""Limit `x` to [0, 6]. NaN passes through."""

class _remainder(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

remainder: _remainder
"""Return `x % y`, with the sign of `y` as in Python. An integer modulo 0 is 0."""

class _requantize(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        multiplier: Array,
        shift: Array,
        zero_point: Array,
        dtype: DTypeLike,
        *,
        axis: int | None = None,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

requantize: _requantize
"""Return `x * multiplier * 2**(shift - 31) + zero_point`, clamped to an 8- or 16-bit `dtype`."""

class _reshape(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        shape: int | Sequence[int],
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

reshape: _reshape
"""Return the same elements, in row-major order, in another shape. One size may be -1."""

class _resize(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        sizes: Sequence[int] | None = None,
        *,
        scales: Sequence[float] | None = None,
        axes: Axes = None,
        mode: str = "nearest",
        coordinates: str = "half_pixel",
        rounding: str = "round_prefer_floor",
        antialias: bool = False,
        exclude_outside: bool = False,
        cubic_a: Number = -0.75,
        aspect: str = "stretch",
        roi: Sequence[float] | None = None,
        fill: Array = 0,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

resize: _resize
"""Resample `x` along `axes`, by default its last ones, as ONNX's Resize does."""

class _reverse_sequence(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        lengths: Array,
        *,
        batch_axis: int = 0,
        time_axis: int = 1,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

reverse_sequence: _reverse_sequence
"""Reverse the first `lengths[b]` steps along `time_axis` of each entry `b` of the batch."""

class _rms_norm(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        normalized_shape: int | Sequence[int],
        weight: Operand | None = None,
        eps: Number | None = None,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

rms_norm: _rms_norm
"""Return `x / sqrt(mean(x ** 2) + eps) * weight` over the last axes, of `normalized_shape`."""

class _rnn(Op[..., tuple[Any, ...]]):
    def __call__(
        self,
        x: Operand,
        w: Operand,
        r: Operand,
        bias: Operand | None = None,
        lengths: Array | None = None,
        initial_h: Operand | None = None,
        *,
        direction: str = "forward",
        activations: Activations = None,
        clip: Number | None = None,
        batch_first: bool = False,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> tuple[Any, ...]: ...

rnn: _rnn
"""Run `h = tanh(x[t] @ w.T + h @ r.T + biases)` over time. Return every `h`, and the last."""

class _roi_align(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        boxes: Array,
        batch_indices: Array,
        output_size: int | Sequence[int],
        *,
        spatial_scale: Number = 1.0,
        sampling_ratio: int = 0,
        aligned: bool = True,
        mode: str = "avg",
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

roi_align: _roi_align
"""Pool each box of `x` (N, C, H, W) into `output_size` bins, giving (boxes, C, height, width)."""

class _round(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

round: _round
"""Round `x` to the nearest whole number, and halves to the even one."""

class _rsqrt(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

rsqrt: _rsqrt
"""Return `1 / sqrt(x)`."""

class _scatter_elements(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        indices: Array,
        updates: Operand,
        axis: int = 0,
        *,
        reduction: Reduction = "none",
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

scatter_elements: _scatter_elements
"""Return `x` with `updates` written where `gather_elements` would read."""

class _scatter_nd(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        indices: Array,
        updates: Operand,
        *,
        reduction: Reduction = "none",
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

scatter_nd: _scatter_nd
"""Return `x` with `updates` written where `gather_nd` would read."""

class _selu(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        alpha: Number = 1.6732632423543772,
        scale: Number = 1.0507009873554805,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

selu: _selu
"""Return `scale * elu(x, alpha)`. The defaults make a network self-normalising."""

class _sigmoid(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

sigmoid: _sigmoid
"""Return `1 / (1 + exp(-x))`."""

class _sign(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

sign: _sign
"""Return -1, 0 or 1 by the sign of `x`, and NaN for NaN."""

class _signbit(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

signbit: _signbit
"""Return whether the sign of `x` is minus, as it is for -0.0."""

class _silu(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

silu: _silu
"""Return `x * sigmoid(x)`, also known as swish."""

class _sin(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

sin: _sin
"""Return the sine of `x`, an angle in radians of any size."""

class _sinh(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

sinh: _sinh
"""Return the hyperbolic sine of `x`."""

class _softmax(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        axis: int = -1,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

softmax: _softmax
"""Return `exp(x)` scaled to sum to 1 along `axis`, without overflow."""

class _softplus(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        beta: Number = 1.0,
        threshold: Number = 20.0,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

softplus: _softplus
"""Return `log(1 + exp(beta * x)) / beta`, or `x` where `beta * x` is above `threshold`."""

class _softsign(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

softsign: _softsign
"""Return `x / (1 + abs(x))`."""

class _sort(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        axis: int | None = -1,
        *,
        descending: bool = False,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

sort: _sort
"""Sort along `axis`, or the flattened `x`."""

class _space_to_batch(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        block_shape: Sequence[int],
        paddings: Widths = 0,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

space_to_batch: _space_to_batch
"""Pad the axes after the first with zeros, and move their blocks into the first."""

class _space_to_depth(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        block_size: int,
        *,
        mode: BlockOrder = "DCR",
        channels_last: bool = False,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

space_to_depth: _space_to_depth
"""Move square blocks of pixels of an NCHW (or NHWC) tensor into its channels."""

class _split(Op[..., tuple[Array, ...]]):
    def __call__(
        self,
        x: Array,
        indices_or_sections: int | Sequence[int],
        axis: int = 0,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> tuple[Array, ...]: ...

split: _split
"""Cut `x` along `axis`: into a number of equal parts, or before each of some indices."""

class _sqrt(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

sqrt: _sqrt
"""Return the square root of `x`."""

class _square(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

square: _square
"""Return `x * x`."""

class _squared_difference(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

squared_difference: _squared_difference
"""Return `(x - y) ** 2`."""

class _squeeze(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        axis: Axes = None,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

squeeze: _squeeze
"""Remove axes of size 1: those of `axis`, or all of them."""

class _stack(Op[..., Array]):
    def __call__(
        self,
        arrays: Operands,
        axis: int = 0,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

stack: _stack
"""Join arrays of one shape along a new axis."""

class _std(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        axis: Axes = None,
        *,
        correction: Number = 0,
        keepdims: bool = False,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

std: _std
"""Return the standard deviation along `axis`: the square root of `var`."""

class _strided_slice(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        starts: Bounds,
        stops: Bounds,
        steps: Bounds | None = None,
        axes: Axes = None,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

strided_slice: _strided_slice
"""Apply `start:stop:step`, as Python does, to each of `axes`; by default, the first ones."""

class _subtract(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

subtract: _subtract
"""Return `x - y`."""

class _sum(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        axis: Axes = None,
        *,
        keepdims: bool = False,
        dtype: DTypeLike | None = None,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

sum: _sum
"""Add the elements along `axis`."""

class _take(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        indices: Array,
        axis: int | None = None,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

take: _take
"""Take the slices at `indices` along `axis`, or the elements of the flattened `x`."""

class _take_along_axis(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        indices: Array,
        axis: int = -1,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

take_along_axis: _take_along_axis
"""Take one element along `axis` for each index. The other axes broadcast."""

class _tan(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

tan: _tan
"""Return the tangent of `x`, an angle in radians of any size."""

class _tanh(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

tanh: _tanh
"""Return the hyperbolic tangent of `x`."""

class _tile(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        reps: int | Sequence[int],
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

tile: _tile
"""Repeat the whole of `x` along each axis. `reps` lines up with the last axes."""

class _top_k(Op[..., tuple[Array, Array]]):
    def __call__(
        self,
        x: Array,
        k: int,
        axis: int = -1,
        *,
        largest: bool = True,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> tuple[Array, Array]: ...

top_k: _top_k
"""Return the `k` largest (or smallest) elements along `axis`, and their int64 indices."""

class _transpose(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        axes: Sequence[int] | None = None,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

transpose: _transpose
"""Permute the axes: axis `i` of the result is axis `axes[i]` of `x`. None reverses them."""

class _tril(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        k: int = 0,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

tril: _tril
"""Zero the elements above diagonal `k` of the last two axes."""

class _triu(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        k: int = 0,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

triu: _triu
"""Zero the elements below diagonal `k` of the last two axes."""

class _trunc(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

trunc: _trunc
"""Round `x` toward zero."""

class _trunc_divide(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

trunc_divide: _trunc_divide
"""Return the quotient of integers, rounded toward zero as in C. Dividing by 0 gives 0."""

class _unique(Op[..., Array]):
    def __call__(
        self,
        x: Array,
        return_index: bool = False,
        return_inverse: bool = False,
        return_counts: bool = False,
        axis: int | None = None,
        *,
        sorted: bool = True,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

unique: _unique
"""Return the distinct elements of `x`, or its distinct slices along `axis`."""

class _unstack(Op[..., tuple[Array, ...]]):
    def __call__(
        self,
        x: Array,
        axis: int = 0,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> tuple[Array, ...]: ...

unstack: _unstack
"""Return each slice along `axis`, without that axis."""

class _var(Op[..., Array]):
    def __call__(
        self,
        x: Operand,
        axis: Axes = None,
        *,
        correction: Number = 0,
        keepdims: bool = False,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

var: _var
"""Return the variance along `axis`: the squared deviations' sum, over `n - correction`."""

class _where(Op[..., Array]):
    def __call__(
        self,
        condition: Array,
        x: Operand,
        y: Operand,
        *,
        out: Any = None,
        window: Any = None,
        device: str | Device | None = None,
    ) -> Array: ...

where: _where
"""Take `x` where `condition` is not zero and `y` elsewhere. All three broadcast."""
