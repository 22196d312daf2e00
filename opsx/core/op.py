"""Operators: one function each, which checks the arguments and says what the result is.

The function runs on traced values, once for all backends. It either returns `primitive(...)`,
which backends implement, or composes other operators and so needs no kernel. Its annotations
tell which parameters are run-time inputs; every other parameter is an attribute.
"""

import functools
import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from typing import Annotated, Any, ClassVar, Generic, ParamSpec, TypeAlias, TypeVar, overload

from opsx.core.dtypes import (
    FLOAT16,
    FLOAT32,
    DType,
    as_array,
    default_dtype,
    fit,
    is_foreign,
    promote,
)
from opsx.core.errors import DTypeError, Error, blame
from opsx.core.graph import Node, Value, constant, fitted, formula
from opsx.core.operators import OPERATORS
from opsx.core.spec import Shape
from opsx.core.trace import ACTIVE, Trace, active, read

P = ParamSpec("P")
R = TypeVar("R", covariant=True)


class Role(Enum):
    ATTRIBUTE = 0
    ARRAY = 1
    OPERAND = 2
    OPERANDS = 3
    NUMBER = 4


Array: TypeAlias = Annotated[Any, Role.ARRAY]
"""A tensor, NumPy array, list or number that keeps its own dtype."""
Operand: TypeAlias = Annotated[Any, Role.OPERAND]
"""The same, converted to the dtype that all of the call's operands promote to."""
Operands: TypeAlias = Annotated[Sequence[Any], Role.OPERANDS]
"""A sequence of operands."""
Number: TypeAlias = Annotated[Any, Role.NUMBER]
"""One number that the host reads at each call; see `formula`."""

OPTIONS = ("out", "window", "device")


