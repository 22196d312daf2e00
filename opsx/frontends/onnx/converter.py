"""Converters: one function per ONNX operator, which computes it with opsx's operators.

Its positional parameters are the node's inputs, and attributes arrive by their ONNX names, with
the schema's defaults. So one parameter serves where an attribute became an input in a later opset.
A parameter called `opset` gets the node's opset, and `outputs` its number of outputs.

An input's annotation says what it arrives as. See `opsx.frontends.arguments`.
"""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from opsx.core.errors import ModelError
from opsx.core.recipe import Recipe, Step
from opsx.frontends.arguments import call, readers_of

F = TypeVar("F", bound=Callable[..., Any])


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
        return readers_of(self._parameters)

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
            own = arguments[len(graphs) :][: len(inputs)]
            results = call(self.function, self._readers, own, options | bodies)
            if len(results) < len(outputs):
                raise ModelError(f"it has {len(results)} results for {len(outputs)} outputs.")
            return results

        captures = [name for graph in graphs.values() for name in graph.captures]
        recipes = [graph.recipe for graph in graphs.values()]
        return Step(label, run, [*inputs, *captures], outputs, recipes, self.random)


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
