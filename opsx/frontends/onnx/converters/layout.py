"""Operators that rearrange elements. They work on shape data as they do on tensors."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from opsx.core.errors import ArgumentError
from opsx.core.recipe import dtype_of, is_shape_data, shape_data
from opsx.core.sizes import ceil_div, varies
from opsx.frontends.arguments import Data, Numbers, as_tensor
from opsx.frontends.onnx.converter import convert_each, converts
from opsx.frontends.shapes import is_small, reshaped
from opsx.ops import layout, slicing, views
from opsx.ops.checks import as_axes, as_axis, broadcast_shapes


@converts("Reshape")
def reshape(x: Data, shape: Numbers, *, allowzero: int = 0) -> Any:
    return reshaped(x, [x.shape[a] if not allowzero and n == 0 else n for a, n in enumerate(shape)])


@converts("Flatten")
def flatten(x: Any, *, axis: int) -> Any:
    axis = axis if axis == x.ndim else as_axis(axis, x.ndim)
    return views.reshape(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@converts("Squeeze")
def squeeze(x: Data, axes: Numbers = None) -> Any:
    return (np.squeeze if is_shape_data(x) else layout.squeeze)(x, tuple(axes) if axes else None)


@converts("Unsqueeze")
def unsqueeze(x: Data, axes: Numbers) -> Any:
    return (np.expand_dims if is_shape_data(x) else layout.expand_dims)(x, tuple(axes))


@converts("Transpose")
def transpose(x: Data, *, perm: Sequence[int] | None = None) -> Any:
    return (np.transpose if is_shape_data(x) else views.transpose)(x, perm)


@converts("Expand")
def expand(x: Data, shape: Numbers) -> Any:
    shape = broadcast_shapes(x=x.shape, shape=tuple(shape))
    if is_shape_data(x) and is_small(shape):
        return np.broadcast_to(x, shape)
    return views.broadcast_to(as_tensor(x), shape)


@converts("Concat")
def concat(*inputs: Data, axis: int) -> Any:
    if is_shape_data(inputs[0]):
        return shape_data(np.concatenate(inputs, axis), dtype_of(inputs[0]))
    return layout.concat(inputs, axis)


@converts("Slice")
def slice_(
    x: Data, starts: Numbers, ends: Numbers, axes: Numbers = None, steps: Numbers = None
) -> Any:
    axes = as_axes(list(range(len(starts))) if axes is None else axes, x.ndim)
    steps = [1] * len(starts) if steps is None else steps
    # Going backwards from before the first element, ONNX starts at it and Python takes nothing.
    starts = [
        0 if step < 0 and start < -x.shape[axis] else start
        for start, axis, step in zip(starts, axes, steps, strict=True)
    ]
    if not is_shape_data(x) or varies((*starts, *ends)):
        return slicing.strided_slice(as_tensor(x), starts, ends, steps, axes)
    parts = {axis: slice(*part) for axis, *part in zip(axes, starts, ends, steps, strict=True)}
    return x[(*(parts.get(axis, slice(None)) for axis in range(x.ndim)), ...)]


@converts("Split")
def split(
    x: Data, split: Numbers = None, *, axis: int, outputs: int, num_outputs: int | None = None
) -> Any:
    size = x.shape[as_axis(axis, x.ndim)]
    if not split:
        cuts = [ceil_div(size, outputs) * part for part in range(1, outputs)]
    elif sum(split) == size and min(split) >= 0:
        cuts = list(itertools.accumulate(split[:-1]))
    else:
        raise ArgumentError(f"the sizes {split} do not add up to the {size} of axis {axis}.")
    return (np.split if is_shape_data(x) else slicing.split)(x, cuts, axis)


@converts("Tile")
def tile(x: Any, repeats: Numbers) -> Any:
    return layout.tile(x, repeats)


def pairs(pads: Sequence[int]) -> list[tuple[int, int]]:
    """Return ONNX's pads, all the starts and then all the ends, as a pair for each axis."""
    return list(zip(pads[: len(pads) // 2], pads[len(pads) // 2 :], strict=True))


@converts("Pad")
def pad(x: Any, pads: Numbers, value: Any = None, axes: Numbers = None, *, mode: Any) -> Any:
    given = dict(zip(as_axes(axes, x.ndim), pairs(pads), strict=True))
    widths = [given.get(axis, (0, 0)) for axis in range(x.ndim)]
    value = x.dtype.type(0) if value is None else value
    if mode != "constant" or min(pads, default=0) >= 0:
        return layout.pad(x, widths, mode, constant_values=value)
    # A negative pad at one end may also crop what the other end adds.
    x = layout.pad(x, [(max(a, 0), max(b, 0)) for a, b in widths], constant_values=value)
    return layout.pad(x, [(min(a, 0), min(b, 0)) for a, b in widths])


def _move_blocks(function: Any, x: Any, *, blocksize: int, mode: str = "DCR") -> Any:
    return function(x, blocksize, mode=mode)


convert_each(
    _move_blocks, {"DepthToSpace": layout.depth_to_space, "SpaceToDepth": layout.space_to_depth}
)
