"""Conversions between dtypes, with a defined result for every value."""

import numpy as np

from opsx.core.dtypes import BOOL, FLOAT16, FLOAT32, INT32, LIMITS, UINT32, DType
from opsx.kernels import pairs
from opsx.kernels.expr import (
    Expr,
    builtin,
    constant,
    from_words,
    is_paired,
    isnan,
    register,
    select,
    strict,
    to_words,
    wrapped,
)
from opsx.kernels.ir import current


def convert(x: Expr, dtype: DType) -> Expr:
    if dtype == x.dtype:
        return x
    if dtype == FLOAT16:
        return from_half(strict(to_halves(convert(x, FLOAT32))))
    if x.literal is not None and x.dtype.kind != "f":
        return constant(x.literal, dtype)
    if dtype == BOOL:
        return x != 0
    if x.dtype == BOOL:
        return select(x, constant(1, dtype), 0)
    if dtype.kind == "f":
        return pairs.to_float(x) if is_paired(x.dtype) else builtin("cast", x, dtype=dtype)
    return _saturate(x, dtype) if x.dtype.kind == "f" else _wrap(x, dtype)


def _wrap(x: Expr, dtype: DType) -> Expr:
    if is_paired(x.dtype):
        return x.bitcast(dtype) if dtype.itemsize == 8 else convert(to_words(x)[0], dtype)
    if is_paired(dtype):
        high = convert(x, INT32) >> 31 if x.dtype.kind == "i" else constant(0, INT32)
        return from_words([convert(x, UINT32), convert(high, UINT32)], dtype)
    held, wanted = register(x.dtype), register(dtype)
    parts = x.parts
    if held != wanted:
        op = "bitcast" if held.itemsize == wanted.itemsize else "cast"
        parts = (current().pure(op, wanted, *parts),)
    return Expr(dtype, *parts) if np.can_cast(x.dtype, dtype) else wrapped(Expr(dtype, *parts))


def truncate(x: Expr, dtype: DType = INT32) -> Expr:
    """Convert a float that is known to be within the range of an integer dtype. It is quick."""
    return pairs.from_float(x, dtype) if is_paired(dtype) else builtin("cast", x, dtype=dtype)


def _saturate(x: Expr, dtype: DType) -> Expr:
    low, high = LIMITS[dtype]
    # The greatest integer may be no float, but the one after it is.
    under, over = x <= float(low), x >= float(high + 1)
    inside = truncate(select(under | over | isnan(x), 0.0, x), dtype)
    return select(under, low, select(over, high, inside))


def _converts_halves() -> bool:
    # Drivers with wide vectors convert halves one lane at a time, far slower than this arithmetic.
    return current().dialect.converts_halves and current().dialect.native_lanes == 1


def _converts_vector(x: Expr) -> bool:
    builder = current()
    return "half_vectors" in builder.capabilities.features and (
        x.lanes >= builder.dialect.native_lanes > 1
    )


def from_half(bits: Expr) -> Expr:
    """Return the float16 in the low 16 bits of a uint32, as float32."""
    quick = bits.lanes == 1 and "half_vectors" in current().capabilities.features
    if quick or _converts_halves():
        return builtin("from_half", bits, dtype=FLOAT32)
    if _converts_vector(bits):
        return builtin("from_half_vector", bits, dtype=FLOAT32)
    magnitude = bits & 0x7FFF
    normal = (magnitude << 13) + select(magnitude >= 0x7C00, constant(224 << 23, UINT32), 112 << 23)
    tiny = (magnitude.astype(INT32).astype(FLOAT32) * 2.0**-24).bitcast(UINT32)
    return (select(magnitude < 0x400, tiny, normal) | ((bits & 0x8000) << 16)).bitcast(FLOAT32)


def to_halves(low: Expr, high: Expr | None = None) -> Expr:
    """Round one or two float32 values to the nearest even float16, and pack them in a uint32."""
    if _converts_halves():
        return builtin("to_halves", low, 0.0 if high is None else high, dtype=UINT32)
    if high is not None:
        return to_halves(low) | (to_halves(high) << 16)
    if _converts_vector(low):
        return builtin("to_half_vector", low, dtype=UINT32)
    bits = low.bitcast(UINT32)
    magnitude = bits & 0x7FFF_FFFF
    normal = (magnitude + (0xFFF - (112 << 23)) + ((magnitude >> 13) & 1)) >> 13
    # Adding a half leaves a float16 denormal's digits, rounded, at the end of the float32.
    tiny = (magnitude.bitcast(FLOAT32) + 0.5).bitcast(UINT32) - (126 << 23)
    special = select(magnitude > 0x7F80_0000, constant(0x7E00, UINT32), 0x7C00)
    finite = select(magnitude < (113 << 23), tiny, normal)
    return select(magnitude >= (143 << 23), special, finite) | ((bits >> 16) & 0x8000)
