"""Typed values of the kernel language, with Python's operators."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from opsx.core.dtypes import BOOL, FLOAT16, FLOAT32, INT32, UINT32, DType
from opsx.core.sizes import Size
from opsx.kernels.ir import Instruction, current

_COMPARISONS = ("less", "less_equal", "equal", "not_equal")
_NARROWEST_REGISTERS = {"b": BOOL, "i": INT32, "u": UINT32, "f": FLOAT32}
_OVERFLOWING = ("add", "subtract", "multiply", "shift_left")
_RIGHT_IDENTITY = {"add": 0, "subtract": 0, "multiply": 1, "shift_left": 0, "shift_right": 0}


def computed_as(dtype: DType) -> DType:
    """Return the dtype of a loaded value. float16 is only storage."""
    return FLOAT32 if dtype == FLOAT16 else dtype


def register(dtype: DType) -> DType:
    """Return the type of register that holds `dtype`."""
    return dtype if dtype.itemsize >= 4 else _NARROWEST_REGISTERS[dtype.kind]


def is_paired(dtype: DType) -> bool:
    """Tell whether the dialect lacks this 64-bit integer, which is then two words."""
    return dtype.itemsize == 8 and dtype.kind != "f" and not current().dialect.has_int64


def _binary(op: str, *, swap: bool = False) -> Callable[["Expr", Any], "Expr"]:
    return lambda self, other: apply(op, other, self) if swap else apply(op, self, other)


class Expr:
    """A value in a kernel: one number, or a vector of `lanes` of them.

    The operands of an operator have one dtype; a Python number, a size or an index takes that of
    the other. A single value repeats to fill a vector's lanes. Integers wrap. `//` and `%` need
    a dividend of 0 or more and a divisor above 0, and a shift needs a count below the width.
    """

    __slots__ = ("dtype", "parts")
    __array_ufunc__ = None

    def __init__(self, dtype: DType, *parts: Instruction) -> None:
        self.dtype, self.parts = dtype, parts

    @property
    def lanes(self) -> int:
        low, high = self.parts[0].lanes, self.parts[-1].lanes
        return low if low > high else high

    @property
    def literal(self) -> Any:
        """The number, if it is known while the kernel is written; otherwise None."""
        first = self.parts[0]
        return first.detail if first.op == "constant" and len(self.parts) == 1 else None

    __add__, __radd__ = _binary("add"), _binary("add", swap=True)
    __sub__, __rsub__ = _binary("subtract"), _binary("subtract", swap=True)
    __mul__, __rmul__ = _binary("multiply"), _binary("multiply", swap=True)
    __truediv__, __rtruediv__ = _binary("divide"), _binary("divide", swap=True)
    __floordiv__, __rfloordiv__ = _binary("quotient"), _binary("quotient", swap=True)
    __and__, __rand__ = _binary("and"), _binary("and", swap=True)
    __or__, __ror__ = _binary("or"), _binary("or", swap=True)
    __xor__, __rxor__ = _binary("xor"), _binary("xor", swap=True)
    __lshift__, __rlshift__ = _binary("shift_left"), _binary("shift_left", swap=True)
    __rshift__, __rrshift__ = _binary("shift_right"), _binary("shift_right", swap=True)
    __lt__, __gt__ = _binary("less"), _binary("less", swap=True)
    __le__, __ge__ = _binary("less_equal"), _binary("less_equal", swap=True)
    __eq__, __ne__ = _binary("equal"), _binary("not_equal")  # type: ignore[assignment]
    __hash__ = None  # type: ignore[assignment]

    def __mod__(self, other: Any) -> "Expr":
        return self - apply("quotient", self, other) * as_expr(other, self.dtype)

    def __neg__(self) -> "Expr":
        return builtin("negate", self) if self.dtype.kind == "f" else 0 - self

    def __abs__(self) -> "Expr":
        if self.dtype.kind == "i":
            return select(self < 0, -self, self)
        return builtin("abs", self) if self.dtype.kind == "f" else self

    def __invert__(self) -> "Expr":
        if self.dtype == BOOL:
            return builtin("not", self)
        return self ^ (-1 if self.dtype.kind == "i" else 2 ** (8 * self.dtype.itemsize) - 1)

    def __bool__(self) -> NoReturn:
        raise TypeError("a kernel's value is not known in Python; use select or branch")

    def __getitem__(self, lanes: int | slice) -> "Expr":
        """Return one lane, or a slice of them. A single value stands for every lane."""
        if self.lanes == 1:
            return self
        picked = range(self.lanes)[lanes]
        return shuffle([(self, at) for at in ([picked] if isinstance(picked, int) else picked)])

    def astype(self, dtype: DType) -> "Expr":
        """Convert as `opsx.astype` does. float16 rounds, and gives float32."""
        if dtype == self.dtype:
            return self
        from opsx.kernels.conversions import convert

        return convert(self, dtype)

    def bitcast(self, dtype: DType) -> "Expr":
        """Return the same bits as another dtype of the same width."""
        assert dtype.itemsize == self.dtype.itemsize
        if dtype == self.dtype or len(self.parts) == 2:
            return Expr(dtype, *self.parts)
        return wrapped(Expr(dtype, current().pure("bitcast", register(dtype), *self.parts)))


def constant(number: Any, dtype: DType) -> Expr:
    """Return a literal. Integers wrap to fit."""
    # The same few are needed thousands of times. Only the two zeros of floats are equal yet differ.
    if type(number) not in (int, bool) and not (type(number) is float and number):
        return _literal(number, dtype)
    known: dict[Any, Expr] = current().interned
    if (found := known.get((number, dtype))) is None:
        found = known[number, dtype] = _literal(number, dtype)
    return found


def _literal(number: Any, dtype: DType) -> Expr:
    dtype = computed_as(dtype)
    if is_paired(dtype):
        return Expr(dtype, *(constant(int(number) >> at, UINT32).parts[0] for at in (0, 32)))
    if dtype.kind in "iu":
        half = 2 ** (8 * dtype.itemsize - 1) if dtype.kind == "i" else 0
        number = (int(number) + half) % 2 ** (8 * dtype.itemsize) - half
    else:
        with np.errstate(over="ignore"):
            number = dtype.type(number).item()
    made = Instruction("constant", register(dtype), detail=number)
    return Expr(dtype, current().intern((made.type, repr(number)), lambda: made))


def parameter(source: Any, key: Any, dtype: DType, name: str) -> Expr:
    """Return a number that the runtime passes at each launch."""
    dtype, words = computed_as(dtype), 2 if dtype.itemsize == 8 else 1
    whole = current().intern(key, lambda: Instruction("parameter", None, words, (), source, name))
    parts = [
        current().intern((key, at), functools.partial(Instruction, "word", UINT32, 1, (whole,), at))
        for at in range(words)
    ]
    return from_words([Expr(UINT32, part) for part in parts], dtype)


def as_expr(item: Any, dtype: DType = INT32) -> Expr:
    """Return an expression as it is, and a number, a size or an index as one of `dtype`."""
    if isinstance(item, Expr):
        return item
    if isinstance(item, Size):
        return current().remember(
            (Size, item.slot, dtype),
            lambda: parameter(item, (Size, item.slot), INT32, "size").astype(computed_as(dtype)),
        )
    if (index := getattr(item, "expr", None)) is not None:
        return index.astype(computed_as(dtype))  # type: ignore[no-any-return]
    assert dtype.kind == "f" or not isinstance(item, float), f"{item} is no {dtype}"
    return constant(item, dtype)


def _unify(*items: Any) -> list[Expr]:
    dtype = None
    for item in items:
        if isinstance(item, Expr):
            agrees = dtype is None or item.dtype == dtype
            assert agrees, f"the operands are {dtype} and {item.dtype}; convert one with astype"
            dtype = item.dtype
    if dtype is None:
        plain = FLOAT32 if any(isinstance(item, float) for item in items) else INT32
        dtype = BOOL if isinstance(items[0], bool) else plain
    return [item if isinstance(item, Expr) else as_expr(item, dtype) for item in items]


def apply(op: str, left: Any, right: Any) -> Expr:
    a, b = _unify(left, right)
    if len(a.parts) == 2:
        from opsx.kernels import pairs

        return pairs.OPERATIONS[op](a, b)
    if a.dtype == BOOL:
        if op in ("and", "or") and (a.literal is not None or b.literal is not None):
            known, other = (a, b) if a.literal is not None else (b, a)
            return other if known.literal == (op == "and") else known
        if op in ("less", "less_equal"):
            return ~a & b if op == "less" else ~a | b
        op = {"add": "or", "max": "or", "multiply": "and", "min": "and"}.get(op, op)
        op = "not_equal" if op == "xor" else op
    elif a.dtype.kind != "f" and b.literal is not None and b.literal == _RIGHT_IDENTITY.get(op):
        return a
    elif op in ("multiply", "divide") and b.literal == 1:
        return a  # So that the next test sees through a mean of one element.
    elif a.dtype.kind == "f":
        # Compilers simplify x - x, x / x, x == x and x * 0 as if there were no NaN.
        if a.parts == b.parts and op not in ("add", "multiply"):
            b = strict(b)
        elif op == "multiply":
            a, b = (strict(x) if x.literal == 0 else x for x in (a, b))
        elif op in _COMPARISONS and 0 in (a.literal, b.literal):
            # NVIDIA's GLSL turns x - y == 0 into x == y, which differs for infinities.
            a, b = (strict(x) if x.parts[0].op == "subtract" else x for x in (a, b))
    dtype = BOOL if op in _COMPARISONS else a.dtype
    result = Expr(dtype, current().pure(op, register(dtype), *a.parts, *b.parts))
    return wrapped(result) if op in _OVERFLOWING else result


def wrapped(x: Expr) -> Expr:
    """Bring an 8- or 16-bit integer back into its range; its register is wider."""
    if x.dtype.itemsize >= 4 or x.dtype == BOOL:
        return x
    whole, spare = Expr(register(x.dtype), *x.parts), 32 - 8 * x.dtype.itemsize
    result = (whole << spare) >> spare if x.dtype.kind == "i" else whole & ((2**32 - 1) >> spare)
    return Expr(x.dtype, *result.parts)


def builtin(op: str, *args: Any, dtype: DType | None = None) -> Expr:
    """Apply an operation of the dialect's table. On float64 it may be any OpenCL function."""
    exprs = _unify(*args)
    dtype = exprs[0].dtype if dtype is None else dtype
    return Expr(dtype, current().pure(op, register(dtype), *[x.parts[0] for x in exprs]))


