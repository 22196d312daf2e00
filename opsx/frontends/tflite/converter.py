"""Converters: one function per TFLite operator, which computes it with opsx's operators.

Its positional parameters are the operator's inputs; see `opsx.frontends.arguments`. Its keyword
parameters are options, by the schema's names, and `node`, which describes the tensors. A subgraph
arrives as a function; see `Operator.callees`. Results are converted to the dtypes that the file
declares.
"""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from opsx.core.errors import ModelError, UnsupportedError
from opsx.core.recipe import dtype_of
from opsx.frontends.arguments import call, readers_of
from opsx.frontends.shapes import cast_data
from opsx.frontends.tflite.integers import from_real, to_real
from opsx.frontends.tflite.tensors import Tensor

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Node:
    """The tensors of one operator. An input that is left out is None."""

    inputs: Sequence[Any]
    outputs: Sequence[Tensor]
    intermediates: Sequence[Tensor]

    @property
    def input(self) -> Tensor:
        return self.inputs[0]  # type: ignore[no-any-return]

    @property
    def output(self) -> Tensor:
        return self.outputs[0]


@dataclass(frozen=True)
class Converter:
    function: Callable[..., Any]
    sees: Literal["reals", "stored"] = "reals"
    """Whether quantized tensors are converted to floats and back around it."""
    updates: Sequence[int] = ()
    """The inputs that are variables, whose new values follow its outputs."""
    random: bool = False
    lacks: Callable[[Node, Mapping[str, Any]], str | None] | None = None
    """Describes a form of the operator that it cannot compute, given the options."""

    @functools.cached_property
    def _signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    @functools.cached_property
    def _readers(self) -> list[Callable[[Any], Any]]:
        return readers_of(self._signature.parameters)

    def bind(self, name: str, node: Node, options: Mapping[str, Any]) -> Callable[..., list[Any]]:
        """Check an operator, and return it as a function of its inputs and its subgraphs."""
        parameters = self._signature.parameters
        wanted = {
            key: item
            for key, item in {**options, "node": node}.items()
            if key in parameters and parameters[key].kind is inspect.Parameter.KEYWORD_ONLY
        }
        try:
            given = self._signature.bind(*node.inputs, **wanted).arguments
        except TypeError as error:
            raise ModelError(f"its inputs and options do not fit the operator: {error}.") from None
        for key, item in given.items():
            if item is None and parameters[key].default is inspect.Parameter.empty:
                raise ModelError(f"its input {key} is left out.")
        if form := self.lacks and self.lacks(node, options):
            raise UnsupportedError(f"{name} {form}")
        return functools.partial(self._run, node, wanted)

    def _run(
        self, node: Node, options: Mapping[str, Any], *inputs: Any, **subgraphs: Any
    ) -> list[Any]:
        for x, tensor in zip(inputs, node.inputs, strict=True):
            if tensor and dtype_of(x) != tensor.dtype:
                raise ModelError(f"{tensor.name!r} must be {tensor.dtype}, but is {dtype_of(x)}.")
        if self.sees == "reals":
            inputs = tuple(map(to_real, inputs, node.inputs))
        results = call(self.function, self._readers, inputs, {**options, **subgraphs})
        tensors = [*node.outputs, *(node.inputs[place] for place in self.updates)]
        if len(results) != len(tensors):
            raise ModelError(f"it has {len(results)} results for {len(tensors)} outputs.")
        if self.sees == "reals":
            results = list(map(from_real, results, tensors))
        return list(map(_as_declared, results, tensors))


def _as_declared(x: Any, tensor: Tensor) -> Any:
    return x if dtype_of(x) == tensor.dtype else cast_data(x, tensor.dtype)


CONVERTERS: dict[str, Converter] = {}
INTEGER_CONVERTERS: dict[str, Converter] = {}
"""Those that take over where the first input is quantized."""


def converts(*names: str, integers: bool = False, **options: Any) -> Callable[[F], F]:
    """Register a function for the operators `names`, with the options of `Converter`."""
    if integers:
        options["sees"] = "stored"

    def register(function: F) -> F:
        converter = Converter(function, **options)
        (INTEGER_CONVERTERS if integers else CONVERTERS).update(dict.fromkeys(names, converter))
        return function

    return register


def moves(*names: str, **options: Any) -> Callable[[F], F]:
    """Register a function that gets quantized tensors as they are stored."""
    return converts(*names, sees="stored", **options)


def convert_each(function: Callable[..., Any], table: Mapping[str, Any], **options: Any) -> None:
    """Register `function` for each operator in `table`, with its entry as the first argument."""
    for name, entry in table.items():
        converts(name, **options)(functools.partial(function, entry))


def find_converter(name: str, node: Node) -> Converter:
    quantized = bool(node.inputs) and node.inputs[0] and node.input.is_quantized
    converter = (INTEGER_CONVERTERS.get(name) if quantized else None) or CONVERTERS.get(name)
    if not converter:
        raise UnsupportedError(name)
    return converter
