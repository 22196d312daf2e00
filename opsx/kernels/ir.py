"""A kernel as data: typed instructions in nested blocks, and the builder that collects them."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

from opsx.core.device import Capabilities
from opsx.core.dtypes import DType

if TYPE_CHECKING:
    from opsx.kernels.dialect import Dialect

T = TypeVar("T")

WARP_PRODUCT = "warp_product_"
"""Starts the names of the only operations that take whole vectors, of any lanes."""


@dataclass(eq=False, slots=True)
class Instruction:
    """An operation on `lanes` values at once. An argument has as many lanes, or one.

    Its `type` is that of a register: bool, or a 32- or 64-bit number. A statement has none.
    """

    op: str
    type: Any
    lanes: int = 1
    args: tuple["Instruction", ...] = ()
    detail: Any = None
    name: str = "v"
    blocks: tuple[list["Instruction"], ...] = ()


@dataclass(eq=False)
class Region:
    """An array: a buffer, or `length` registers that are shared by a group or private."""

    name: str
    space: Literal["buffer", "shared", "private"]
    element: DType
    length: int = 0
    source: Any = None
    """What the runtime binds to a buffer."""
    uncached: bool = False
    """Whether it is too large for a CPU's caches, and is passed over in order."""


class Access(NamedTuple):
    """The detail of a load or store of `width` neighbouring values of type `element`.

    If it is `aligned`, its index counts whole accesses; otherwise it counts elements. `element`
    differs from the region's only in dialects that address bytes.
    """

    region: Region
    element: DType
    width: int = 1
    aligned: bool = True


class Builder:
    """Collects one kernel. An instruction that is already in scope is reused."""

    def __init__(self, capabilities: Capabilities, dialect: "Dialect", threads: int) -> None:
        self.capabilities, self.dialect, self.threads = capabilities, dialect, threads
        self.body: list[Instruction] = []
        self.mask: Any = None
        """The lanes whose indices are valid, inside `masked`."""
        self.gathers = 0
        """How many vector accesses had to go lane by lane."""
        self.divisions = 0
        """How many indices had to be divided."""
        self.interned: dict[Hashable, Any] = {}
        """What is valid in every scope: constants, parameters and the terms of indices."""
        self.last_block: Instruction | None = None
        self.copied: set[Instruction] = set()
        """The loops that are printed once for each turn."""
        self.turns: dict[Instruction, int] = {}
        """About how often each loop's body runs."""
        self._block = self.body
        self._in_scope: dict[Hashable, Any] = {}
        """From the outermost block's to the innermost's, which are forgotten when it ends."""

    def remember(self, key: Hashable, make: Callable[[], T]) -> T:
        """Return what `make` gave for `key` in this scope or an outer one, or else call it."""
        if (found := self._in_scope.get(key)) is None:
            found = self._in_scope[key] = make()
        return found

    def intern(self, key: Hashable, make: Callable[[], T]) -> T:
        if (found := self.interned.get(key)) is None:
            found = self.interned[key] = make()
        return found

    def add(self, instruction: Instruction) -> Instruction:
        self._block.append(instruction)
        return instruction

    def pure(self, op: str, type: DType, *args: Instruction, detail: Any = None) -> Instruction:
        """Return the result of an operation that depends on its arguments alone."""
        if op == "bitcast" and args[0].op == "bitcast" and args[0].args[0].type == type:
            return args[0].args[0]
        key = op, type, args, detail
        if (found := self._in_scope.get(key)) is None:
            lanes = 1
            for arg in args:
                if arg.lanes != 1:
                    assert lanes in (1, arg.lanes), "the operands' lanes differ"
                    lanes = arg.lanes
            found = self._in_scope[key] = Instruction(op, type, lanes, args, detail)
            self._block.append(found)
        return found

    def work(self, block: list[Instruction]) -> int:
        """Estimate the operations of one thread in a block, if it took every branch."""
        nested = (
            self.work(inner) * self.turns.get(statement, 1)
            for statement in block
            for inner in statement.blocks
        )
        return sum(nested, sum(instruction.lanes for instruction in block))

    @contextmanager
    def inside(self, statement: Instruction) -> Iterator[None]:
        """Add a block to `statement` and collect into it."""
        outer, known, self._block = self._block, len(self._in_scope), []
        statement.blocks += (self._block,)
        try:
            yield
        finally:
            self._block = outer
            for _ in range(len(self._in_scope) - known):
                self._in_scope.popitem()
        self.last_block = statement


_CURRENT: ContextVar[Builder] = ContextVar("opsx_builder")
current = _CURRENT.get


@contextmanager
def building(builder: Builder) -> Iterator[Builder]:
    token = _CURRENT.set(builder)
    try:
        yield builder
    finally:
        _CURRENT.reset(token)
