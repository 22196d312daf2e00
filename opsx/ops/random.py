"""Dropout, and the random stream behind it.

Element `i` (in row-major order) draws word `i % 4` of Philox4x32-10, with the counter
`(i // 4, 0, 0, 0)` and the seed's low and high 32 bits as the key. Dropout keeps the element if
that word is at least `min(round(p * 2**32), 2**32 - 1)` and `p` is below 1.
"""

import os
from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from opsx.core.dtypes import BOOL, UINT32, UINT64, as_dtype, working_float
from opsx.core.errors import ArgumentError, DTypeError
from opsx.core.graph import formula
from opsx.core.op import Array, Number, convert, op, primitive
from opsx.ops.checks import require_kind
from opsx.ops.selection import where

__all__ = ["dropout", "dropout_backward"]


@op
def dropout(
    x: Array,
    p: Number,
    *,
    seed: Number | None = None,
    return_mask: bool = False,
    mask_dtype: DTypeLike = bool,
) -> Array:
    """Zero each element with probability `p`, and scale the rest by `1 / (1 - p)`.

    The mask depends only on `seed` and the element's row-major place, so it is the same on every
    backend and dtype. Without a seed, each call draws a new one. With `return_mask`, the result
    is `(y, mask)`, where the mask is 1 for each element that was kept.
    """
    require_kind("f", x=x)
    mask_dtype = as_dtype(mask_dtype)
    words = _random_words(as_seed(seed), shape=x.shape)
    mask = _kept(words, formula(_threshold, UINT32, p), formula(lambda p: p < 1, BOOL, p))
    y = _apply_mask(x, mask, p)
    return (y, convert(mask, mask_dtype)) if return_mask else y


@op
def dropout_backward(dy: Array, mask: Array, p: Number) -> Array:
    """Apply the `mask` that `dropout` returned, and its scale, to the gradient `dy`."""
    require_kind("f", dy=dy)
    if mask.shape != dy.shape:
        raise ArgumentError(f"mask {mask.shape} must have the shape of dy {dy.shape}.")
    return _apply_mask(dy, mask, p)


def _apply_mask(x: Any, mask: Any, p: Any) -> Any:
    wide = working_float(x.dtype)
    return convert(where(mask, convert(x, wide) * formula(_scale, wide, p), 0), x.dtype)


def _probability(p: float) -> float:
    if not 0 <= p <= 1:
        raise ArgumentError(f"p must be in [0, 1], not {p}.")
    return p


def _threshold(p: float) -> int:
    return min(round(_probability(p) * 2**32), 2**32 - 1)


def _scale(p: float) -> float:
    return 0.0 if _probability(p) == 1 else 1 / (1 - p)


def as_seed(seed: Any) -> Any:
    """Return a `Number` as a Philox key. None draws a new one at each call."""
    if seed is None:
        # The system's source, since a forked child would repeat a generator's stream.
        return formula(lambda: int.from_bytes(os.urandom(8)), UINT64)
    if seed.dtype.kind not in "iu":
        raise DTypeError(f"seed must be an integer or None, not a {seed.dtype}.")
    return formula(_key, UINT64, seed)


def _key(seed: int) -> int:
    if not -(2**63) <= seed < 2**64:
        raise ArgumentError(f"seed must fit 64 bits, but is {seed}.")
    return seed % 2**64


@op
def _random_words(seed: Array, *, shape: Sequence[int]) -> Array:
    return primitive([seed], tuple(shape), UINT32, shape=shape)


@op
def _kept(words: Array, threshold: Array, some: Array) -> Array:
    return primitive([words, threshold, some], words.shape, BOOL)
