"""Operators that rearrange elements. They work on shape data as they do on tensors."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from opsx.core.dtypes import FLOAT32
from opsx.core.errors import ArgumentError
from opsx.core.recipe import dtype_of, is_shape_data, shape_data
from opsx.core.sizes import varies
from opsx.frontends.arguments import Data, Numbers, Scalar, Untouched, as_numbers, as_tensor
from opsx.frontends.shapes import reshaped
from opsx.frontends.tflite import integers
from opsx.frontends.tflite.converter import Node, convert_each, moves
from opsx.frontends.tflite.tensors import Tensor
from opsx.ops import layout, slicing, views
from opsx.ops.checks import as_axis


@moves("RESHAPE")
def reshape(x: Data, shape: Untouched = None, *, new_shape: Sequence[int] = ()) -> Any:
    if shape is not None and shape.ndim == 1:
        return reshaped(x, as_numbers(shape))
    # Old converters wrote a scalar's shape as [0].
    return reshaped(x, () if list(new_shape) == [0] else new_shape)


@moves("SQUEEZE")
def squeeze(x: Data, *, squeeze_dims: Sequence[int] = ()) -> Any:
    axes = tuple({as_axis(axis, x.ndim) for axis in squeeze_dims}) or None
    return (np.squeeze if is_shape_data(x) else layout.squeeze)(x, axes)


@moves("EXPAND_DIMS")
def expand_dims(x: Data, axis: Scalar) -> Any:
    return (np.expand_dims if is_shape_data(x) else layout.expand_dims)(x, axis)


@moves("TRANSPOSE")
def transpose(x: Any, axes: Numbers) -> Any:
    return views.transpose(x, axes)


@moves("BROADCAST_TO")
def broadcast_to(x: Any, shape: Numbers) -> Any:
    return views.broadcast_to(x, shape)


@moves("TILE")
def tile(x: Any, repeats: Numbers) -> Any:
    return layout.tile(x, repeats)


@moves("REVERSE_V2")
def reverse(x: Any, axes: Numbers) -> Any:
    return slicing.flip(x, axes)


def _in_steps_of(target: Tensor, x: Any, source: Tensor) -> Any:
    """Old uint8 models join tensors of different scales."""
    if source.spec.quantization == target.spec.quantization or not target.is_quantized:
        return x
    scale = source.scale * (1 / target.scale)
    steps = integers.every_step(source).astype(FLOAT32) * scale - source.zero.item() * scale
    return integers.look_up(x, integers.round_away(steps) + target.zero, target)


@moves("CONCATENATION")
def concatenation(
    *inputs: Data, node: Node, axis: int = 0, fused_activation_function: int = integers.NONE
) -> Any:
    if is_shape_data(inputs[0]) and not node.output.is_quantized:
        joined = np.concatenate([np.atleast_1d(x) for x in inputs], axis)
        return shape_data(joined, dtype_of(inputs[0]))
    parts = [
        _in_steps_of(node.output, as_tensor(x), tensor)
        for x, tensor in zip(inputs, node.inputs, strict=True)
    ]
    y = layout.concat(parts, axis)
    return y if node.output.is_quantized else integers.activate(y, fused_activation_function)


@moves("PACK")
def pack(*inputs: Data, axis: int = 0) -> Any:
    if is_shape_data(inputs[0]):
        return shape_data(np.stack(inputs, axis), dtype_of(inputs[0]))
    return layout.stack(inputs, axis)


@moves("UNPACK")
def unpack(x: Data, *, node: Node, axis: int = 0) -> Any:
    axis = as_axis(axis, x.ndim)
    if x.shape[axis] != len(node.outputs):
        raise ArgumentError(f"axis {axis} of {x.shape} has no {len(node.outputs)} slices.")
    return [_index(x, [*[slice(None)] * axis, at, ...]) for at in range(len(node.outputs))]


@moves("SPLIT")
def split(axis: Scalar, x: Data, *, node: Node) -> Any:
    return (np.split if is_shape_data(x) else slicing.split)(x, len(node.outputs), axis)


@moves("SPLIT_V")
def split_v(x: Data, sizes: Numbers, axis: Scalar) -> Any:
    length = x.shape[as_axis(axis, x.ndim)]
    rest = length - sum(sizes) - 1
    sizes = [rest if size == -1 else size for size in sizes]
    if sum(sizes) != length or min(sizes) < 0:
        raise ArgumentError(f"the sizes {sizes} do not add up to the {length} of axis {axis}.")
    cuts = list(itertools.accumulate(sizes[:-1]))
    return (np.split if is_shape_data(x) else slicing.split)(x, cuts, axis)


def _index(x: Any, key: Sequence[Any]) -> Any:
    bounds = [(part.start, part.stop) if isinstance(part, slice) else part for part in key]
    if is_shape_data(x) and not varies(tuple(bounds)):
        return shape_data(x[tuple(key)], dtype_of(x))
    return slicing.getitem(as_tensor(x), key)


@moves("SLICE")
def slice_(x: Data, starts: Numbers, sizes: Numbers) -> Any:
    key = []
    for start, size, length in zip(starts, sizes, x.shape, strict=True):
        stop = length if size == -1 else start + size
        if not 0 <= start <= stop <= length:
            raise ArgumentError(f"{sizes} elements from {starts} do not lie within {x.shape}.")
        key.append(slice(start, stop))
    return _index(x, key)


@moves("STRIDED_SLICE")
def strided_slice(
    x: Data,
    starts: Numbers,
    stops: Numbers,
    steps: Numbers,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    offset: bool = False,
) -> Any:
    key: list[Any] = []
    for place, (start, stop, step) in enumerate(zip(starts, stops, steps, strict=True)):
        bit = 1 << place
        if ellipsis_mask & bit:
            key.append(...)
        elif new_axis_mask & bit:
            key.append(None)
        elif shrink_axis_mask & bit:
            key.append(0 if begin_mask & bit else start)
        else:
            stop = None if end_mask & bit else start + stop if offset else stop
            key.append(slice(None if begin_mask & bit else start, stop, step))
    return _index(x, key)


def _pairs(widths: Sequence[int], count: int) -> list[tuple[int, int]]:
    if len(widths) != 2 * count:
        raise ArgumentError(f"{widths} are not two widths for each of {count} axes.")
    return list(zip(widths[::2], widths[1::2], strict=True))


def zero_of(tensor: Tensor) -> Any:
    """Return the stored number that stands for 0."""
    return np.asarray(tensor.zero, tensor.dtype) if tensor.is_quantized else tensor.dtype.type(0)


@moves("PAD", "PADV2")
def pad(x: Any, widths: Numbers, value: Any = None, *, node: Node) -> Any:
    value = zero_of(node.output) if value is None else value
    return layout.pad(x, _pairs(widths, x.ndim), constant_values=value)


@moves("MIRROR_PAD")
def mirror_pad(x: Any, widths: Numbers, *, mode: int = 0) -> Any:
    return layout.pad(x, _pairs(widths, x.ndim), "symmetric" if mode else "reflect")


@moves("DILATE")
def dilate(x: Any, dilations: Numbers, value: Any) -> Any:
    for axis, (step, length) in enumerate(zip(dilations, x.shape, strict=True)):
        widths = [(0, step - 1 if other == axis + 1 else 0) for other in range(x.ndim + 1)]
        spread = layout.pad(layout.expand_dims(x, axis + 1), widths, constant_values=value)
        x = views.reshape(spread, (*x.shape[:axis], length * step, *x.shape[axis + 1 :]))
        x = slicing.sliced(x, {axis: slice((length - 1) * step + 1)})
    return x


@moves("SPACE_TO_BATCH_ND")
def space_to_batch(x: Any, blocks: Numbers, widths: Numbers, *, node: Node) -> Any:
    pairs = [(0, 0), *_pairs(widths, len(blocks)), *[(0, 0)] * (x.ndim - 1 - len(blocks))]
    return layout.space_to_batch(layout.pad(x, pairs, constant_values=zero_of(node.output)), blocks)


@moves("BATCH_TO_SPACE_ND")
def batch_to_space(x: Any, blocks: Numbers, crops: Numbers) -> Any:
    return layout.batch_to_space(x, blocks, _pairs(crops, len(blocks)))


def _move_blocks(function: Any, x: Any, *, block_size: int) -> Any:
    return function(x, block_size, channels_last=True)


convert_each(
    _move_blocks,
    {"DEPTH_TO_SPACE": layout.depth_to_space, "SPACE_TO_DEPTH": layout.space_to_depth},
    sees="stored",
)
