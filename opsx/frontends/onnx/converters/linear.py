"""Matrix products, attention and recurrent layers."""

from collections.abc import Mapping, Sequence
from typing import Any

from opsx.core.dtypes import BOOL, FLOAT16, FLOAT32
from opsx.core.errors import ArgumentError
from opsx.frontends.onnx.converter import convert_each, converts
from opsx.frontends.shapes import cast
from opsx.ops import (
    arithmetic,
    attention,
    creation,
    einsum,
    indexing,
    layout,
    linear,
    recurrent,
    reductions,
    selection,
    views,
)
from opsx.ops.checks import require_choice

_LARGEST_DETERMINANT = 256


@converts("MatMul")
def matmul(a: Any, b: Any) -> Any:
    return linear.matmul(a, b)


@converts("Gemm")
def gemm(
    a: Any, b: Any, c: Any = None, *, alpha: float, beta: float, transA: int, transB: int
) -> Any:
    dtype = a.dtype
    if transA and a.ndim > 1:
        a = views.swap_last_axes(a)
    if dtype == FLOAT16:
        a = cast(a, FLOAT32)
    y = _scaled(linear.linear(a, b) if transB else linear.matmul(a, b), alpha)
    if c is not None and beta != 0:
        c = _scaled(c, beta)
        y = y + c if y.dtype.kind == c.dtype.kind else cast(y, FLOAT32) + cast(c, FLOAT32)
    return cast(y, dtype)


def _scaled(x: Any, factor: float) -> Any:
    if factor == 1:
        return x
    if x.dtype.kind == "f":
        return x * factor
    return x * int(factor) if factor.is_integer() else cast(x, FLOAT32) * factor


@converts("Einsum")
def einsum_(*inputs: Any, equation: str) -> Any:
    return einsum.einsum(equation, inputs)


@converts("Det")
def determinant(x: Any) -> Any:
    """Eliminate one column at a time, with partial pivoting."""
    if x.ndim < 2 or x.shape[-1] != x.shape[-2] or x.shape[-1] > _LARGEST_DETERMINANT:
        raise ArgumentError(f"x must be square, up to {_LARGEST_DETERMINANT}, not {x.shape}.")
    a = cast(x, FLOAT32) if x.dtype == FLOAT16 else x
    result = creation.full((*x.shape[:-2], 1, 1), 1, a.dtype)
    for size in range(x.shape[-1], 0, -1):
        best = reductions.argmax(arithmetic.abs(a[..., :1]), -2, keepdims=True)
        top = indexing.take_along_axis(a, best, -2)
        pivot = top[..., :1]
        result = result * selection.where(best == 0, pivot, -pivot)
        if size > 1:
            rows = views.reshape(creation.arange(1, size), (size - 1, 1))
            rest = selection.where(rows == best, a[..., :1, :], a[..., 1:, :])
            a = rest[..., 1:] - rest[..., :1] / selection.where(pivot == 0, 1, pivot) * top[..., 1:]
    return cast(views.reshape(result, x.shape[:-2]), x.dtype)


def _is_plain_attention(inputs: int, outputs: int, attributes: Mapping[str, Any]) -> bool:
    windows = (attributes.get(f"{side}_window_size", -1) for side in ("left", "right"))
    return inputs <= 4 and outputs == 1 and max(windows) < 0


@converts("Attention", only_if=_is_plain_attention)
def attention_(
    query: Any,
    key: Any,
    value: Any,
    mask: Any = None,
    *,
    opset: int,
    is_causal: int,
    softcap: float,
    scale: float | None = None,
    q_num_heads: int = 0,
    kv_num_heads: int = 0,
    qk_matmul_output_mode: int = 0,
    left_window_size: int = -1,
    right_window_size: int = -1,
) -> Any:
    dtype, packed = query.dtype, query.ndim == 3
    if packed:
        query = _split_heads(query, q_num_heads)
        key, value = (_split_heads(x, kv_num_heads) for x in (key, value))
    if mask is not None:
        mask = mask if mask.dtype == BOOL else cast(mask, dtype)
        # From opset 24 a short mask hides the later keys, even one that could broadcast.
        if opset >= 24 and mask.ndim and mask.shape[-1] < key.shape[-2]:
            widths = [*[(0, 0)] * (mask.ndim - 1), (0, key.shape[-2] - mask.shape[-1])]
            mask = layout.pad(mask, widths, constant_values=mask.dtype != BOOL and float("-inf"))
    y = attention.attention(
        query, key, value, mask, causal=bool(is_causal), scale=scale, softcap=softcap or None
    )
    if packed:
        batch, heads, length, size = y.shape
        y = views.reshape(views.transpose(y, (0, 2, 1, 3)), (batch, length, heads * size))
    return cast(y, dtype)


def _split_heads(x: Any, heads: int) -> Any:
    return views.transpose(
        views.reshape(x, (*x.shape[:2], heads, x.shape[2] // heads)), (0, 2, 1, 3)
    )


_ACTIVATIONS = {
    "relu": ("relu", 0),
    "tanh": ("tanh", 0),
    "sigmoid": ("sigmoid", 0),
    "affine": ("affine", 2),
    "leakyrelu": ("leaky_relu", 1),
    "thresholdedrelu": ("thresholded_relu", 1),
    "scaledtanh": ("scaled_tanh", 2),
    "hardsigmoid": ("hard_sigmoid", 2),
    "elu": ("elu", 1),
    "softsign": ("softsign", 0),
    "softplus": ("softplus", 0),
}
"""Each one's name in opsx, and how many of alpha and beta it takes."""


def _activations(names: Sequence[str], alphas: Sequence[float], betas: Sequence[float]) -> Any:
    supplies, result = (iter(alphas), iter(betas)), []
    for name in names:
        require_choice("an activation", name.lower(), _ACTIVATIONS)
        own, count = _ACTIVATIONS[name.lower()]
        numbers = [next(supply, None) for supply in supplies[:count]]
        if numbers[1:] and numbers[0] is None and numbers[1] is not None:
            raise ArgumentError(f"the activation {name} has a beta but no alpha.")
        result.append((own, *(number for number in numbers if number is not None)))
    return result


def _recur(
    layer: tuple[Any, int],
    *inputs: Any,
    direction: str,
    hidden_size: int = 0,
    layout: int = 0,
    activations: Sequence[str] = (),
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    **options: Any,
) -> Any:
    function, per_direction = layer
    used = activations[: per_direction * (2 if direction == "bidirectional" else 1)]
    functions = _activations(used, activation_alpha, activation_beta) or None
    return function(
        *inputs, direction=direction, batch_first=bool(layout), activations=functions, **options
    )


convert_each(
    _recur, {"RNN": (recurrent.rnn, 1), "GRU": (recurrent.gru, 2), "LSTM": (recurrent.lstm, 3)}
)
