"""What a language must say for kernels to be printed in it. A dialect is mostly tables."""

import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from opsx.core.device import Capabilities
from opsx.core.dtypes import BOOL, DType
from opsx.kernels.driver import Parameter
from opsx.kernels.ir import Access, Region

NAME = "KERNEL_NAME"
"""Stands for the kernel's name, which is made from the finished source."""

C_OPERATIONS = {
    "add": "({0} + {1})",
    "subtract": "({0} - {1})",
    "multiply": "({0} * {1})",
    "divide": "({0} / {1})",
    "quotient": "({0} / {1})",
    "index_add": "({0} + {1})",
    "index_multiply": "({0} * {1})",
    "negate": "(-{0})",
    "and": "({0} & {1})",
    "or": "({0} | {1})",
    "xor": "({0} ^ {1})",
    "and:bool": "({0} && {1})",
    "or:bool": "({0} || {1})",
    "not": "(!{0})",
    "shift_left": "({0} << {1})",
    "shift_right": "({0} >> {1})",
    "less": "({0} < {1})",
    "less_equal": "({0} <= {1})",
    "equal": "({0} == {1})",
    "not_equal": "({0} != {1})",
    "select": "({0} ? {1} : {2})",
    "min": "min({0}, {1})",
    "max": "max({0}, {1})",
    "abs": "abs({0})",
    "floor": "floor({0})",
    "ceil": "ceil({0})",
    "trunc": "trunc({0})",
    "sqrt": "sqrt({0})",
    "fma": "fma({0}, {1}, {2})",
}
"""The spellings that C-like languages share. A dialect adds those of "cast", "bitcast", "rint"
(ties to even), "isnan", "multiply_high", "from_half" (of a word's low 16 bits) and "to_halves".
With the feature of that name, it adds "dot_uu", "dot_us" or "dot_ss" of int32 vectors of its
`native_lanes`: {2} plus the products of the unsigned or signed bytes of {0} and {1}.
With "half_vectors", it adds "from_half_vector" and "to_half_vector" of such vectors, and its
"from_half" is used for single elements."""

_name = functools.cache(str)
"""NumPy takes microseconds to name a dtype."""


@dataclass(frozen=True)
class Array:
    """A region as a kernel uses it."""

    name: str
    region: Region
    widths: Sequence[int]
    """The widths of its aligned accesses, from the narrowest."""
    written: bool
    atomic: bool
    read: bool


@dataclass(frozen=True)
class Outline:
    """All that a dialect needs to put a kernel together."""

    threads: int
    numbers: Sequence[Parameter]
    buffers: Sequence[Array]
    """In the order of the kernel's parameters."""
    local_arrays: Sequence[Array]
    operations: frozenset[str]
    """The operations that the body uses, so that only their helpers need be defined."""
    body: str


class Dialect(ABC):
    """Prints kernels in one language."""

    has_int64 = False
    """Whether 64-bit integers exist. Otherwise they become pairs of words."""
    addresses_bytes = False
    """Whether it has pointers, through which a buffer can be accessed at any type and width."""
    converts_halves = True
    """Whether to use its "from_half" and "to_halves". Otherwise integer arithmetic does that."""
    keeps_nan = False
    """Whether its compilers simplify float code only in ways that are right for NaN too."""
    joins_conditions = False
    """Whether a branch may test a tree of `||` over lanes, which NVIDIA's shader compiler has got
    wrong. Otherwise each lane sets a bit of a word."""
    unrolls = False
    """Whether its `loop` can ask the compiler to unroll."""
    has_exp = False
    """Whether its "exp" is quick, and right to a few ULP for every float32."""
    extreme_lanes = 0
    """The float32 lanes, if any, of its "larger" (`a > b ? a : b`) and "smaller"."""
    native_lanes = 1
    """The widest vector to print as one. Above 1, the dialect must also do unaligned accesses."""

    operations: ClassVar[Mapping[str, str]] = C_OPERATIONS
    """A template for each operation; "name:dtype" is for that dtype of its last argument."""
    thread: ClassVar[str]
    """The invocation's number in its group, as an int32."""
    group: ClassVar[str]
    barrier: ClassVar[str]
    buffer_barrier: ClassVar[str]
    """A barrier that orders writes to buffers as well as to shared memory."""

    def __init__(self, capabilities: Capabilities) -> None:
        self.capabilities = capabilities

    @abstractmethod
    def type(self, dtype: DType, lanes: int = 1) -> str:
        """Name a register's type, or that of a vector."""

    @abstractmethod
    def number(self, parameter: Parameter, word: int, place: int) -> str:
        """Spell a word of a number parameter as a uint32; it is word `place` of all of them."""

    @abstractmethod
    def load(self, array: Array, access: Access, at: str) -> str: ...

    def load_in_loop(self, array: Array, access: Access, start: str, step: str) -> str:
        """Load one element at `start + step`, where `step` follows a loop's counter."""
        return self.load(array, access, f"{start} + {step}")

    def prefetch(self, array: Array, access: Access, at: str) -> str:
        """Return a statement that brings an element into the cache, if there is one."""
        return ""

    @abstractmethod
    def store(self, array: Array, access: Access, at: str, value: str) -> str: ...

    @abstractmethod
    def kernel(self, outline: Outline) -> str:
        """Return the whole source, with `NAME` wherever the kernel's name belongs."""

    def atomic(self, op: str, array: Array, at: str, value: str) -> str:
        """Spell "atomic_and" or "atomic_or" on a word, which only dialects without bytes need.

        With the feature of that name, also "atomic_max" on an int32 of a buffer or a shared array.
        """
        raise NotImplementedError

    def views_to_spare(self, buffers: int) -> int:
        """How many more views of its buffers, at other widths, a kernel may declare.

        A buffer that would need one too many is accessed one element at a time.
        """
        return 0

    def operation(
        self, op: str, result: DType, lanes: int, types: Sequence[DType], args: Sequence[str]
    ) -> str:
        template = self.operations.get(f"{op}:{_name(types[-1])}") or self.operations[op]
        return template.format(*args, type=self.type(result, lanes))

    def literal(self, number: Any, dtype: DType) -> str:
        if dtype == BOOL:
            return "true" if number else "false"
        if dtype.kind == "f" and math.isfinite(number) and (number or math.copysign(1, number) > 0):
            text = str(dtype.type(number)) + ("f" if dtype.itemsize == 4 else "")
        elif dtype.kind == "u":
            text = f"{number}u" + ("l" if dtype.itemsize == 8 else "")
        elif dtype.kind == "i" and dtype.itemsize == 4 and number > -(2**31):
            text = str(number)
        else:
            unsigned = type(dtype.type(0).view(f"u{dtype.itemsize}"))
            bits = dtype.type(number).view(unsigned)
            return self.operation(
                "bitcast", dtype, 1, [bits.dtype], [self.literal(bits, bits.dtype)]
            )
        return f"({text})" if number < 0 else text

    def vector(self, dtype: DType, lanes: int, items: Sequence[str]) -> str:
        """Make a vector of one value per lane, or of one for all."""
        return f"{self.type(dtype, lanes)}({', '.join(items)})"

    def component(self, vector: str, dtype: DType, lane: int) -> str:
        return f"{vector}.{'xyzw'[lane]}"

    def declare(self, dtype: DType, lanes: int, name: str, value: str, *, changes: bool) -> str:
        return f"{self.type(dtype, lanes)} {name} = {value};"

    def loop(self, name: str, count: str, unroll: int) -> list[str]:
        """Return the lines that open a loop."""
        return [f"for (int {name} = 0; {name} < {count}; {name}++) {{"]
