"""The command line of the benchmarks."""

import dataclasses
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
from benchmarks import interfaces, machine, report, warming
from benchmarks.case import Case, Scale
from benchmarks.cases import all_cases
from benchmarks.contenders import CONTENDERS, THREADS, torch_place
from benchmarks.measuring import Bench
from benchmarks.targets import targets_for

PEERS = [name for name in CONTENDERS if name != "opsx"]


def main(
    device: Annotated[str, Option(help="A device or backend. Default: the best.")] = "",
    only: Annotated[str, Option(help="A regular expression for 'TITLE SIZE KIND FAMILY'.")] = "",
    peers: Annotated[str, Option(help=f"Some of {','.join(PEERS)}, or 'none'.")] = "",
    seed: Annotated[int | None, Option(help="Repeat the drawn shapes of another run.")] = None,
    budget: Annotated[float | None, Option(help="The seconds for each timing.")] = None,
    stop_after: Annotated[
        float | None, Option(help="Start no case after this many seconds.")
    ] = None,
    jobs: Annotated[int, Option(help="First compile in this many processes.")] = 1,
    tinygrad_share: Annotated[float, Option(help="The share of cases that tinygrad runs.")] = 0.1,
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
        _sampled(case, scale, tinygrad_share)
        for case in all_cases(scale)
        if re.search(only, case.keywords)
    ]
    works = [case for case in interfaces.cases() if re.search(only, case.keywords)]
    if not cases and not works:
        raise typer.BadParameter(f"no case matches {only!r}.", param_hint="--only")
    print(
        f"{chosen}: {chosen.name}; PyTorch on {torch_place(chosen)}; seed {scale.seed}", flush=True
    )

    if hasattr(os, "getloadavg") and (load := os.getloadavg()[0]) > THREADS / 2:
        print(f"The load is {load:.1f} on {THREADS} cores. Other work will distort these times.")

    warnings.filterwarnings("ignore", ".*quantize_per_tensor")  # Deprecated, but PyTorch's best.
    if jobs > 1:
        warming.compile_ahead(chosen.id, scale, cases + works, jobs)
        print(f"Compiled in {time.monotonic() - start:.0f} s.", flush=True)
    budget = budget or (0.01 if gpu else 0.03)
    bench, targets, measurements, rows = Bench(chosen, names, budget), targets_for(chosen), [], []
    run = machine.describe(chosen, names) | {"seed": scale.seed}

    def in_time(_: Case) -> bool:
        return not stop_after or time.monotonic() - start < stop_after

    def record(line: str) -> None:
        if verbose:
            print(f"{time.monotonic() - start:5.1f} {line}", file=sys.stderr, flush=True)
        if json_path:  # After every case, so that a run that is cut short loses nothing.
            data = run | report.as_data(measurements, targets) | interfaces.as_data(rows)
            json_path.write_text(json.dumps(data))

    for case in filter(in_time, works):
        rows.append(interfaces.measure(case, chosen, budget))
        record(str(rows[-1]))
    for case in filter(in_time, cases):
        with opsx.prefer(chosen, fallback=False):
            measurements.append(bench.measure(case))
        record(report.line(measurements[-1], names))

    if measurements:
        print(report.as_text(measurements, names, targets))
    if rows:
        print("", *rows, interfaces.verdict(rows), sep="\n")
    ran, planned = len(measurements) + len(rows), len(cases) + len(works)
    print(f"Ran {ran} of {planned} cases in {time.monotonic() - start:.0f} s.")
    failed = any("opsx" in each.faults for each in measurements) or any(r.faults for r in rows)
    raise typer.Exit(int(failed))


def _sampled(case: Case, scale: Scale, share: float) -> Case:
    """tinygrad takes seconds to compile a case, so it gets only a seeded share of them."""
    if random.Random(f"{scale.seed} {case.title}").random() < share:
        return case
    forms = {name: form for name, form in case.forms.items() if name != "tinygrad"}
    return dataclasses.replace(case, forms=forms)


def _find(name: str) -> opsx.Device:
    try:
        return opsx.asarray(0, device=name or None).device
    except opsx.Error as error:
        raise typer.BadParameter(str(error), param_hint="--device") from None


def _peers(given: str, device: opsx.Device) -> list[str]:
    if not given:
        return PEERS if device.kind == "cpu" else ["torch"]
    names = [name for name in given.split(",") if name != "none"]
    if unknown := set(names) - set(PEERS):
        raise typer.BadParameter(f"{unknown.pop()} is not one of {PEERS}.", param_hint="--peers")
    return names


if __name__ == "__main__":
    typer.run(main)
