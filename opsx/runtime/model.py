"""A loaded model."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from opsx.core.device import Device
from opsx.core.errors import ArgumentError, DTypeError, UnsupportedError
from opsx.core.recipe import Recipe, Step, dtype_of
from opsx.core.spec import TensorSpec
from opsx.runtime import devices, programs
from opsx.runtime.blueprint import Options
from opsx.runtime.executable import Executable
from opsx.runtime.feeds import as_feed, require_fit, require_mapping
from opsx.runtime.runner import VISITED, Runner, Settings
from opsx.runtime.tensor import Tensor, asarray
from opsx.runtime.variables import Variables


class Model:
    """A model on one device. `opsx.load` makes it.

    It compiles at the first run. Other input sizes reuse the weights and, as a rule, the kernels.
    """

    def __init__(
        self,
        recipe: Recipe,
        preference: devices.Preference,
        options: Options,
        variables: Variables | None = None,
        reopen: Callable[[], "Model"] | None = None,
    ) -> None:
        self._reopen = reopen

        def refusal(device: Device) -> str | None:
            if preference.fallback:  # The operators that need a missing dtype move by themselves.
                return None
            specs = [*recipe.inputs.values(), *dict(recipe.outputs).values()]
            reasons = (device.capabilities.refusal(TensorSpec((), x.dtype)) for x in specs if x)
            return next(filter(None, reasons), None)

        device, refusals = devices.choose("this model", preference, refusal)
        devices.warn_of_fallback(device, refusals)
        self.device: Device = device
        """Where its weights are, and its tensor inputs and outputs."""
        asked = "it was asked for" if preference.devices else "it is the best device"
        self.reason = f"a fallback, since {' '.join(refusals)}" if refusals else asked
        """Why it is on that device."""
        own_names = list(recipe.inputs), [name for name, _ in recipe.outputs]
        inputs, outputs = recipe.titles or own_names
        self._output_names: Sequence[str] = outputs
        self.inputs = _titled(inputs, recipe.inputs.values())
        """The spec of each input, in the file's order."""
        self.outputs = _titled(self._output_names, (spec for _, spec in recipe.outputs))
        """The spec of each output, in the file's order."""
        self.metadata = recipe.metadata
        """The file's own properties, by name."""
        settings = Settings(preference, device, options)
        self._runner = Runner(recipe, settings)
        self._variables = variables or Variables(recipe.setup, settings)
        self.signatures: Mapping[str, Model] = MappingProxyType(
            {
                name: Model(
                    other,
                    preference.led_by(device),
                    options,
                    variables=self._variables,
                    reopen=reopen and functools.partial(_signature, reopen, name),
                )
                for name, other in recipe.signatures.items()
            }
        )
        """A TFLite file's signatures, as models that share this one's weights and variables."""

    def __repr__(self) -> str:
        return f"<opsx model on {self.device}: {list(self.inputs)} -> {list(self.outputs)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as the file's bytes and the options of `load`. Variables start afresh."""
        if self._reopen is None:
            raise DTypeError("only a model that came from opsx.load can be pickled.")
        return self._reopen, ()

    def run(self, feeds: Mapping[str, Any]) -> dict[str, Any]:
        """Return each output by name: as tensors if a tensor went in, or else as NumPy arrays."""
        inputs = self._in_order(feeds)
        finish = self._as_tensor if any(type(item) is Tensor for item in inputs) else _as_numpy
        runner = self._runner
        if runner.recipe.variables:
            results = self._variables.run(runner, inputs)
        else:
            results = runner(inputs)
            if finish is _as_numpy and len({*map(id, results)}) == len(results):
                finish = _handed_over
        return dict(zip(self._output_names, map(finish, results), strict=True))

    def reset(self) -> None:
        """Give the variables, which a streaming model keeps between runs, their first values."""
        self._variables.reset()

    def precompile(self, feeds: Mapping[str, Any]) -> None:
        """Compile for feeds like these, as far as the model runs without reading a tensor."""
        self._runner.precompile(self._with_variables(feeds))

    def parts(self, feeds: Mapping[str, Any]) -> list[Executable | Step]:
        """Return the compiled segments for such feeds, and the steps that run between them."""
        inputs = self._with_variables(feeds)
        with programs.unbuilt():
            whole = self._runner.precompile(inputs)
        if whole is not None:
            return [whole]
        visited: list[Executable | Step] = []
        token = VISITED.set(visited)
        try:
            self._runner(inputs)
        finally:
            VISITED.reset(token)
        return list({id(part): part for part in visited}.values())

    def _with_variables(self, feeds: Mapping[str, Any]) -> list[Any]:
        return [*self._in_order(feeds), *self._variables.values(self._runner.recipe.variables)]

    def _in_order(self, feeds: Mapping[str, Any]) -> list[Any]:
        require_mapping(feeds, self.inputs)
        if feeds.keys() != self.inputs.keys():
            problems = [f"{name!r} is missing" for name in self.inputs if name not in feeds]
            problems += [f"{name!r} is no input" for name in feeds if name not in self.inputs]
            raise ArgumentError(f"{', '.join(problems)}. The inputs are {list(self.inputs)}.")
        return [self._checked(name, feeds[name], spec) for name, spec in self.inputs.items()]

    def _checked(self, name: str, item: Any, spec: TensorSpec | None) -> Any:
        if type(item) is Tensor:
            if item.device is not self.device:
                raise ArgumentError(
                    f"input {name!r} is on {item.device}, but the model is on {self.device}."
                )
        else:
            item = as_feed(name, item, spec)
        if spec is not None and (item.shape != spec.shape or item.dtype != spec.dtype):
            require_fit(name, item, spec)
        return item

    def _as_tensor(self, item: Any) -> Tensor:
        if type(item) is Tensor and item.device is self.device:
            return item
        array = _as_numpy(item)
        if reason := self.device.capabilities.refusal(TensorSpec(array.shape, array.dtype)):
            raise UnsupportedError(f"{self.device} cannot hold an output: {reason}")
        return asarray(array, device=self.device)


def _signature(reopen: Callable[[], Model], name: str) -> Model:
    return reopen().signatures[name]


def _titled(names: Iterable[str], specs: Iterable[Any]) -> Mapping[str, Any]:
    return MappingProxyType(dict(zip(names, specs, strict=False)))


def _as_numpy(item: Any) -> Any:
    return item.numpy() if type(item) is Tensor else np.array(item, dtype_of(item))


def _handed_over(item: Any) -> Any:
    """Return a result that nothing else holds as an array, without a copy where it can."""
    return item._surrender() if type(item) is Tensor else _as_numpy(item)
