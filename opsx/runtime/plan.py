"""Validate, then configure: asking whether a call would run, and making it ready."""

import dataclasses
import inspect
import types
from collections.abc import Mapping, Sequence
from typing import Any, cast

from opsx.core.device import Device
from opsx.core.errors import DTypeError, Error, UnsupportedError, blame
from opsx.core.op import Op, Role
from opsx.core.spec import Status, TensorSpec
from opsx.core.trace import NeedsDataError, Trace
from opsx.runtime import devices, programs
from opsx.runtime.arguments import map_inputs, normalise
from opsx.runtime.blueprint import Options
from opsx.runtime.calls import Call
from opsx.runtime.dispatch import Dispatcher
from opsx.runtime.matching import check_names, is_array, match_input, without_contents
from opsx.runtime.planner import Request, Traced
from opsx.runtime.stand_ins import output_specs, settle
from opsx.runtime.tuning import Budget

_LEFT_OUT = float("0")
"""Stands for a number that `configure` was not given; it is told from others by identity."""


def call_of(op: Op[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Call:
    """Return the call that `validate`, `configure` or `explain` is asked about."""
    given: Any = op
    if isinstance(given, types.MethodType):
        op, args = cast(Any, given.__func__), (given.__self__, *args)
    if not isinstance(op, Op):
        raise DTypeError(f"expected an operator such as opsx.prelu, not {given!r}.")
    op, args, kwargs = op.specialise(args, kwargs)
    # Numbers come only with each call, so they may be left out here.
    missing = {
        name: _LEFT_OUT
        for name, role in list(op.roles.items())[len(args) :]
        if role is Role.NUMBER and op.parameters.parameters[name].default is inspect.Parameter.empty
    }
    return Dispatcher(op).call_for(args, {**missing, **kwargs})


def rehearse(call: Call) -> tuple[Request, Trace, Traced, tuple[TensorSpec, ...]]:
    """Trace a call without its data, check all that can be checked, and add the results' specs."""
    settle(call)
    request = call.request()
    trace, traced = request.trace(guess_sizes=call.op.runs_whole)
    call.check_numbers(traced)
    call.check_outs(traced.graph.outputs)
    return request, trace, traced, output_specs(call, trace, traced)


def validate(op: Op[..., Any], /, *args: Any, **kwargs: Any) -> Status:
    """Tell whether a call would run, without compiling or allocating anything.

    The arguments are the operator's, with a `TensorSpec` for any array. With `device=`, or with
    tensors, the answer is for that device alone. A false status has a `reason`, and the `error`
    if the arguments themselves are wrong.
    """
    outputs: tuple[TensorSpec, ...] = ()
    try:
        call = call_of(op, args, kwargs)
        if call.device or call.home:
            call.preference = devices.Preference(fallback=False)
        request, trace, traced, outputs = rehearse(call)
        request.place(trace, traced)
    except UnsupportedError as error:
        return Status(str(error), outputs)
    except Error as error:
        blame(error, getattr(op, "name", "validate"))
        return Status(str(error), error=error)
    return Status(outputs=outputs)


def configure(
    op: Op[..., Any],
    /,
    *args: Any,
    fallback: bool | None = None,
    tune: bool | float = False,
    **kwargs: Any,
) -> "Plan":
    """Compile a call once, and return the `Plan` that runs it.

    The arguments are as for `validate`. Kernels are specialised on the dimensions that are
    numbers; those that are names may differ from call to call. `fallback` overrides `prefer`'s.
    `tune` first searches for the best kernel parameters, as it does for `load`.
    """
    try:
        call = call_of(op, args, kwargs)
        if fallback is not None:
            call.preference = call.preference._replace(fallback=fallback)
        call.options = Options(tuning=Budget(tune))
        return Plan(call)
    except Error as error:
        if not isinstance(error, UnsupportedError):
            blame(error, getattr(op, "name", "configure"))
        raise


def precompile(op: Op[..., Any], /, *args: Any, **kwargs: Any) -> bool:
    """Compile the kernels that a plain call would use, and run nothing.

    The arguments are the call's own. Inside `build_together`, many calls share one build. The
    answer is False if the kernels depend on the data, and so cannot be made yet.
    """
    try:
        call_of(op, args, kwargs).prepare()
    except NeedsDataError:
        return False
    return True


class Plan(Dispatcher):
    """An operator that is ready on one device. Call it as the operator, less the attributes."""

    def __init__(self, call: Call) -> None:
        op = call.op
        self.names = [name for name, role in op.roles.items() if role is not Role.ATTRIBUTE]
        """The parameters that a call takes."""
        super().__init__(op, self.names)
        self._rearrange = op.rearrange
        # Without tensors it may be called on NumPy arrays, which need no device to hold them.
        call.gives_tensors, call.for_a_plan = call.home is not None, True
        dtypes = {item.dtype for item in call.inputs if is_array(item)}
        if call.device and (not op.runs_whole or dtypes.issubset(call.device.capabilities.dtypes)):
            call.home = call.home or call.device
        request, trace, traced, outputs = rehearse(call)
        self.outputs = outputs
        """The spec of each result."""
        self.source = ""
        """The generated source of its kernels."""
        try:
            executable = call.prepare().executable
        except NeedsDataError:
            if not op.runs_whole:
                raise
            choices = request.place(trace, traced).choices
            call.home = call.home or choices[0].device
        else:
            choices, self.source = executable.blueprint.choices, executable.source
            call.home = executable.blueprint.home
            if not programs.deferring():
                executable.ready()
        self.device: Device = choices[0].device if op.runs_whole else call.home
        """The device that does the work."""
        specs = map_inputs(op, call.arguments, without_contents)
        self._configured = dataclasses.replace(call, arguments=specs, out=None, window=None)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._rearrange is not None:
            args, kwargs = self._rearrange(args, kwargs)
        return self.dispatch(args, kwargs)

    def __repr__(self) -> str:
        return f"<opsx plan of {self.op.name} on {self.device}>"

    def names_of(self, args: Sequence[Any]) -> list[str]:
        return self.names[: len(args)]

    def call_for(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Call:
        configured = self._configured
        given = dict(zip(self.names, args, strict=False))
        wrong = [name for name in kwargs if name in given or name not in self.names]
        if len(args) > len(given) or set(wrong) - {"out", "window"}:
            raise DTypeError(
                f"this plan takes {', '.join(self.names)}, out and window, each once. "
                "Attributes and the device are given to configure."
            )
        given |= {name: item for name, item in kwargs.items() if name in self.names}
        # A number that is left out is the one given to configure.
        kept = {
            name: item
            for name, item in configured.arguments.items()
            if self._roles[name] is Role.ATTRIBUTE or not (is_array(item) or item is _LEFT_OUT)
        }
        arguments = normalise(self.op, (), kept | given)
        for name in self.names:
            arguments[name] = match_input(name, arguments[name], configured.arguments[name])
        check_names(self.op.inputs(arguments), configured.inputs)
        return Call(
            self.op,
            arguments,
            configured.preference,
            configured.device,
            out=kwargs.get("out"),
            window=kwargs.get("window"),
            varying=configured.varying,
            home=configured.home,
            promised=self.outputs,
        )
