"""Changing the scale of integers without floats, as integer models do after each sum."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from opsx.core.dtypes import INT32, INT64, LIMITS, as_dtype
from opsx.core.errors import ArgumentError, DTypeError
from opsx.core.op import Array, convert, op, primitive
from opsx.ops.arithmetic import clip
from opsx.ops.checks import as_axis, broadcast, require_kind
from opsx.ops.quantization import along, as_zero_point

__all__ = ["fixed_point", "requantize"]


def fixed_point(scale: ArrayLike) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Return the multipliers and shifts for `requantize`: `scale = multiplier * 2**(shift - 31)`.

    A scale below 2**-32 gives zeros.
    """
    scales = np.asarray(scale)
    if scales.dtype.kind not in "iuf" or not np.all((scales >= 0) & (scales < 2.0**30)):
        raise ArgumentError(f"fixed_point: a scale must be in [0, 2**30), not {scales}.")
    fraction, shift = np.frexp(scales.astype(np.float64))
    multiplier = np.floor(fraction * 2**31 + 0.5)
    carry = multiplier == 2**31
    multiplier, shift = np.where(carry, 2**30, multiplier), shift + carry
    tiny = shift < -31
    return np.where(tiny, 0, multiplier).astype(np.int32), np.where(tiny, 0, shift).astype(np.int32)


@op
def requantize(
    x: Array,
    multiplier: Array,
    shift: Array,
    zero_point: Array,
    dtype: DTypeLike,
    *,
    axis: int | None = None,
) -> Array:
    """Return `x * multiplier * 2**(shift - 31) + zero_point`, clamped to an 8- or 16-bit `dtype`.

    It rounds as TFLite's reference kernels do. `x` is shifted left if `shift` is positive, and may
    wrap. Its product with `multiplier / 2**31` is rounded, ties up. That is shifted right if
    `shift` is negative, and rounded again, ties away from zero.

    `x` is int32 or narrower. The multiplier's low 31 bits count, and the shift is clamped to
    [-31, 31]; `fixed_point` makes both from a scale. With `axis`, they and the zero point may have
    an entry for each place along it.
    """
    dtype = as_dtype(dtype)
    if dtype.kind not in "iu" or dtype.itemsize > 2:
        raise DTypeError(f"dtype must be an integer of 8 or 16 bits, not {dtype}.")
    if x.dtype.kind not in "iu" or not (x.weak or np.can_cast(x.dtype, INT32)):
        raise DTypeError(f"x must be an integer that fits int32, not {x.dtype}. Use astype.")
    require_kind("iu", multiplier=multiplier, shift=shift)
    axis = None if axis is None else as_axis(axis, x.ndim)
    named = {
        "multiplier": multiplier,
        "shift": shift,
        "zero_point": as_zero_point(zero_point, dtype),
    }
    multiplier, shift, zero = (convert(along(x, axis, *item), INT32) for item in named.items())
    # The first bounds keep the sum from wrapping.
    steps = clip(_rescale(x, multiplier, shift), -(2**30), 2**30)
    return convert(clip(steps + zero, *LIMITS[dtype]), dtype)


@op
def _rescale(x: Array, multiplier: Array, shift: Array) -> Array:
    """Like `requantize`, but to int32, with no zero point and no clamp. The inputs broadcast."""
    inputs = [convert(each, INT32) for each in (x, multiplier, shift)]
    return primitive(inputs, broadcast(x=x, multiplier=multiplier, shift=shift), INT32)


@op
def _round_product(x: Array, scale_bits: Array) -> Array:
    """Round `x * scale`, as float64 gives it, to int32: ties away from zero, at most +-2**20.

    The scale is in (2**-36, 2**20), and comes as the bits of a float64, which few devices have.
    `x` is within +-2**36.
    """
    return primitive([convert(x, INT64), scale_bits], broadcast(x=x, scale=scale_bits), INT32)
