"""Comparing a model's device with `ref`, node by node and then as a whole."""

import itertools
import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opsx.core.recipe import Recipe, Step, dtype_of, is_shape_data
from opsx.core.spec import TensorSpec
from opsx.runtime import devices, programs
from opsx.runtime.blueprint import Options
from opsx.runtime.model import Model
from opsx.runtime.runner import Runner, Settings
from opsx.runtime.tensor import Tensor

TOLERANCE, HALF_TOLERANCE = 1e-3, 3e-2
_NODES_PER_BUILD = 256
"""Their inputs and results are in memory together."""
_DRIFT_FACTOR = 10
"""How much further from `ref` a fused model may end than the same nodes run one by one."""

_log = logging.getLogger("opsx")


@dataclass(frozen=True)
class Difference:
    """How one result of a node, or one output of the model, compares with that of `ref`."""

    name: str
    result: str
    error: float
    agrees: bool
    detail: str = ""


@dataclass(frozen=True)
class Comparison:
    nodes: Sequence[Difference]
    outputs: Sequence[Difference]
    """Empty if the model draws random numbers."""

    @property
    def first_divergent(self) -> Difference | None:
        return next((node for node in self.nodes if not node.agrees), None)

    @property
    def agrees(self) -> bool:
        return all(each.agrees for each in (*self.nodes, *self.outputs))


@dataclass(frozen=True)
class _Trial:
    """One node as a model of its own, with what it got and gave on `ref`."""

    recipe: Recipe
    inputs: list[Any]
    expected: list[Any]


