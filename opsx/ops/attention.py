"""Scaled dot-product attention."""

import math
from typing import Any

from opsx.core.dtypes import BOOL, FLOAT64
from opsx.core.errors import ArgumentError
from opsx.core.graph import formula
from opsx.core.op import Array, Number, Operand, convert, op
from opsx.core.trace import active
from opsx.ops import reductions
from opsx.ops.checks import broadcast_shapes, require_kind
from opsx.ops.creation import full, places_along
from opsx.ops.selection import where
from opsx.ops.transcendental import exp, tanh
from opsx.ops.views import broadcast_to, reshape, swap_last_axes

__all__ = ["attention"]


@op(widens=True)
def attention(
    query: Operand,
    key: Operand,
    value: Operand,
    mask: Array | None = None,
    *,
    causal: bool = False,
    scale: Number | None = None,
    softcap: Number | None = None,
) -> Array:
    """Return `softmax(scale * query @ key.T + mask) @ value` for each head.

    `query` is (..., heads, L, E), `key` (..., heads, S, E) and `value` (..., heads, S, V); leading
    axes broadcast. `key` and `value` may have a fraction of the heads, and each of theirs then
    serves a run of the query's. `scale` defaults to `1 / sqrt(E)`.

    `mask` broadcasts to (..., heads, L, S): booleans that are true for the keys that take part, or
    floats to add. With `causal`, query `i` sees the keys up to `i`. A query that sees no key gives
    zeros. `softcap` bounds the scores to `softcap * tanh(score / softcap)` before the mask.
    """
    require_kind("f", query=query)
    shapes = f"query {query.shape}, key {key.shape} and value {value.shape}"
    if (
        min(query.ndim, key.ndim, value.ndim) < 2
        or query.shape[-1] != key.shape[-1]
        or key.shape[-2] != value.shape[-2]
    ):
        raise ArgumentError(f"expected (..., L, E), (..., S, E) and (..., S, V), not {shapes}.")
    heads = query.shape[-3] if query.ndim > 2 else 1
    key, value = _share_heads(key, heads), _share_heads(value, heads)
    try:
        batch = broadcast_shapes(q=query.shape[:-2], k=key.shape[:-2], v=value.shape[:-2])
    except ArgumentError:
        raise ArgumentError(f"the heads or leading axes of {shapes} do not match.") from None
    scores = (*batch, query.shape[-2], key.shape[-2])
    if mask is not None:
        require_kind("bf", mask=mask)
        if broadcast_shapes(mask=mask.shape, scores=scores) != scores:
            raise ArgumentError(f"mask {mask.shape} is larger than the scores {scores}.")
        mask = mask if mask.dtype == BOOL else convert(mask, query.dtype)
    if key.shape[-2] == 0:
        return full((*scores[:-1], value.shape[-1]), 0, query.dtype)
    if scale is None:
        scale = formula(_inverse_root, FLOAT64, active().capture(query.shape[-1]), weak=True)
    if softcap is not None:
        softcap = convert(formula(_positive, FLOAT64, softcap, weak=True), query.dtype)
    scale, capped = convert(scale, query.dtype), softcap is not None
    return _attend(query, key, value, scale, mask, softcap, causal=bool(causal), capped=capped)


def _inverse_root(size: int) -> float:
    return 1 / math.sqrt(size or 1)


def _positive(softcap: float) -> float:
    if not 0 < softcap < math.inf:
        raise ArgumentError(f"softcap must be finite and above 0, or None, not {softcap}.")
    return softcap


def _share_heads(x: Any, heads: int) -> Any:
    if x.ndim < 3 or x.shape[-3] in (0, 1, heads) or heads == 1 or heads % x.shape[-3]:
        return x
    *batch, own, length, size = x.shape
    runs = (math.prod(batch) * own, heads // own, length, size)
    repeated = broadcast_to(reshape(x, (runs[0], 1, length, size)), runs)
    return reshape(repeated, (*batch, heads, length, size))


@op
def _attend(
    query: Array,
    key: Array,
    value: Array,
    scale: Array,
    mask: Array | None = None,
    softcap: Array | None = None,
    *,
    causal: bool,
    capped: bool,
    blind: float = 0.0,
) -> Array:
    """Compute `attention` from checked arguments whose heads broadcast.

    A signature lists only the inputs that were given, so `capped` tells whether `softcap` was.
    A query that sees no key gives `blind`.
    """
    scores = query @ swap_last_axes(key) * scale
    if capped:
        scores = tanh(scores / softcap) * softcap
    if mask is not None:
        scores = where(mask, scores, -math.inf) if mask.dtype == BOOL else scores + mask
    if causal:
        rows, columns = (places_along(scores.shape, axis) for axis in (-2, -1))
        scores = where(columns <= rows, scores, -math.inf)
    peak = reductions.max(scores, -1, keepdims=True)
    powers = exp(scores - where(peak == -math.inf, 0, peak))
    total = reductions.sum(powers, -1, keepdims=True)
    return (powers * where(total == 0, blind, 1 / total)) @ value