class Op(Generic[P, R]):
    """An operator. Besides its own parameters, a call takes `out=`, `window=` and `device=`."""

    start: ClassVar[Callable[["Op[..., Any]"], Any]]
    """Sets and returns `dispatcher`. The runtime provides it, since this layer cannot import it."""

    runs_whole = True
    """Whether a call runs on one device, instead of being placed node by node."""

    rearrange: Callable[..., tuple[tuple[Any, ...], dict[str, Any]]] | None = None
    """Turns a plan's `(args, kwargs)` into the operator's own, if they differ."""

    def __init__(self, function: Callable[P, R], *, widens: bool = False) -> None:
        functools.update_wrapper(self, function)
        self.function, self.widens = function, widens
        self.name: str = getattr(function, "__name__", type(function).__name__).lstrip("_")
        self.dispatcher: Any = None
        """Runs this operator's calls outside a trace."""
        self.planner: Any = None
        """Keeps what the runtime has compiled for it."""

    @overload
    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R: ...
    @overload
    def __call__(self, /, *args: Any, out: Any, **kwargs: Any) -> R: ...
    @overload
    def __call__(self, /, *args: Any, device: Any, **kwargs: Any) -> R: ...
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        trace = ACTIVE.get()
        if trace is not None:
            return self._trace(trace, args, kwargs)
        return (self.dispatcher or self.start())(args, kwargs)

    def __get__(self, instance: Any, _: Any = None) -> Any:
        return self  # Makes `help` take it for a function, and show its signature.

    def __repr__(self) -> str:
        return f"<opsx operator {self.name}>"

    def __reduce__(self) -> Any:
        return self.function.__qualname__

    @functools.cached_property
    def parameters(self) -> inspect.Signature:
        return inspect.signature(self.function, eval_str=True)

    @functools.cached_property
    def roles(self) -> dict[str, Role]:
        """The role of each parameter, in order."""
        parameters = self.parameters.parameters
        return {name: _role(parameter.annotation) for name, parameter in parameters.items()}

    @property
    def __signature__(self) -> inspect.Signature:
        options = (
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None)
            for name in OPTIONS
        )
        # The roles' annotations would make it unreadable in `help`.
        own = (x.replace(annotation=x.empty) for x in self.parameters.parameters.values())
        return inspect.Signature([*own, *options])

    def specialise(
        self, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> tuple["Op[..., Any]", tuple[Any, ...], dict[str, Any]]:
        """Return the operator that serves these arguments, and its own arguments."""
        return self, tuple(args), dict(kwargs)

    def bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """Return every argument by name, with lists converted to arrays or attribute tuples."""
        try:
            bound = self.parameters.bind(*args, **kwargs)
        except TypeError as error:
            raise DTypeError(f"{error}.") from None
        bound.apply_defaults()
        arguments = dict(bound.arguments)
        for name, role in self.roles.items():
            item = arguments[name]
            if role is Role.ATTRIBUTE:
                arguments[name] = freeze(item)
            elif item is None:
                if self.parameters.parameters[name].default is inspect.Parameter.empty:
                    raise DTypeError(f"{name} must be an array or a number, not None.")
            elif role is Role.OPERANDS and not isinstance(item, list | tuple):
                raise DTypeError(f"{name} must be a list of arrays, not {type(item).__name__}.")
        if any(isinstance(item, list | tuple) for item in self._operands(arguments)):
            dtype = common_dtype(self._operands(arguments))
            self._convert(arguments, lambda x: fit(x, dtype) if isinstance(x, list | tuple) else x)
        return arguments

    def _operands(self, arguments: Mapping[str, Any]) -> list[Any]:
        return self.inputs(arguments, (Role.OPERAND, Role.OPERANDS))

    def inputs(self, arguments: Mapping[str, Any], roles: Sequence[Role] = ()) -> list[Any]:
        """Return the run-time inputs among `arguments` that are not None, in order."""
        found: list[Any] = []
        for name, role in self.roles.items():
            wanted = role in roles if roles else role is not Role.ATTRIBUTE
            if wanted and arguments[name] is not None:
                found += arguments[name] if role is Role.OPERANDS else [arguments[name]]
        return found

    def _convert(
        self,
        arguments: dict[str, Any],
        convert: Callable[[Any], Any],
        roles: Sequence[Role] = (Role.OPERAND, Role.OPERANDS),
    ) -> None:
        for name, role in self.roles.items():
            if role in roles and (item := arguments[name]) is not None:
                many = role is Role.OPERANDS
                arguments[name] = tuple(map(convert, item)) if many else convert(item)

    def _trace(self, trace: Trace, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        trace.running.append(self)
        try:
            if any(kwargs.get(name) is not None for name in OPTIONS):
                raise DTypeError("out=, window= and device= belong on the outermost call.")
            given = {name: item for name, item in kwargs.items() if name not in OPTIONS}
            return self._add_node(trace, self.bind(args, given))
        except Error as error:
            if len(trace.running) == 1:
                blame(error, self.name)
            raise
        finally:
            trace.running.pop()

    def _add_node(self, trace: Trace, arguments: dict[str, Any]) -> Any:
        self._convert(arguments, trace.capture, (Role.ARRAY, Role.OPERAND, Role.OPERANDS))
        self._convert(arguments, lambda item: _as_number(trace.capture(item)), (Role.NUMBER,))
        widened = False
        if operands := self._operands(arguments):
            dtype = common_dtype(operands)
            self._convert(arguments, lambda operand: convert(operand, dtype))
            widened = self.widens and dtype == FLOAT16
        inputs, given = tuple(self.inputs(arguments)), dict(arguments)
        if widened:
            self._convert(arguments, lambda operand: convert(operand, FLOAT32))

        result = self.function(**arguments)  # type: ignore[call-arg]
        results: tuple[Any, ...] = result if isinstance(result, tuple) else (result,)
        results = tuple(map(trace.capture, results))
        if widened:
            results = tuple(convert(r, FLOAT16) if r.dtype == FLOAT32 else r for r in results)
        elif (node := results[0].node) and node.op is self and results[0] not in set(inputs):
            return result

        attributes = {n: arguments[n] for n, role in self.roles.items() if role is Role.ATTRIBUTE}
        outputs = tuple(Value(value.shape, value.dtype) for value in results)
        Node(self, inputs, attributes, outputs, results, given)
        return outputs if isinstance(result, tuple) else outputs[0]


@overload
def op(function: Callable[P, R], /) -> Op[P, R]: ...
@overload
def op(*, widens: bool) -> Callable[[Callable[P, R]], Op[P, R]]: ...
def op(function: Any = None, /, *, widens: bool = False) -> Any:
    """Make an operator of a function.

    With `widens`, a composite sees float16 operands as float32, and its float32 results are
    rounded back once at the end.
    """
    return Op(function, widens=widens) if function else functools.partial(Op, widens=widens)


def primitive(inputs: Sequence[Value], shape: Shape, dtype: DType, /, **attributes: Any) -> Any:
    """Return the result of the running operator, which each backend computes from `inputs`.

    Implementations receive exactly these inputs and attributes.
    """
    output = Value(tuple(shape), dtype)
    settled = tuple(convert(x, x.dtype) for x in map(active().capture, inputs))
    Node(active().running[-1], settled, attributes, (output,))
    return output


def common_dtype(operands: Sequence[Any]) -> DType:
    """Return the dtype that values, arrays, Python numbers and lists promote to."""
    arrays: list[DType] = []
    numbers: list[DType] = []
    for item in operands:
        if is_foreign(item):
            arrays.append(as_array(item).dtype)
        elif hasattr(item, "dtype"):
            (numbers if getattr(item, "weak", False) else arrays).append(item.dtype)
        else:
            numbers.append(default_dtype(item))
    return promote(arrays, numbers)


def convert(value: Value, dtype: DType) -> Any:
    """Return `value` as `dtype`: a Python number must fit it, and a tensor is cast."""
    if value.weak:
        return fitted(value, dtype)
    if value.dtype == dtype:
        return value
    if value.on_host and value.dtype.kind == dtype.kind == "f":
        # Until it reaches a kernel, a number has more digits than its dtype.
        return fitted(formula(lambda x: float(value.dtype.type(x)), value.dtype, value), dtype)
    return OPERATORS["astype"](value, dtype)


def freeze(attribute: Any) -> Any:
    """Return `attribute` with its lists and arrays as tuples, so that it can be hashed."""
    if type(attribute).__module__ == "numpy" and not isinstance(attribute, type):
        attribute = attribute.tolist() if hasattr(attribute, "tolist") else attribute
    if isinstance(attribute, list | tuple | range):
        return tuple(map(freeze, attribute))
    return attribute


def _as_number(value: Value) -> Value:
    if value.on_host:
        return value
    if value.size != 1:
        raise DTypeError(f"expected one number, not an array of shape {value.shape}.")
    return constant(read(value).reshape(())[()])


def _role(annotation: Any) -> Role:
    for part in typing.get_args(annotation):
        role = part if isinstance(part, Role) else _role(part)
        if role is not Role.ATTRIBUTE:
            return role
    return Role.ATTRIBUTE
