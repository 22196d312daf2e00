"""Joining, padding, repeating and rearranging tensors."""

import math
from collections.abc import Sequence
from typing import Any, Literal, get_args

from opsx.core.errors import ArgumentError
from opsx.core.op import Array, Operands, convert, op, primitive
from opsx.core.spec import Shape
from opsx.core.trace import loose
from opsx.ops.checks import Axes, as_axes, as_axis, as_int, as_ints, require_choice
from opsx.ops.slicing import sliced
from opsx.ops.views import as_scalar, broadcast_to, reshape, transpose

__all__ = [
    "batch_to_space",
    "concat",
    "depth_to_space",
    "expand_dims",
    "pad",
    "space_to_batch",
    "space_to_depth",
    "squeeze",
    "stack",
    "tile",
]

PadMode = Literal["constant", "edge", "reflect", "symmetric", "wrap"]
BlockOrder = Literal["DCR", "CRD"]
Widths = int | Sequence[int] | Sequence[Sequence[int]]
Pairs = tuple[tuple[int, int], ...]


@op
def squeeze(x: Array, axis: Axes = None) -> Array:
    """Remove axes of size 1: those of `axis`, or all of them."""
    axes = [a for a in as_axes(axis, x.ndim) if axis is not None or x.shape[a] == 1]
    if any(x.shape[a] != 1 for a in axes):
        raise ArgumentError(f"axis {axis} of {x.shape} must have size 1.")
    return reshape(x, [size for a, size in enumerate(x.shape) if a not in axes])


@op
def expand_dims(x: Array, axis: int | Sequence[int] = 0) -> Array:
    """Add axes of size 1, at the places in the result that `axis` names."""
    ndim = x.ndim + len(as_ints(axis, "axis"))
    axes, sizes = as_axes(axis, ndim), iter(x.shape)
    return reshape(x, [1 if a in axes else next(sizes) for a in range(ndim)])


def _first(arrays: Sequence[Any]) -> Any:
    if not arrays:
        raise ArgumentError("arrays must hold at least one array.")
    return arrays[0]


@op
def concat(arrays: Operands, axis: int | None = 0) -> Array:
    """Join any number of arrays along `axis`. With None, they are flattened first."""
    if axis is None:
        arrays, axis = [reshape(x, x.size) for x in arrays], 0
    first = _first(arrays)
    axis = as_axis(axis, first.ndim)
    for x in arrays:
        others = (a for a in range(x.ndim) if a != axis)
        if x.ndim != first.ndim or any(x.shape[a] != first.shape[a] for a in others):
            raise ArgumentError(f"{first.shape} and {x.shape} may differ only along axis {axis}.")
    filled = [x for x in arrays if x.shape[axis] != 0] or [first]
    return _join(filled, axis) if len(filled) > 1 else filled[0]


@op
def _join(parts: Operands, axis: int) -> Array:
    shape = list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    return primitive(parts, tuple(shape), parts[0].dtype, axis=axis)


@op
def stack(arrays: Operands, axis: int = 0) -> Array:
    """Join arrays of one shape along a new axis."""
    first = _first(arrays)
    for x in arrays:
        if x.shape != first.shape:
            raise ArgumentError(f"the shapes must be equal, not {first.shape} and {x.shape}.")
    axis = as_axis(axis, first.ndim + 1)
    return concat([expand_dims(x, axis) for x in arrays], axis)


def _as_pairs(widths: Any, count: int, name: str, least: int | None = None) -> Pairs:
    nested = isinstance(widths, tuple) and all(isinstance(pair, tuple) for pair in widths)
    pairs = [as_ints(pair, name, least=least) for pair in (widths if nested else [widths])]
    if len(pairs) not in (1, count) or any(len(pair) not in (1, 2) for pair in pairs):
        raise ArgumentError(
            f"{name} must be a number, a (before, after) pair or {count} pairs, not {widths}."
        )
    return tuple((pair[0], pair[-1]) for pair in (pairs * count)[:count])


@op
def pad(
    x: Array, pad_width: Widths, mode: PadMode = "constant", *, constant_values: Array = 0
) -> Array:
    """Extend each axis at both ends, as NumPy does.

    `pad_width` is a number, a `(before, after)` pair, or a pair for each axis. Negative widths
    crop, before anything is added. Two places before `a b c` hold: `constant_values` (one number)
    in "constant" mode, `a a` in "edge", `c b` in "reflect", `b a` in "symmetric", `b c` in "wrap".
    """
    require_choice("mode", mode, get_args(PadMode))
    widths = _as_pairs(pad_width, x.ndim, "pad_width")
    if constant_values.size != 1:
        raise ArgumentError(f"constant_values must be one number, not {constant_values.shape}.")
    crops = {}
    for axis, (before, after) in enumerate(widths):
        start, stop = max(-before, 0), x.shape[axis] + min(after, 0)
        if start > stop:
            raise ArgumentError(f"{(before, after)} crops more than axis {axis} of {x.shape} has.")
        if mode != "constant" and start == stop and max(before, after) > 0:
            raise ArgumentError(f'axis {axis} is empty, so only "constant" mode can extend it.')
        if before < 0 or after < 0:
            crops[axis] = slice(start, stop)
    x, widths = sliced(x, crops), tuple((loose(max(a, 0)), loose(max(b, 0))) for a, b in widths)
    if all(pair == (0, 0) for pair in widths):
        return x
    if mode != "constant":
        return _extend(x, widths, mode)
    value = convert(as_scalar(constant_values), x.dtype)
    return _surround(x, value, widths) if x.size else broadcast_to(value, _padded(x, widths))


def _padded(x: Any, widths: Pairs) -> Shape:
    return tuple(size + sum(pair) for size, pair in zip(x.shape, widths, strict=True))


