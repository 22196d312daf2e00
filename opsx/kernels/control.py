"""Statements of the kernel language: variables, loops, branches, masks and barriers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from opsx.core.dtypes import BOOL, INT32
from opsx.core.sizes import varies
from opsx.kernels.expr import Expr, as_expr, parameter, select
from opsx.kernels.index import Index
from opsx.kernels.ir import Instruction, current

FIRST_GROUP = "first_group"


class Variable:
    """A value that changes. It has the dtype of `initial`, and its lanes unless `lanes` is more."""

    def __init__(self, initial: Expr, lanes: int = 1, name: str = "state") -> None:
        self.dtype, lanes = initial.dtype, max(lanes, initial.lanes)
        self._parts = [
            current().add(Instruction("variable", part.type, lanes, (part,), name=name))
            for part in initial.parts
        ]

    @property
    def value(self) -> Expr:
        reads = (Instruction("read", part.type, part.lanes, (part,)) for part in self._parts)
        return Expr(self.dtype, *map(current().add, reads))

    @value.setter
    def value(self, new: Expr | Index | float) -> None:
        new = as_expr(new, self.dtype)
        assert new.dtype == self.dtype
        assert new.lanes in (1, self._parts[0].lanes)
        for variable, part in zip(self._parts, new.parts, strict=True):
            current().add(Instruction("assign", None, variable.lanes, (variable, part)))


@contextmanager
def loop(
    count: Any, name: str = "i", *, extent: int | None = None, unroll: int = 0, turns: int = 16
) -> Iterator[Index]:
    """Run the body for 0 up to `count`. If that is no size, `extent` may bound it.

    `unroll` asks the compiler to unroll that many times; 1 forbids it. Without a size or an
    extent, `turns` says about how long it runs, so that a watchdog can be kept at bay.
    """
    if not isinstance(count, Expr | Index):
        extent = count
        if not varies(count) and count == 1:
            yield Index()
            return
    builder = current()
    statement = builder.add(Instruction("loop", INT32, 1, as_expr(count).parts, unroll, name))
    builder.turns[statement] = turns if extent is None else extent
    with builder.inside(statement):
        yield Index.of(Expr(INT32, statement), extent)


@contextmanager
def copies(count: int, name: str = "i") -> Iterator[Index]:
    """Like `loop`, but printed once for each turn. It costs less to write than a Python `for`."""
    with loop(count, name) as turn:
        current().copied.update(term.source.parts[0] for term in turn.terms)
        yield turn


@contextmanager
def branch(condition: Expr) -> Iterator[None]:
    """Run the body if a condition of one lane holds."""
    assert condition.dtype == BOOL
    assert condition.lanes == 1
    builder = current()
    with builder.inside(builder.add(Instruction("branch", None, 1, condition.parts))):
        yield


@contextmanager
def otherwise() -> Iterator[None]:
    """Run the body if the `branch` just before did not."""
    statement = current().last_block
    assert statement is not None
    assert statement.op == "branch"
    with current().inside(statement):
        yield


def break_if(condition: Expr) -> None:
    with branch(condition):
        current().add(Instruction("break", None))


def barrier(*, buffers: bool = False) -> None:
    """Wait for the group's threads and their writes to shared memory, or to `buffers` too.

    All must reach it, in uniform control flow.
    """
    current().add(Instruction("barrier", None, detail=buffers))


def prefetch(value: Expr) -> None:
    """Ask a CPU to start fetching what `value` would be loaded from. It is not computed."""
    pending, seen = list(value.parts), set()
    while pending:
        if (part := pending.pop()) not in seen:
            seen.add(part)
            if part.op == "load":
                current().add(Instruction("prefetch", None, part.lanes, part.args, part.detail))
            elif part.op != "read":
                pending += part.args


def thread() -> Index:
    """Return this thread's number in its group."""
    made = current().intern("thread", lambda: Instruction("thread", INT32))
    return Index.of(Expr(INT32, made), current().threads)


def group_number() -> Expr:
    made = current().intern("group", lambda: Instruction("group", INT32))
    first = parameter(FIRST_GROUP, FIRST_GROUP, INT32, FIRST_GROUP)
    return (Index.of(Expr(INT32, made)) + first).expr


@dataclass(frozen=True)
class Mask:
    lanes: Expr
    whole: Expr | None
    """A condition of one lane that implies all of them, if a cheap one is known."""


@contextmanager
def masked(condition: Expr, whole: Expr | None = None) -> Iterator[None]:
    """Let indices be out of range where `condition` is false.

    There a load gives some other element's value, a store does nothing and `require` passes.
    """
    builder, outer = current(), current().mask
    if condition.literal is not True:
        whole = condition if condition.lanes == 1 else whole
        if outer is not None:
            both = None if whole is None or outer.whole is None else whole & outer.whole
            condition, whole = condition & outer.lanes, both
        builder.mask = Mask(condition, whole)
    try:
        yield
    finally:
        builder.mask = outer


@contextmanager
def below(index: Index, size: int) -> Iterator[Expr]:
    """Mask the lanes of a rising index that are not below `size`, and yield the condition."""
    inside = index.within(size)
    with masked(inside, index[-1].within(size)):
        yield inside


def guarded(condition: Expr, value: Callable[[], Expr], elsewhere: Any) -> Expr:
    """Return `value()` where the condition holds, with no branch, and `elsewhere` in the rest."""
    with masked(condition):
        inside = value()
    return select(condition, inside, elsewhere)
