"""`opsx profile`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import opsx
from opsx.cli.files import Force, check_target, created
from opsx.cli.job import Job, describe_device, model_command
from opsx.cli.output import print_json, print_text, progress

Runs = Annotated[int, typer.Option(min=1, help="How many runs to average.")]
Trace = Annotated[Path | None, typer.Option(help="A .json file for a trace that Perfetto opens.")]


@model_command
def profile(job: Job, runs: Runs = 5, trace: Trace = None, force: Force = False) -> None:
    """Show each kernel's device time, and the bandwidth or arithmetic rate that it reaches."""
    check_target(trace, force)
    model, feeds = job.open()
    with progress("Profiling") as update:
        # Profiling binds the kernels anew, and some drivers compile at the first launch.
        with opsx.profile():
            model.run(feeds)
        with opsx.profile() as recorded:
            for done in range(runs):
                update(done, runs)
                model.run(feeds)
    if trace:
        with created(trace, force) as file:
            file.write(json.dumps(recorded.trace()).encode())
    per_run = recorded.seconds / runs
    if job.as_json:
        kernels = [asdict(x) | {"rate": x.rate, "calls": n} for x, n in recorded.summary()]
        facts = {"runs": runs, "seconds_per_run": per_run, "kernels": kernels}
        print_json(describe_device(model.device) | facts | {"file": trace and str(trace)})
        return
    print_text(
        f"{recorded} over {runs} runs: {per_run * 1e6:,.1f} µs a run "
        f"on {model.device} ({model.device.name})."
    )
    if trace:
        print_text(f"Wrote {trace}. Open it at https://ui.perfetto.dev")