def select(condition: Expr | bool, yes: Any, no: Any) -> Expr:
    a, b = _unify(yes, no)
    known = condition if isinstance(condition, bool) else condition.literal
    if known is not None or a.parts == b.parts:
        return a if known else b
    assert isinstance(condition, Expr)
    assert condition.dtype == BOOL
    pure, pairs = current().pure, zip(a.parts, b.parts, strict=True)
    return Expr(a.dtype, *[pure("select", x.type, *condition.parts, x, y) for x, y in pairs])


def isnan(x: Expr) -> Expr:
    return builtin("isnan", x, dtype=BOOL) if x.dtype.kind == "f" else constant(False, BOOL)


def maximum(left: Any, right: Any) -> Expr:
    """Return the greater value, or NaN if either is. A driver's own `max` drops NaN."""
    a, b = _unify(left, right)
    return _winner("larger", a, b) if a.dtype.kind == "f" else apply("max", a, b)


def minimum(left: Any, right: Any) -> Expr:
    a, b = _unify(left, right)
    return _winner("smaller", a, b) if a.dtype.kind == "f" else apply("min", a, b)


def _winner(op: str, a: Expr, b: Expr) -> Expr:
    if a.dtype == FLOAT32 and 0 < current().dialect.extreme_lanes <= max(a.lanes, b.lanes):
        return select(isnan(a), a, builtin(op, a, b))
    wins = a > b if op == "larger" else a < b
    # A compiler that could see that `a` is a number would be left with the pattern of its `max`.
    return select(wins | isnan(a if current().dialect.keeps_nan else strict(a)), a, b)


