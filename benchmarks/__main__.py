"""The command line of the benchmarks."""

import json
import os
import random
import re
import sys
import time
import warnings
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import opsx
from benchmarks import report
from benchmarks.case import Scale
from benchmarks.cases import all_cases
from benchmarks.contenders import CONTENDERS, THREADS, torch_place
from benchmarks.measuring import Bench
from benchmarks.targets import targets_for

PEERS = [name for name in CONTENDERS if name != "opsx"]


def main(
    device: Annotated[str, Option(help="A device or backend. Default: the best.")] = "",
    only: Annotated[str, Option(help="A regular expression for 'TITLE SIZE KIND'.")] = "",
    peers: Annotated[str, Option(help=f"Some of {','.join(PEERS)}, or 'none'.")] = "",
    seed: Annotated[int | None, Option(help="Repeat the drawn shapes of another run.")] = None,
    budget: Annotated[float | None, Option(help="The seconds for each timing.")] = None,
    stop_after: Annotated[
        float | None, Option(help="Start no case after this many seconds.")
    ] = None,
    json_path: Annotated[Path | None, Option("--json", help="Also write the results here.")] = None,
    verbose: Annotated[bool, Option(help="Print each case as it ends.")] = sys.stderr.isatty(),
) -> None:
    """Check and time opsx beside its peers. A ratio above 1 means that opsx is faster."""
    start = time.monotonic()
    chosen = _find(device)
    gpu, names = chosen.kind != "cpu", _peers(peers, chosen)
    big = gpu and chosen.capabilities.memory_bytes >= 2**33
    scale = Scale(big, random.randrange(10**6) if seed is None else seed)
    cases = [
        case
        for case in all_cases(scale)
        if re.search(only, f"{case.title} {case.size} {case.kind}{' awkward' * case.awkward}")
    ]
    if not cases:
        raise typer.BadParameter(f"no case matches {only!r}.", param_hint="--only")
    print(
        f"{chosen}: {chosen.name}; PyTorch on {torch_place(chosen)}; seed {scale.seed}", flush=True
    )

    if hasattr(os, "getloadavg") and (load := os.getloadavg()[0]) > THREADS / 2:
        print(f"The load is {load:.1f} on {THREADS} cores. Other work will distort these times.")

    warnings.filterwarnings("ignore", ".*quantize_per_tensor")  # Deprecated, but PyTorch's best.
    bench, measurements = Bench(chosen, names, budget or (0.02 if gpu else 0.1)), []
    with opsx.prefer(chosen, fallback=False):
        for case in cases:
            if stop_after and time.monotonic() - start > stop_after:
                break
            measurements.append(bench.measure(case))
            if verbose:
                print(report.line(measurements[-1], names), file=sys.stderr, flush=True)

    targets = targets_for(chosen)
    print(report.as_text(measurements, names, targets))
    print(f"Ran {len(measurements)} of {len(cases)} cases in {time.monotonic() - start:.0f} s.")
    if json_path:
        run = {"device": chosen.id, "name": chosen.name, "threads": THREADS, "seed": scale.seed}
        json_path.write_text(json.dumps(run | report.as_data(measurements, targets), indent=1))
    raise typer.Exit(int(any("opsx" in each.faults for each in measurements)))


def _find(name: str) -> opsx.Device:
    try:
        device = opsx.asarray(0, device=name or None).device
    except opsx.Error as error:
        raise typer.BadParameter(str(error), param_hint="--device") from None
    if device.backend not in ("cl", "gles"):
        raise typer.BadParameter(f"{device} is not of cl or gles.", param_hint="--device")
    return device


def _peers(given: str, device: opsx.Device) -> list[str]:
    if not given:
        return PEERS if device.kind == "cpu" else ["torch"]
    names = [name for name in given.split(",") if name != "none"]
    if unknown := set(names) - set(PEERS):
        raise typer.BadParameter(f"{unknown.pop()} is not one of {PEERS}.", param_hint="--peers")
    return names


if __name__ == "__main__":
    typer.run(main)
