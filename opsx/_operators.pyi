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
from opsx.ops.slicing import Bounds
from opsx.ops.windows import Padding, PerAxis

class _abs(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

abs: _abs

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

class _acos(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

acos: _acos

class _acosh(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

acosh: _acosh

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

class _argwhere(Op[..., Array]):
    def __call__(
        self, x: Array, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

argwhere: _argwhere

class _asin(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

asin: _asin

class _asinh(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

asinh: _asinh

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

class _atan(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

atan: _atan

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

class _atanh(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

atanh: _atanh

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

class _bitwise_invert(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

bitwise_invert: _bitwise_invert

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

class _ceil(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

ceil: _ceil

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

class _cos(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

cos: _cos

class _cosh(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

cosh: _cosh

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

class _erf(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

erf: _erf

class _erfc(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

erfc: _erfc

class _exp(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

exp: _exp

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

class _expm1(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

expm1: _expm1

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

class _floor(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

floor: _floor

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

class _hard_swish(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

hard_swish: _hard_swish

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

class _isfinite(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

isfinite: _isfinite

class _isinf(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

isinf: _isinf

class _isnan(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

isnan: _isnan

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

class _log(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

log: _log

class _log10(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

log10: _log10

class _log1p(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

log1p: _log1p

class _log2(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

log2: _log2

class _log_sigmoid(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

log_sigmoid: _log_sigmoid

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

class _logical_not(Op[..., Array]):
    def __call__(
        self, x: Array, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

logical_not: _logical_not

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

class _mish(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

mish: _mish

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

class _negative(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

negative: _negative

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

class _nonzero(Op[..., tuple[Array, ...]]):
    def __call__(
        self, x: Array, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> tuple[Array, ...]: ...

nonzero: _nonzero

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

class _positive(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

positive: _positive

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

class _reciprocal(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

reciprocal: _reciprocal

class _relu(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

relu: _relu

class _relu6(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

relu6: _relu6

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

class _round(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

round: _round

class _rsqrt(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

rsqrt: _rsqrt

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

class _sigmoid(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

sigmoid: _sigmoid

class _sign(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

sign: _sign

class _signbit(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

signbit: _signbit

class _silu(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

silu: _silu

class _sin(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

sin: _sin

class _sinh(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

sinh: _sinh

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

class _softsign(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

softsign: _softsign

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

class _sqrt(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

sqrt: _sqrt

class _square(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

square: _square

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

class _tan(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

tan: _tan

class _tanh(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

tanh: _tanh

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

class _trunc(Op[..., Array]):
    def __call__(
        self, x: Operand, *, out: Any = None, window: Any = None, device: str | Device | None = None
    ) -> Array: ...

trunc: _trunc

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
