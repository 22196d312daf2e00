"""64-bit integers as pairs of words, for dialects that have none."""

import operator
from collections.abc import Callable

from opsx.core.dtypes import FLOAT32, INT32, UINT32, UINT64, DType
from opsx.kernels.expr import (
    Expr,
    builtin,
    constant,
    from_words,
    minimum,
    multiply_high,
    select,
    strict,
    to_words,
)


def _add(a: Expr, b: Expr) -> Expr:
    (a_low, a_high), (b_low, b_high) = to_words(a), to_words(b)
    low = a_low + b_low
    return from_words([low, a_high + b_high + (low < a_low).astype(UINT32)], a.dtype)


def _subtract(a: Expr, b: Expr) -> Expr:
    (a_low, a_high), (b_low, b_high) = to_words(a), to_words(b)
    return from_words([a_low - b_low, a_high - b_high - (a_low < b_low).astype(UINT32)], a.dtype)


def _multiply(a: Expr, b: Expr) -> Expr:
    (a_low, a_high), (b_low, b_high) = to_words(a), to_words(b)
    # Where LLVM 15, under llvmpipe, finds that a factor is 1, it aborts or gives a wrong high word.
    factors = (strict(word) if word.literal is None else word for word in (a_low, b_low))
    high = multiply_high(*factors) + a_low * b_high + a_high * b_low
    return from_words([a_low * b_low, high], a.dtype)


def _quotient(a: Expr, b: Expr) -> Expr:
    """Divide without a loop, which llvmpipe counts: each float estimate settles 19 bits."""
    rest, divisor, total = a.bitcast(UINT64), b.bitcast(UINT64), constant(0, UINT64)
    just_under = (1 - 2**-20) / to_float(divisor)
    for _ in range(4):
        estimate = from_float(to_float(rest) * just_under, UINT64)
        total, rest = total + estimate, rest - estimate * divisor
    return (total + (rest >= divisor).astype(UINT64)).bitcast(a.dtype)


def _each_word(function: Callable[[Expr, Expr], Expr]) -> Callable[[Expr, Expr], Expr]:
    return lambda a, b: from_words([*map(function, to_words(a), to_words(b))], a.dtype)


def _top(x: Expr) -> Expr:
    return to_words(x)[1].bitcast(INT32 if x.dtype.kind == "i" else UINT32)


def _less(a: Expr, b: Expr) -> Expr:
    return (_top(a) < _top(b)) | ((_top(a) == _top(b)) & (to_words(a)[0] < to_words(b)[0]))


def _equal(a: Expr, b: Expr) -> Expr:
    return (to_words(a)[0] == to_words(b)[0]) & (_top(a) == _top(b))


def _split_count(count: Expr) -> tuple[Expr | bool, Expr, Expr]:
    """Return whether a shift crosses a word, its count within one, and 31 less that."""
    word = to_words(count)[0]
    if word.literal is not None:
        within = word.literal & 31
        return word.literal >= 32, constant(within, UINT32), constant(31 - within, UINT32)
    return word >= 32, word & 31, 31 - (word & 31)


def _shift_left(a: Expr, count: Expr) -> Expr:
    (low, high), (far, near, back) = to_words(a), _split_count(count)
    words = (
        select(far, 0, low << near),
        select(far, low << near, (high << near) | (low >> 1 >> back)),
    )
    return from_words(words, a.dtype)


def _shift_right(a: Expr, count: Expr) -> Expr:
    (low, high), (far, near, back) = to_words(a), _split_count(count)
    moved = (_top(a) >> near.bitcast(_top(a).dtype)).bitcast(UINT32)
    fill = (_top(a) >> 31).bitcast(UINT32) if a.dtype.kind == "i" else 0
    words = select(far, moved, (low >> near) | (high << 1 << back)), select(far, fill, moved)
    return from_words(words, a.dtype)


OPERATIONS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "add": _add,
    "subtract": _subtract,
    "multiply": _multiply,
    "quotient": _quotient,
    "and": _each_word(operator.and_),
    "or": _each_word(operator.or_),
    "xor": _each_word(operator.xor),
    "shift_left": _shift_left,
    "shift_right": _shift_right,
    "less": _less,
    "less_equal": lambda a, b: ~_less(b, a),
    "equal": _equal,
    "not_equal": lambda a, b: ~_equal(a, b),
    "min": lambda a, b: select(a < b, a, b),
    "max": lambda a, b: select(a < b, b, a),
}


def to_float(x: Expr) -> Expr:
    """Round once: keep the top 32 bits, and a last bit that says whether any was dropped."""
    if x.dtype.kind == "i":
        magnitude = to_float(abs(x).bitcast(UINT64))
        return select(x < 0, -magnitude, magnitude)
    high = to_words(x)[1]
    length = (high.astype(FLOAT32).bitcast(UINT32) >> 23) - 126
    count = select(high == 0, 0, minimum(length, 32))
    top = x >> count.astype(UINT64)
    dropped = ((top << count.astype(UINT64)) != x).astype(UINT32)
    return (to_words(top)[0] | dropped).astype(FLOAT32) * ((count + 127) << 23).bitcast(FLOAT32)


def from_float(x: Expr, dtype: DType) -> Expr:
    """Truncate a float32 that is within the range of `dtype`."""
    high = builtin("floor", abs(x) * 2.0**-32)
    words = [builtin("cast", part, dtype=UINT32) for part in (abs(x) - high * 2.0**32, high)]
    magnitude = from_words(words, dtype)
    return select(x < 0, -magnitude, magnitude) if dtype.kind == "i" else magnitude