@op
def _surround(x: Array, value: Array, widths: Pairs) -> Array:
    return primitive([x, value], _padded(x, widths), x.dtype, widths=widths)


@op
def _extend(x: Array, widths: Pairs, mode: str) -> Array:
    return primitive([x], _padded(x, widths), x.dtype, widths=widths, mode=mode)


def _interleave(*lists: Sequence[int]) -> list[int]:
    return [item for items in zip(*lists, strict=True) for item in items]


@op
def tile(x: Array, reps: int | Sequence[int]) -> Array:
    """Repeat the whole of `x` along each axis. `reps` lines up with the last axes."""
    counts = as_ints(reps, "reps", least=0)
    ones = (1,) * max(x.ndim, len(counts))
    counts, shape = ones[len(counts) :] + counts, ones[x.ndim :] + x.shape
    copies = broadcast_to(reshape(x, _interleave(ones, shape)), _interleave(counts, shape))
    return reshape(copies, [count * size for count, size in zip(counts, shape, strict=True)])


def _rearrange(x: Any, source: str, target: str, sizes: dict[str, int]) -> Any:
    """Reorder the factors of axes. Each word is an axis, and each letter a factor of its size."""
    letters = source.replace(" ", "")
    x = reshape(x, [sizes[letter] for letter in letters])
    x = transpose(x, [letters.index(letter) for letter in target.replace(" ", "")])
    return reshape(x, [math.prod(sizes[letter] for letter in word) for word in target.split()])


def _divide(size: int, block: int, x: Any) -> int:
    if size % block:
        raise ArgumentError(f"the size {size} in {x.shape} must be a multiple of {block}.")
    return size // block


def _depth_layouts(
    x: Any, block_size: int, mode: str, channels_last: bool
) -> tuple[str, str, dict[str, int]]:
    """Return the layouts with the blocks in space and in depth, and the sizes as `x` has them."""
    require_choice("mode", mode, get_args(BlockOrder))
    if x.ndim != 4:
        raise ArgumentError(f"x must have 4 axes, not the shape {x.shape}.")
    block = as_int(block_size, "block_size", least=1)
    sizes = dict(zip("nhwc" if channels_last else "nchw", x.shape, strict=True), i=block, j=block)
    depth = "ijc" if mode == "DCR" else "cij"
    if channels_last:
        return "n hi wj c", f"n h w {depth}", sizes
    return "n c hi wj", f"n {depth} h w", sizes


@op
def space_to_depth(
    x: Array, block_size: int, *, mode: BlockOrder = "DCR", channels_last: bool = False
) -> Array:
    """Move square blocks of pixels of an NCHW (or NHWC) tensor into its channels.

    In the new channels, the old channel varies fastest with "DCR" (TensorFlow's order), and
    slowest with "CRD" (PyTorch's `pixel_unshuffle`).
    """
    space, depth, sizes = _depth_layouts(x, block_size, mode, channels_last)
    sizes.update({letter: _divide(sizes[letter], block_size, x) for letter in "hw"})
    return _rearrange(x, space, depth, sizes)


@op
def depth_to_space(
    x: Array, block_size: int, *, mode: BlockOrder = "DCR", channels_last: bool = False
) -> Array:
    """Move channels into square blocks of pixels: the inverse of `space_to_depth`."""
    space, depth, sizes = _depth_layouts(x, block_size, mode, channels_last)
    sizes["c"] = _divide(sizes["c"], block_size * block_size, x)
    return _rearrange(x, depth, space, sizes)


def _batch_blocks(x: Any, block_shape: Any, widths: Any, name: str) -> tuple[Shape, Pairs]:
    """Return a block size and a pair of widths for each axis after the first."""
    blocks = as_ints(block_shape, "block_shape", least=1)
    rest = x.ndim - 1 - len(blocks)
    if rest < 0:
        raise ArgumentError(f"x {x.shape} needs a batch axis and one for each block of {blocks}.")
    return blocks + (1,) * rest, _as_pairs(widths, len(blocks), name, 0) + ((0, 0),) * rest


def _batch_layouts(batch: int, counts: Shape, blocks: Shape) -> tuple[str, str, dict[str, int]]:
    """Return the layouts with the blocks in space and in the batch, and their sizes."""
    outer = "abcdefgh"[: len(blocks)]
    inner = outer.upper()
    sizes = dict(zip("n" + outer + inner, (batch, *counts, *blocks), strict=True))
    return " ".join(["n", *map(str.__add__, outer, inner)]), " ".join([inner + "n", *outer]), sizes


@op
def space_to_batch(x: Array, block_shape: Sequence[int], paddings: Widths = 0) -> Array:
    """Pad the axes after the first with zeros, and move their blocks into the first.

    This is TensorFlow's `space_to_batch_nd`: the old batch varies fastest in the new one.
    """
    blocks, widths = _batch_blocks(x, block_shape, paddings, "paddings")
    x = pad(x, ((0, 0), *widths))
    counts = tuple(_divide(n, block, x) for n, block in zip(x.shape[1:], blocks, strict=True))
    return _rearrange(x, *_batch_layouts(x.shape[0], counts, blocks))


@op
def batch_to_space(x: Array, block_shape: Sequence[int], crops: Widths = 0) -> Array:
    """Move the first axis into blocks of the next ones, and crop: undoes `space_to_batch`."""
    blocks, widths = _batch_blocks(x, block_shape, crops, "crops")
    count = _divide(x.shape[0], math.prod(blocks), x)
    space, batch, sizes = _batch_layouts(count, x.shape[1:], blocks)
    return pad(_rearrange(x, batch, space, sizes), ((0, 0), *((-a, -b) for a, b in widths)))
