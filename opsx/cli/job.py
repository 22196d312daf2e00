"""The options that every command on a model shares, and what they come to."""

import functools
import inspect
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import opsx
from opsx.cli.failures import reported
from opsx.cli.inputs import gather
from opsx.cli.output import AsJson, print_remark, progress

_INPUT = (
    "FILE or NAME=FILE (.npy, .npz), NAME=NUMBER, or NAME=LOW:HIGH for random values. "
    "Inputs that are not given are random."
)
_SHAPE = "For random inputs: 1,3,224,224 or NAME=1,3,224,224, or DIMENSION=128."


class Precision(StrEnum):
    FLOAT32 = "float32"
    FLOAT16 = "float16"


@dataclass
class Job:
    """A model file, and how to load and feed it. Each field is an option of the commands."""

    path: Annotated[Path, typer.Argument(metavar="MODEL", help="An ONNX or TFLite file.")]
    inputs: Annotated[
        list[str] | None, typer.Option("--input", "-i", metavar="SOURCE", help=_INPUT)
    ] = None
    shapes: Annotated[
        list[str] | None, typer.Option("--shape", "-s", metavar="SHAPE", help=_SHAPE)
    ] = None
    seed: Annotated[int, typer.Option(min=0, help="The seed of random inputs.")] = 0
    devices: Annotated[
        list[str] | None,
        typer.Option(
            "--device", "-d", metavar="NAME", help="A backend or an id, or several: cl,gles:0."
        ),
    ] = None
    fallback: Annotated[bool, typer.Option(help="Move work that the device refuses.")] = True
    precision: Annotated[Precision, typer.Option(help="How to store floats.")] = Precision.FLOAT32
    signature: Annotated[str | None, typer.Option(help="A TFLite file's signature.")] = None
    as_json: AsJson = False
    verbosity: Annotated[
        int,
        typer.Option("--verbose", "-v", count=True, show_default=False, help="Log; -vv for more."),
    ] = 0
    random_inputs: list[str] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        self.devices = split_names(self.devices)

    def load(self, device: opsx.Device | None = None, tune: float = 0) -> opsx.Model:
        """Load the model on `device`, or else on those of the options, in their order."""
        order: Sequence[str | opsx.Device] = [device] if device else self.devices or []
        with opsx.prefer(*order):
            model = opsx.load(
                self.path,
                device=order[0] if order else None,
                fallback=self.fallback,
                precision=self.precision.value,
                tune=tune,
            )
        if self.signature is None:
            return model
        if self.signature not in model.signatures:
            names = list(model.signatures)
            raise opsx.ArgumentError(f"{self.signature!r} is none of the signatures, {names}.")
        return model.signatures[self.signature]

    def open(self, device: opsx.Device | None = None) -> tuple[opsx.Model, dict[str, Any]]:
        """Return the model and its feeds."""
        with progress("Loading"):
            model = self.load(device)
            options = self.inputs or (), self.shapes or (), self.seed
            feeds, self.random_inputs = gather(model.inputs, *options)
        return model, feeds

    def advise_on(self, error: opsx.Error) -> None:
        if self.random_inputs and isinstance(error, opsx.BoundsError):
            advice = "are random. Bound each with --input NAME=LOW:HIGH, or give a file."
            print_remark("note", f"the inputs {self.random_inputs} {advice}")


def model_command(command: Callable[..., None]) -> Callable[..., None]:
    """Give a function of a `Job` and its own options the form that typer wants."""
    shared = inspect.signature(Job).parameters
    _, *own = inspect.signature(command).parameters.values()

    @functools.wraps(command)
    def run(**options: Any) -> None:
        job = Job(**{name: options.pop(name) for name in shared})
        with reported(job.as_json, job.verbosity):
            try:
                command(job, **options)
            except opsx.Error as error:
                job.advise_on(error)
                raise

    path, *others = shared.values()
    parameters = [path, *own, *others]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def split_names(options: Sequence[str] | None) -> list[str]:
    """Return the names given to an option that may be repeated, or hold commas."""
    return [name.strip() for option in options or () for name in option.split(",")]


def describe_device(device: opsx.Device) -> dict[str, str]:
    return {"device": device.id, "device_name": device.name}


def time_runs(
    models: Sequence[opsx.Model], feeds: Mapping[str, Any], seconds: float
) -> list[dict[str, Any]]:
    """Time runs from NumPy to NumPy for about `seconds`, the models taking turns."""
    times: list[list[float]] = [[] for _ in models]
    deadline = time.perf_counter() + seconds
    while len(times[0]) < 3 or time.perf_counter() < deadline:
        for model, own in zip(models, times, strict=True):
            start = time.perf_counter()
            model.run(feeds)
            own.append(time.perf_counter() - start)
    return [
        {"median_seconds": statistics.median(own), "best_seconds": min(own), "runs": len(own)}
        for own in times
    ]
