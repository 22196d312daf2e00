"""Dot products of 8-bit integers, which are packed four to a word, the first lowest."""

from collections.abc import Sequence

from opsx.core.device import Capabilities
from opsx.core.dtypes import INT8, INT32, UINT8, UINT32, DType
from opsx.kernels.expr import Expr, builtin, constant, spread
from opsx.kernels.ir import WARP_PRODUCT, Instruction, current

TOP_BITS = 0x8080_8080
"""The top bit of each byte of a word."""


def other_sign(dtype: DType) -> DType:
    return UINT8 if dtype == INT8 else INT8


def _instruction(left: DType, right: DType) -> str:
    """Name the feature and the operation. A mixed one takes its unsigned operand first."""
    return ("dot_ss", "dot_us", "dot_uu")[(left, right).count(UINT8)]


def has_dot(capabilities: Capabilities, left: DType, right: DType) -> bool:
    return _instruction(left, right) in capabilities.features


def word_of(values: Sequence[Expr]) -> Expr:
    """Pack up to four bytes. Those that are missing are 0."""
    word = values[0].astype(UINT8).astype(UINT32)
    for at, value in enumerate(values[1:], 1):
        word |= value.astype(UINT8).astype(UINT32) << (8 * at)
    return word


def _byte(word: Expr, at: int, dtype: DType) -> Expr:
    return (word << (24 - 8 * at)) >> 24 if dtype == INT8 else (word >> (8 * at)) & 255


def dot_add(a: Expr, b: Expr, total: Expr, dtypes: tuple[DType, DType]) -> Expr:
    """Return `total` plus the four products of the bytes of `a` and `b`, which have `dtypes`.

    All three are int32.
    """
    (left, right), capabilities = dtypes, current().capabilities
    if max(a.lanes, b.lanes, total.lanes) >= current().dialect.native_lanes:
        if has_dot(capabilities, left, right):
            words = (a, b) if left == UINT8 else (b, a)
            return builtin(_instruction(left, right), *words, total)
        if has_dot(capabilities, other_sign(left), right):
            # The top bit is worth 128 under one sign, and -128 under the other.
            others = other_sign(left), right
            top = dot_add(a & TOP_BITS, b, spread(constant(0, INT32), total.lanes), others)
            return dot_add(a & ~TOP_BITS, b, total, others) - top
    for at in range(4):
        total += _byte(a, at, left) * _byte(b, at, right)
    return total


def has_warp_product(capabilities: Capabilities) -> bool:
    return "warp_product" in capabilities.features


def warp_product(a: Expr, b: Expr, total: Expr, dtypes: tuple[DType, DType]) -> Expr:
    """Return `total` plus the product of 16x8 and 8x8 matrices of words, which 32 threads share.

    All of them must call it. With `y, x = divmod(thread, 4)`, the lanes of `a` are at (y, x),
    (y + 8, x), (y, x + 4) and (y + 8, x + 4); those of `b` at (x, y) and (x + 4, y); and those of
    `total` at (y, 2x), (y, 2x + 1), (y + 8, 2x) and (y + 8, 2x + 1).
    """
    signs = "".join("u" if dtype == UINT8 else "s" for dtype in dtypes)
    arguments = (*a.parts, *b.parts, *total.parts)
    return Expr(INT32, current().add(Instruction(WARP_PRODUCT + signs, INT32, 4, arguments)))
