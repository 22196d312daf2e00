"""Converters: one function per ONNX operator, which computes it with opsx's operators.

Its positional parameters are the node's inputs, and attributes arrive by their ONNX names, with
the schema's defaults. So one parameter serves where an attribute became an input in a later opset.
A parameter called `opset` gets the node's opset, and `outputs` its number of outputs.

An input's annotation says what it arrives as. Without one of those below, it is a tensor.
"""

import functools
import inspect
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias, TypeVar, get_args

import numpy as np

from opsx.core.errors import Error, ModelError
from opsx.core.recipe import Recipe, Step, dtype_of, is_shape_data, shape_data
from opsx.core.sizes import varies
from opsx.core.trace import ACTIVE, read
from opsx.frontends.onnx.limits import MAX_HOST_NUMBERS
from opsx.ops import layout, selection, views

F = TypeVar("F", bound=Callable[..., Any])

SMALL = 64
"""The most elements of an integer constant that is treated as shape data."""


def as_tensor(item: Any) -> Any:
    """Return an input as something that operators take, without pinning the sizes in it."""
    if is_shape_data(item):
        dtype = dtype_of(item)
        if varies(tuple(item.flat)):
            entries = [selection.astype(entry, dtype) for entry in item.flat]
            return views.reshape(layout.stack(entries), item.shape)
        item = np.array(item, dtype)
    trace = ACTIVE.get()
    return trace.capture(item) if trace else item


def as_numbers(item: Any) -> list[Any]:
    if item.size > MAX_HOST_NUMBERS:
        raise ModelError(f"an input of shape {item.shape} is too large for a list of parameters.")
    return list((item if is_shape_data(item) else read(item)).reshape(-1).tolist())


def as_number(item: Any) -> Any:
    if item.size != 1:
        raise ModelError(f"an input must be one number, not an array of shape {item.shape}.")
    return as_numbers(item)[0]


def _as_shape_data(item: Any) -> Any:
    return shape_data(item, dtype_of(item))


def is_small_constant(item: Any) -> bool:
    return isinstance(item, np.ndarray) and item.dtype.kind != "f" and item.size <= SMALL


Numbers: TypeAlias = Annotated[Any, as_numbers]
"""A flat list, which may hold `Size`s. Where the model computes it, the host must wait for it."""
Scalar: TypeAlias = Annotated[Any, as_number]
"""The same for one number."""
Untouched: TypeAlias = Annotated[Any, lambda item: item]
"""A tensor, an array or shape data, as it came."""
Data: TypeAlias = Annotated[Any, _as_shape_data]
"""Shape data if all such inputs of the node are sizes or small integer constants; else a tensor."""


@dataclass(frozen=True)
class Subgraph:
    """A graph attribute. A converter gets it as a function of its own inputs."""

    recipe: Recipe
    captures: Sequence[str]
    """The names that it reads from outer graphs: the last inputs of the recipe."""


@dataclass(frozen=True)
class Body:
    """A subgraph with its captures bound."""

    recipe: Recipe
    run: Callable[[Sequence[Any]], list[Any]]
    captured: Sequence[Any]

    def __call__(self, *inputs: Any) -> list[Any]:
        wanted = len(self.recipe.inputs) - len(self.captured)
        if len(inputs) != wanted:
            raise ModelError(f"its subgraph takes {wanted} inputs, but gets {len(inputs)}.")
        return self.run([*inputs, *self.captured])


@dataclass(frozen=True)
class Converter:
    function: Callable[..., Any]
    random: bool = False
    only_if: Callable[[int, int, Mapping[str, Any]], Any] | None = None
    """Tells from the numbers of inputs and outputs and the attributes whether it applies."""

    @functools.cached_property
    def _parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.function).parameters

    @functools.cached_property
    def _readers(self) -> list[Callable[[Any], Any]]:
        annotations = (p.annotation for p in self._parameters.values() if p.kind < p.KEYWORD_ONLY)
        return [next(iter(get_args(each)[1:]), as_tensor) for each in annotations] or [as_tensor]

    def accepts(self, inputs: int, outputs: int, attributes: Mapping[str, Any]) -> bool:
        """Tell whether it knows all of a node. A later opset may add inputs and attributes."""
        kinds = [parameter.kind for parameter in self._parameters.values()]
        return bool(
            (inputs <= len(self._readers) or inspect.Parameter.VAR_POSITIONAL in kinds)
            and (
                attributes.keys() <= self._parameters.keys()
                or inspect.Parameter.VAR_KEYWORD in kinds
            )
            and (self.only_if is None or self.only_if(inputs, outputs, attributes))
        )

    def step(
        self,
        label: str,
        inputs: Sequence[str],
        outputs: Sequence[str],
        attributes: Mapping[str, Any],
        opset: int,
    ) -> Step:
        facts = {"opset": opset, "outputs": len(outputs)}
        options = {**attributes, **{k: v for k, v in facts.items() if k in self._parameters}}
        graphs = {key: item for key, item in attributes.items() if isinstance(item, Subgraph)}

        def run(*arguments: Any) -> Sequence[Any]:
            rest = iter(arguments[len(graphs) + len(inputs) :])
            bodies = {
                key: Body(graph.recipe, function, [next(rest) for _ in graph.captures])
                for (key, graph), function in zip(graphs.items(), arguments, strict=False)
            }
            results = self._call(arguments[len(graphs) :][: len(inputs)], options | bodies)
            if len(results) < len(outputs):
                raise ModelError(f"it has {len(results)} results for {len(outputs)} outputs.")
            return results

        captures = [name for graph in graphs.values() for name in graph.captures]
        recipes = [graph.recipe for graph in graphs.values()]
        return Step(label, run, [*inputs, *captures], outputs, recipes, self.random)

    def _call(self, inputs: Sequence[Any], options: Mapping[str, Any]) -> Sequence[Any]:
        readers = itertools.chain(self._readers, itertools.repeat(self._readers[-1]))
        pairs = list(zip(inputs, readers, strict=False))
        if not all(is_small_constant(x) for x, reader in pairs if reader is _as_shape_data):
            pairs = [(x, as_tensor if reader is _as_shape_data else reader) for x, reader in pairs]
        try:
            result = self.function(
                *(x if x is None else reader(x) for x, reader in pairs), **options
            )
        except Error:
            raise
        except (ValueError, TypeError, LookupError, ArithmeticError) as error:
            # Such as too few pads, or an axis that is not there.
            shapes = ", ".join(str(x.shape) for x in inputs if x is not None)
            problem = f"its attributes do not fit its inputs of shape {shapes}: {error}"
            raise ModelError(problem) from error
        return result if isinstance(result, tuple | list) else [result]


CONVERTERS: dict[str, Converter] = {}


def converts(*names: str, **options: Any) -> Callable[[F], F]:
    """Register a function for the ONNX operators `names`, with the options of `Converter`."""

    def register(function: F) -> F:
        CONVERTERS.update(dict.fromkeys(names, Converter(function, **options)))
        return function

    return register


def convert_each(function: Callable[..., Any], table: Mapping[str, Any]) -> None:
    """Register `function` for each operator in `table`, with its entry as the first argument."""
    for name, entry in table.items():
        converts(name)(functools.partial(function, entry))
