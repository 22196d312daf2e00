"""`opsx run`."""

import time
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

import opsx
from opsx.cli.files import Force, check_target, created, write_archive
from opsx.cli.job import Job, describe_device, model_command
from opsx.cli.output import duration, print_json, print_table, print_text, progress

Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="A .npz file for the outputs, or .npy for a single one."),
]
_FIGURES = ("min", "mean", "max")


@model_command
def run(job: Job, output: Output = None, force: Force = False) -> None:
    """Run a model once, summarise its outputs, and save them."""
    check_target(output, force)
    model, feeds = job.open()
    if output and output.suffix != ".npz" and (output.suffix, len(model.outputs)) != (".npy", 1):
        raise opsx.ArgumentError(
            f"--output takes a .npz file, or a .npy file if there is one output. "
            f"The outputs are {list(model.outputs)}."
        )
    with progress("Compiling and running"):
        start = time.perf_counter()
        results = model.run(feeds)
        seconds = time.perf_counter() - start
    keys = {}
    if output:
        with created(output, force) as file:
            if output.suffix == ".npz":
                keys = write_archive(file, results)
            else:
                np.save(file, next(iter(results.values())))

    inputs = [
        _summary(name, x) | {"random": name in job.random_inputs} for name, x in feeds.items()
    ]
    outputs = [_summary(name, x) | {"key": keys.get(name)} for name, x in results.items()]
    if job.as_json:
        facts = {"seconds": seconds, "inputs": inputs, "outputs": outputs}
        print_json(describe_device(model.device) | facts | {"file": output and str(output)})
        return
    rows = [_row("random input" if x["random"] else "input", x) for x in inputs]
    rows += [_row("output", x) for x in outputs]
    print_table(("", "Name", "Type", "Min", "Mean", "Max", ""), rows)
    print_text(
        f"\nRan on {model.device} ({model.device.name}) in {duration(seconds)}, compiling included."
    )
    renamed = "".join(f" {name!r} is saved as {key}." for name, key in keys.items() if key != name)
    print_text(f"Wrote {output}.{renamed}" if output else "To save the outputs, add -o FILE.npz.")


def _summary(name: str, array: Any) -> dict[str, Any]:
    finite = array[np.isfinite(array)].astype(np.float64)
    return {
        "name": name,
        "dtype": str(array.dtype),
        "shape": array.shape,
        **{key: float(getattr(finite, key)()) if finite.size else None for key in _FIGURES},
        "not_finite": array.size - finite.size,
    }


def _row(role: str, summary: dict[str, Any]) -> tuple[object, ...]:
    figures = ("" if summary[key] is None else f"{summary[key]:.5g}" for key in _FIGURES)
    remark = f"{summary['not_finite']:,} NaN or infinite" if summary["not_finite"] else ""
    spec = opsx.TensorSpec(summary["shape"], summary["dtype"])
    return role, summary["name"], spec, *figures, remark
