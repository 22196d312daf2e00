"""Traced values, the nodes that compute them, and the graphs that those form."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from opsx.core import sizes
from opsx.core.dtypes import INT64, DType, as_array, as_dtype, default_dtype, fit_number
from opsx.core.errors import TraceError
from opsx.core.operators import ArrayBase
from opsx.core.spec import Shape, Signature

if TYPE_CHECKING:
    from opsx.core.op import Op

_NUMBER_OPERATORS = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "mod": operator.mod,
    "pow": operator.pow,
    "negative": operator.neg,
    "positive": operator.pos,
    "abs": operator.abs,
}


class Value(ArrayBase):
    """A tensor or a number in a trace: an input, a constant, a node's output or a formula.

    A number (`on_host`) is computed in Python and reaches a kernel as an argument.
    """

    __slots__ = ("data", "dtype", "formula", "known", "node", "on_host", "shape", "weak")

    def __init__(self, shape: Shape, dtype: DType, *, on_host: bool = False, weak: bool = False):
        self.shape, self.dtype, self.on_host = shape, dtype, on_host
        self.weak = weak
        """Whether it is a Python number, which takes the dtype of the operand beside it."""
        self.known = False
        """Whether it follows from constants and sizes alone."""
        self.data: Any = None
        """A constant's array, number or `Size`."""
        self.node: Node | None = None
        self.formula: tuple[Callable[..., Any], tuple[Value, ...]] | None = None

    @property
    def is_literal(self) -> bool:
        """Whether it is a number that is written into kernel source."""
        return isinstance(self.data, int | float)

    def _apply(self, name: str, *operands: Any) -> Any:
        # Arithmetic among Python numbers stays Python's, as it would outside a trace.
        numbers = [constant(x) if type(x) in (int, float) else x for x in operands]
        if name in _NUMBER_OPERATORS and all(isinstance(x, Value) and x.weak for x in numbers):
            function: Any = _NUMBER_OPERATORS[name]
            dtype = default_dtype(function(*(x.dtype.type(1).item() for x in numbers)))
            return formula(function, dtype, *numbers, weak=True)
        return super()._apply(name, *operands)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        advice = "Use opsx.where, or do this outside the function."
        if self.on_host:
            advice = "To trace once for each value of a number, name it in jit's static=."
        raise TraceError(
            f"the contents of a traced {self.spec} do not exist until it runs, so Python cannot "
            f"branch on them or convert them. {advice}"
        )

    __bool__ = __index__ = __float__ = __array__ = numpy = item = _refuse

    def __repr__(self) -> str:
        return f"<traced {self.spec}>"


def is_constant(value: Value | None) -> bool:
    """Tell whether `value` is absent, or the same in every call."""
    return value is None or (value.known and not sizes.varies((*value.shape, value.data)))


def constant(data: Any) -> Value:
    """Return a value that holds `data`, an array or a number, without copying it."""
    if isinstance(data, np.generic):
        value, data = Value((), as_dtype(data.dtype), on_host=True), data.item()
    elif isinstance(data, int | float | sizes.Size):
        dtype = INT64 if isinstance(data, sizes.Size) else default_dtype(data)
        value = Value((), dtype, on_host=True, weak=True)
    else:
        data = as_array(data)
        value = Value(data.shape, data.dtype)
    value.data, value.known = data, True
    return value


def formula(
    function: Callable[..., Any], dtype: DType, *numbers: Value, weak: bool = False
) -> Value:
    """Return the number that Python's `function` gives for `numbers` at each call.

    The function may raise, which is how run-time values are checked before anything is written.
    With no arguments it is called anew each time, so it can draw a seed.
    """
    value = Value((), dtype, on_host=True, weak=weak)
    value.known = bool(numbers) and all(number.known for number in numbers)
    if value.known and all(number.is_literal for number in numbers):
        value.data = function(*(number.data for number in numbers))
    else:
        value.formula = (function, numbers)
    return value


@dataclass(frozen=True)
class Fixed:
    """The formula of a number that never changes, but is kept out of kernel source."""

    number: Any

    def __call__(self) -> Any:
        return self.number


def fitted(number: Value, dtype: DType) -> Value:
    """Return a number as `dtype`; it is an error if it does not fit."""
    return formula(partial(fit_number, dtype=dtype), dtype, number)


@dataclass(eq=False)
class Node:
    """One use of an operator in a graph."""

    op: "Op[..., Any]"
    inputs: tuple[Value, ...]
    attributes: Mapping[str, Any]
    outputs: tuple[Value, ...]
    decomposition: tuple[Value, ...] | None = None
    """The same outputs, computed from `inputs` by other operators. None for a primitive."""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    """A composite's inputs and attributes by name."""

    def __post_init__(self) -> None:
        sources = self.inputs if self.decomposition is None else self.decomposition
        known = all(value.known for value in sources)
        for output in self.outputs:
            output.node, output.known = self, known

    def signature(self, *, pinned: bool = False) -> Signature:
        """Return the signature; `pinned` makes every size in it a plain integer."""
        convert = sizes.pin if pinned else lambda item: item
        inputs, outputs = (
            tuple(Value(convert(value.shape), value.dtype).spec for value in values)
            for values in (self.inputs, self.outputs)
        )
        attributes = {name: convert(item) for name, item in self.attributes.items()}
        return Signature(self.op, inputs, outputs, attributes)


@dataclass(frozen=True)
class Graph:
    """The computation that leads from `inputs` to `outputs`."""

    inputs: Sequence[Value]
    outputs: Sequence[Value]

    def nodes(self) -> list[Node]:
        """Return the nodes that the outputs need, each after those that it reads."""
        return nodes_between(self.inputs, self.outputs)

    def check_closed(self) -> None:
        """Raise if the graph reads an input of another trace."""
        read = [*self.outputs, *(x for node in self.nodes() for x in node.inputs)]
        for value in {*read, *numbers_in_order(read)}.difference(self.inputs):
            if value.node is None and value.data is None and value.formula is None:
                raise TraceError("a traced value was used after its function had returned.")


def nodes_between(inputs: Iterable[Value], outputs: Sequence[Value]) -> list[Node]:
    given = set(inputs)
    ordered: dict[Node, None] = {}
    # An explicit stack, because a model can be deeper than Python's recursion limit.
    pending = [(value, False) for value in reversed(outputs)]
    while pending:
        value, ready = pending.pop()
        if value.node is None or value in given or value.node in ordered:
            continue
        if ready:
            ordered[value.node] = None
        else:
            pending.append((value, True))
            pending.extend((source, False) for source in reversed(value.node.inputs))
    return list(ordered)


def numbers_in_order(values: Iterable[Value]) -> list[Value]:
    """Return the host numbers among `values` and their sources, sources first."""
    ordered: dict[Value, None] = {}

    def visit(number: Value) -> None:
        if number not in ordered:
            for source in number.formula[1] if number.formula else ():
                visit(source)
            ordered[number] = None

    for value in values:
        if value.on_host:
            visit(value)
    return list(ordered)