def multiply_add(a: Any, b: Any, c: Any) -> Expr:
    """Return `a * b + c`, as one instruction where the device has it."""
    x, y, z = _unify(a, b, c)
    fused = x.dtype.kind == "f" and "fma" in current().capabilities.features
    return builtin("fma", x, y, z) if fused else x * y + z


def _is_foldable(value: Instruction) -> bool:
    """Tell whether a compiler can work out a value from constants alone."""
    pending, seen = [value], set()
    while pending:
        part = pending.pop()
        zero = any(arg.op == "constant" and arg.detail == 0 for arg in part.args)
        if part in seen or part.op == "constant" or (zero and part.op == "multiply"):
            continue
        if not part.args or part.op in ("load", "read", "word", "loop"):
            return False
        seen.add(part)
        pending += part.args
    return True


def multiply_high(a: Expr, b: Any) -> Expr:
    """Return the upper 32 bits of the product of two uint32 values."""
    factors = _unify(a, b)
    if any(factor.literal in (0, 1) for factor in factors):
        return constant(0, UINT32)
    if all(_is_foldable(factor.parts[0]) for factor in factors):
        # Mesa folds the builtin to 0, but plain arithmetic rightly.
        (a_high, a_low), (b_high, b_low) = ((x >> 16, x & 0xFFFF) for x in factors)
        one = a_high * b_low + (a_low * b_low >> 16)
        two = a_low * b_high + (one & 0xFFFF)
        return a_high * b_high + (one >> 16) + (two >> 16)
    # llvmpipe crashes on a literal factor of 2^32 - 1, the low word of -1.
    factors = [strict(factor) if factor.literal == 2**32 - 1 else factor for factor in factors]
    return builtin("multiply_high", *factors)


