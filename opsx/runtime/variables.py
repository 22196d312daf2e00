"""The tensors that a model keeps from one run to the next."""

from collections.abc import Sequence
from typing import Any

from opsx.core.forks import new_lock
from opsx.core.recipe import Recipe
from opsx.runtime.runner import Runner, Settings


class Variables:
    """The variables of one file. They stay on the device, and a run that fails changes none."""

    def __init__(self, setup: Recipe | None, settings: Settings) -> None:
        self._setup = setup and Runner(setup, settings)
        self._values: dict[str, Any] = {}
        self._lock = new_lock()

    def reset(self) -> None:
        with self._lock:
            self._values = {}

    def values(self, names: Sequence[str]) -> list[Any]:
        with self._lock:
            if self._setup and not self._values:
                self._values = dict(zip(self._setup.recipe.variables, self._setup([]), strict=True))
            return [self._values[name] for name in names]

    def run(self, runner: Runner, inputs: Sequence[Any]) -> list[Any]:
        """Run a recipe that has variables, and return its other outputs."""
        names = runner.recipe.variables
        with self._lock:
            results = runner([*inputs, *self.values(names)])
            self._values.update(zip(names, results[-len(names) :], strict=True))
        return results[: -len(names)]
