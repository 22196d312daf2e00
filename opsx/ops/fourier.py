"""Discrete Fourier transforms. A last axis of size 2 holds real and imaginary parts.

Short transforms are one matrix product. Longer ones split into short ones (Cooley and Tukey), or
become a convolution if their length has no small factor (Bluestein).
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opsx.core.dtypes import DType
from opsx.core.errors import ArgumentError
from opsx.core.op import Array, Operand, op
from opsx.core.trace import active
from opsx.ops.checks import as_axis, as_int, require_kind
from opsx.ops.layout import pad
from opsx.ops.views import reshape, transpose

__all__ = ["dft"]

_RADIX = 64
"""The longest transform that is done as a matrix product."""


@op(widens=True)
def dft(
    x: Operand,
    length: int | None = None,
    axis: int = -2,
    *,
    inverse: bool = False,
    onesided: bool = False,
) -> Array:
    """Return the discrete Fourier transform along `axis`, in O(n log n).

    The last axis of `x` has size 1 for real numbers, or 2 for real and imaginary parts; that of
    the result has size 2. `x` is cut or padded with zeros to `length`. `inverse` divides by it.

    `onesided` keeps only the first `length // 2 + 1` frequencies. With `inverse` it takes those
    and gives a real signal, of `2 * (frequencies - 1)` samples by default.
    """
    require_kind("f", x=x)
    axis = as_axis(axis, x.ndim)
    if axis == x.ndim - 1 or x.shape[-1] not in (1, 2):
        raise ArgumentError(
            f"x must have a last axis of size 1 or 2, for the parts of its numbers, after the axis "
            f"to transform. It has the shape {x.shape}, and axis is {axis}."
        )
    to_real = inverse and onesided
    if length is None:
        length = 2 * (x.shape[axis] - 1) if to_real else x.shape[axis]
    length = int(as_int(length, "length", least=1))
    order = (*range(axis), *range(axis + 1, x.ndim - 1), axis, x.ndim - 1)
    x = transpose(x, order)
    batch, half = x.shape[:-2], length // 2 + 1
    x = _with_length(reshape(x, (math.prod(batch), *x.shape[-2:])), half if to_real else length)
    if to_real:
        # The other half is the conjugate of this one, and would add the same real part again.
        twice = np.where(2 * np.arange(half) % length == 0, 1, 2).astype(x.dtype)
        x = _with_length(x * twice[:, None], length)
    y = _transform(x, 1 if inverse else -1)
    y = y[..., :1] if to_real else y[:, :half] if onesided else y
    y = reshape(y / length if inverse else y, (*batch, *y.shape[1:]))
    return transpose(y, [order.index(place) for place in range(len(order))])


def _with_length(x: Any, length: int) -> Any:
    if x.shape[1] >= length:
        return x[:, :length]
    return pad(x, ((0, 0), (0, length - x.shape[1]), (0, 0)))


def _roots(turns: NDArray[Any], length: int, sign: int) -> NDArray[Any]:
    return np.exp(sign * 2j * np.pi * (turns % length) / length)  # type: ignore[no-any-return]


def _twiddles(rows: int, columns: int, length: int, sign: int) -> NDArray[Any]:
    return _roots(np.outer(np.arange(rows), np.arange(columns)), length, sign)


def _chirp(length: int, sign: int) -> NDArray[Any]:
    return _roots(np.arange(length) ** 2, 2 * length, sign)


def _chirp_spectrum(length: int, padded: int, sign: int) -> NDArray[Any]:
    chirp = _chirp(length, -sign)
    wrapped = np.concatenate([chirp, np.zeros(padded - 2 * length + 1), chirp[:0:-1]])
    return np.fft.fft(wrapped) / padded


@functools.lru_cache(32)
def _table(dtype: DType, make: Callable[..., NDArray[Any]], *arguments: int) -> NDArray[Any]:
    """Return complex factors as real matrices (..., 2, 2). Traces share the cached array."""
    z = make(*arguments)
    return np.stack([z.real, z.imag, -z.imag, z.real], -1).reshape(*z.shape, 2, 2).astype(dtype)


def _times(x: Any, make: Callable[..., NDArray[Any]], *arguments: int) -> Any:
    factors = active().capture(_table(x.dtype, make, *arguments))
    product = x[..., :1] * factors[..., 0, :]
    return product if x.shape[-1] == 1 else product + x[..., 1:] * factors[..., 1, :]


def _transform(x: Any, sign: int) -> Any:
    """Transform (batch, length, 1 or 2) to (batch, length, 2), without scaling."""
    batch, length, parts = x.shape[0], int(x.shape[1]), int(x.shape[2])
    if length <= _RADIX:
        matrix = transpose(_table(x.dtype, _twiddles, length, length, length, sign), (0, 2, 1, 3))
        matrix = reshape(matrix[:, :parts], (length * parts, length * 2))
        return reshape(reshape(x, (batch, length * parts)) @ matrix, (batch, length, 2))
    factors = [factor for factor in range(2, _RADIX + 1) if length % factor == 0]
    if not factors:
        padded = 1 << (2 * length - 2).bit_length()
        spectrum = _transform(_with_length(_times(x, _chirp, length, sign), padded), -1)
        convolved = _transform(_times(spectrum, _chirp_spectrum, length, padded, sign), 1)
        return _times(convolved[:, :length], _chirp, length, sign)
    first = min(factors, key=lambda factor: abs(factor - math.sqrt(length)))
    second = length // first

    def columns(x: Any, count: int, size: int) -> Any:
        """Transform the columns of (batch, size, count), giving (batch, count, size)."""
        x = transpose(reshape(x, (batch, size, count, x.shape[-1])), (0, 2, 1, 3))
        y = _transform(reshape(x, (batch * count, size, x.shape[-1])), sign)
        return reshape(y, (batch, count, size, 2))

    x = _times(columns(x, second, first), _twiddles, second, first, length, sign)
    return reshape(transpose(columns(x, first, second), (0, 2, 1, 3)), (batch, length, 2))