def shuffle(picks: Sequence[tuple[Expr, int]]) -> Expr:
    """Return the vector of these lanes, each given as a value and one of its lanes."""
    first = picks[0][0]
    parts = [
        _shuffle([(source.parts[part], lane) for source, lane in picks])
        for part in range(len(first.parts))
    ]
    return Expr(first.dtype, *parts)


def _shuffle(picks: list[tuple[Instruction, int]]) -> Instruction:
    direct = [
        source.detail[lane % source.lanes]
        if source.op == "shuffle"
        else (source, lane % source.lanes)
        for source, lane in picks
    ]
    first, lanes, detail = direct[0][0], len(direct), tuple(direct)
    if first.lanes == lanes and direct == [(first, at) for at in range(lanes)]:
        return first

    def make() -> Instruction:
        return current().add(Instruction("shuffle", first.type, lanes, tuple(dict(direct)), detail))

    return current().remember(detail, make)


def join(values: Sequence[Expr]) -> Expr:
    """Return one vector of the lanes of all the values. Their number must be a power of two."""
    if len(values) == 1:
        return spread(values[0], values[0].lanes)
    return shuffle([(value, lane) for value in values for lane in range(value.lanes)])


def spread(value: Expr, lanes: int) -> Expr:
    """Return `value` with exactly `lanes` lanes in every part."""
    if value.parts[0].lanes == lanes == value.parts[-1].lanes:
        return value
    return shuffle([(value, lane) for lane in range(lanes)])


def any_lane(condition: Expr) -> Expr:
    if condition.lanes > 2 and not current().dialect.joins_conditions:
        word = constant(0, UINT32)
        for at in range(condition.lanes):
            word |= select(condition[at], constant(1 << at % 32, UINT32), 0)
        return strict(word) != 0
    while (half := condition.lanes // 2) > 0:
        condition = condition[:half] | condition[half:]
    return condition


def to_words(x: Expr) -> list[Expr]:
    """Return the bits of a register as one or two uint32 values, the low word first."""
    if len(x.parts) == 2:
        return [Expr(UINT32, part) for part in x.parts]
    if x.dtype.itemsize == 8:
        bits = x.bitcast(np.dtype("uint64"))
        return [bits.astype(UINT32), (bits >> 32).astype(UINT32)]
    return [x.bitcast(UINT32) if x.dtype.kind == "f" else x.astype(UINT32)]


def from_words(words: Sequence[Expr], dtype: DType) -> Expr:
    if is_paired(dtype):
        return Expr(dtype, *(word.parts[0] for word in words))
    if dtype.itemsize == 8:
        low, high = (word.astype(np.dtype("uint64")) for word in words)
        return (low | (high << 32)).bitcast(dtype)
    if dtype == BOOL:
        return words[0] != 0
    return Expr(dtype, *words[0].bitcast(register(dtype)).parts)


def strict(x: Expr) -> Expr:
    """Return `x`, hidden from the compiler so that it cannot merge operations across it."""
    zero = current().intern(strict, lambda: parameter(0, "zero", UINT32, "zero"))
    low, *high = to_words(x)
    return from_words([low ^ zero, *high], x.dtype)