def compare(
    model: Model,
    feeds: Mapping[str, Any],
    tolerance: float | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Comparison:
    """Run each node on the model's device with the inputs that it had on `ref`, then the model.

    So a node is judged by itself, whatever came before. See `difference` for `tolerance`.
    """
    whole, inputs = model._runner, [*map(_on_host, model._with_variables(feeds))]
    recipe, settings = whole.recipe, whole.settings
    if tolerance is None and settings.options.halves:
        tolerance = HALF_TOLERANCE
    given = dict(zip(recipe.inputs, inputs, strict=True))
    expected = {**recipe.constants, **given}
    trials, nodes, runners = _on_reference(recipe, expected), list[Difference](), list[Runner]()
    places = {id(step): at for at, step in enumerate(recipe.steps, 1)}
    while batch := list(itertools.islice(trials, _NODES_PER_BUILD)):
        runners += [Runner(trial.recipe, settings) for trial in batch]
        pairs = list(zip(batch, runners[-len(batch) :], strict=True))
        with programs.build_together():
            for trial, runner in pairs:
                runner.precompile(trial.inputs)
        for trial, runner in pairs:
            (step,) = trial.recipe.steps
            results = zip(runner(trial.inputs), trial.expected, strict=True)
            each = [difference(step.label, *pair, tolerance) for pair in results]
            nodes.append(max(each, key=lambda result: (not result.agrees, result.error)))
            on_progress(places[id(step)], len(recipe.steps))
    if any(map(_is_random, recipe.steps)):
        return Comparison(nodes, [])

    names = dict(zip(model.outputs, (name for name, _ in recipe.outputs), strict=False))
    if blank := [title for title, x in names.items() if _is_all_nan(expected[x])]:
        _log.warning(
            "ref gives only NaN for %s, so agreement says little. Give real inputs.", blank
        )
    fused = dict(zip((name for name, _ in recipe.outputs), whole(inputs), strict=True))
    outputs = [difference(title, fused[x], expected[x], tolerance) for title, x in names.items()]
    if all(node.agrees for node in nodes) and not all(output.agrees for output in outputs):
        unfused = _chained(runners, expected | given)
        outputs = [
            _excuse(output, difference("", unfused[x], expected[x], tolerance))
            for output, x in zip(outputs, names.values(), strict=True)
        ]
    return Comparison(nodes, outputs)


def _on_reference(recipe: Recipe, values: dict[str, Any]) -> Iterator[_Trial]:
    """Run the recipe on `ref`, and yield each node that a device would run.

    In the end `values` holds the outputs, and all that the host works out by itself.
    """
    ref = devices.registry().find("ref")
    settings = Settings(devices.Preference((ref,), fallback=False), ref, Options())
    last_use = {name: at for at, step in enumerate(recipe.steps) for name in step.inputs}
    last_use |= {name: len(recipe.steps) for name, _ in recipe.outputs}
    known = set(recipe.constants)
    for at, step in enumerate(recipe.steps):
        read = dict.fromkeys(filter(None, step.inputs))
        fed = [name for name in read if name not in known]
        made = [name for name in step.outputs if name and name in last_use]
        constants = {name: values[name] for name in read if name in known}
        alone = Recipe(dict.fromkeys(fed), [(name, None) for name in made], [step], constants)
        inputs = [values[name] for name in fed]
        results = [*map(_on_host, Runner(alone, settings)(inputs))] if made else []
        values.update(zip(made, results, strict=True))
        if _is_random(step) or not fed or all(map(is_shape_data, results)):
            known.update(made)
        else:
            yield _Trial(alone, inputs, results)
        for name in fed:
            if last_use[name] == at:
                del values[name]


def _chained(runners: Sequence[Runner], values: dict[str, Any]) -> dict[str, Any]:
    """Run the nodes one by one, each on the device's own results."""
    for runner in runners:
        results = runner([values[name] for name in runner.recipe.inputs])
        values.update(zip((name for name, _ in runner.recipe.outputs), results, strict=True))
    return values


def _excuse(fused: Difference, unfused: Difference) -> Difference:
    """Accept an output that sound nodes, run one by one, also leave about as far from `ref`'s."""
    if fused.agrees or not fused.error <= _DRIFT_FACTOR * unfused.error < math.inf:
        return fused
    reason = f"rounding adds up: node by node, it ends {unfused.error:.1e} away"
    return replace(fused, agrees=True, detail=reason)


def _is_random(step: Step) -> bool:
    return step.random or any(_is_random(x) for graph in step.subgraphs for x in graph.steps)


def _is_all_nan(item: Any) -> bool:
    array = np.asarray(_on_host(item), dtype_of(item))
    return array.size > 0 and bool(np.isnan(array).all())


def _on_host(item: Any) -> Any:
    return item.numpy() if isinstance(item, Tensor) else item


def difference(name: str, actual: Any, expected: Any, tolerance: float | None) -> Difference:
    """Compare two results.

    An element's error is its difference as a share of its own magnitude plus the typical one.
    Floats agree within `tolerance`. Integers must be equal, but for rounding ties in quantized
    ones: a hundredth of those of 8 or 16 bits may be one step off.
    """
    actual, expected = (np.asarray(_on_host(x), dtype_of(x)) for x in (actual, expected))
    got, spec = (TensorSpec(x.shape, x.dtype) for x in (actual, expected))
    if got != spec:
        return Difference(name, str(spec), math.inf, False, f"it is {got}")
    errors = _errors(actual, expected)
    if spec.dtype.kind == "f":
        default = HALF_TOLERANCE if spec.dtype == np.float16 else TOLERANCE
        wrong = errors > (default if tolerance is None else tolerance)
    else:
        wrong = actual != expected
        narrow = spec.dtype.kind != "b" and spec.dtype.itemsize <= 2
        if narrow and np.count_nonzero(wrong) <= math.ceil(spec.size / 100):
            wrong = np.abs(actual.astype(np.int32) - expected) > 1
    error = float(errors.max(initial=0))
    if not wrong.any():
        return Difference(name, str(spec), error, True)
    worst = np.unravel_index(np.where(wrong, errors, -1).argmax(), spec.shape)
    detail = (
        f"{np.count_nonzero(wrong):,} of {spec.size:,} elements differ; at {[*map(int, worst)]} "
        f"it is {actual[worst]!s}, and {expected[worst]!s} on ref"
    )
    return Difference(name, str(spec), error, False, detail)


def _errors(actual: NDArray[Any], expected: NDArray[Any]) -> NDArray[Any]:
    with np.errstate(all="ignore"):
        got, wanted = actual.astype(np.float64), expected.astype(np.float64)
        # An attention mask's huge values would hide every error beside them.
        ordinary = wanted[np.abs(wanted) < 1e30]
        typical = math.sqrt(np.square(ordinary).mean()) if ordinary.size else 0
        errors = np.abs(got - wanted) / (np.abs(wanted) + typical + 1e-30)
        same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
        return np.where(same, 0, np.where(np.isnan(errors), np.inf, errors))
