"""`opsx tune`."""

from typing import Annotated

import typer

import opsx
from opsx.cli.job import Job, describe_device, model_command, time_runs
from opsx.cli.output import duration, print_json, print_text, progress
from opsx.kernels.driver import KernelDevice
from opsx.runtime.tuning import DEFAULT_SECONDS
from opsx.runtime.tuning.store import store_of

Seconds = Annotated[float, typer.Option(min=0.001, help="How long to search.")]


@model_command
def tune(job: Job, seconds: Seconds = DEFAULT_SECONDS) -> None:
    """Search for a model's best kernel parameters on this device, and keep them for later loads."""
    untuned, feeds = job.open()
    device = untuned.device
    if not isinstance(device, KernelDevice):
        raise opsx.UnsupportedError(f"{device} has no kernels to tune. Choose another --device.")
    store = store_of(device)
    known = set(store.entries)
    with progress("Compiling"):
        untuned.run(feeds)
    with progress(f"Searching for {seconds:g} s"):
        tuned = job.load(tune=seconds)
        tuned.run(feeds)
    with progress("Timing"):
        times = time_runs([untuned, tuned], feeds, min(seconds / 10, 2))
    before, after = (each["median_seconds"] for each in times)
    searched = [entry for key, entry in store.entries.items() if key not in known]
    improved = sum(bool(entry["picks"]) for entry in searched)
    file = str(store.path) if store.path.exists() else None
    if job.as_json:
        figures = {"before_seconds": before, "after_seconds": after}
        facts = {"searched": len(searched), "improved": improved, "file": file}
        print_json(describe_device(device) | figures | facts)
        return
    print_text(
        f"Searched {len(searched)} kernels on {device} ({device.name}), and improved {improved}.\n"
        f"Before: {duration(before)}\nAfter:  {duration(after)} ({before / after:.2f}x)\n"
        + (f"The results are in {file}" if file else "Nothing was stored.")
    )
