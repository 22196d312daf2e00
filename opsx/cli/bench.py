"""`opsx bench`."""

import time
from typing import Annotated, Any

import typer

import opsx
from opsx.cli.job import Job, describe_device, model_command, time_runs
from opsx.cli.output import duration, print_json, print_table, print_text, progress
from opsx.runtime.devices import registry
from opsx.runtime.executable import Executable
from opsx.runtime.report import report

Seconds = Annotated[float, typer.Option(min=0, max=3600, help="How long to time each device.")]

_TIMES = ("load_seconds", "first_run_seconds", "median_seconds", "best_seconds")


@model_command
def bench(job: Job, seconds: Seconds = 1) -> None:
    """Time a model on every device, or on each --device, from NumPy inputs to NumPy outputs."""
    devices = [*map(registry().find, job.devices)] if job.devices else opsx.devices()
    # This also imports the frontend, which the first device should not pay for.
    _, feeds = job.open(registry().find("ref"))
    rows, errors = [], []
    with progress("Timing") as update:
        for done, device in enumerate(devices):
            update(done, len(devices))
            try:
                rows.append(describe_device(device) | _measure(job, device, feeds, seconds))
            except (opsx.UnsupportedError, opsx.DeviceError) as error:
                rows.append(describe_device(device) | {"error": str(error)})
                errors.append(error)
    if len(errors) == len(devices):
        raise errors[0]
    if job.as_json:
        print_json({"devices": rows})
        return
    headings = "Device", "Load", "First run", "Median", "Best", "Runs", "Name"
    print_table(headings, map(_row, rows))
    print_text("\nCopies are included. The first run compiles, or reads the driver's cache.")
    for row in rows:
        for remark in [row["error"]] if "error" in row else row["fallbacks"]:
            print_text(f"{row['device']}: {remark}")


def _measure(job: Job, device: opsx.Device, feeds: Any, seconds: float) -> dict[str, Any]:
    start = time.perf_counter()
    model = job.load(device)
    loaded = time.perf_counter()
    model.run(feeds)
    first = {"load_seconds": loaded - start, "first_run_seconds": time.perf_counter() - loaded}
    (steady,) = time_runs([model], feeds, seconds)
    segments = (report(part) for part in model.parts(feeds) if isinstance(part, Executable))
    fallbacks = dict.fromkeys(reason for segment in segments for reason in segment.fallbacks)
    return first | steady | {"fallbacks": list(fallbacks)}


def _row(row: dict[str, Any]) -> tuple[object, ...]:
    times = (duration(row[key]) if key in row else "-" for key in _TIMES)
    return row["device"], *times, row.get("runs", 0), row["device_name"]
