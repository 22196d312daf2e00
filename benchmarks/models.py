"""Whole models beside their peers: `python -m benchmarks.models`."""

import functools
import json
import sys
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from typer import Option

import opsx
from benchmarks import model_runners as runners
from benchmarks.contenders import torch_place
from benchmarks.model_files import BUILT, PUBLISHED, QUANTIZED, TFLITE, prepare
from benchmarks.timing import seconds_per_call, settle

PEERS = ("torch", "torch-graph", "torch-compiled", "onnxruntime", "tinygrad", "litert")
_HALVES = "float16"


def main(
    device: Annotated[str, Option(help="Devices or backends, with commas.")] = "cl",
    models: Annotated[str, Option(help="Names, with commas; 'tflite' is all of those.")] = ",".join(
        BUILT + QUANTIZED + PUBLISHED + TFLITE
    ),
    batches: str = "1,32",
    peers: Annotated[str, Option(help=f"Some of {','.join(PEERS)}, or 'none'.")] = "",
    halves: Annotated[bool, Option(help='Also time the first with precision="float16".')] = False,
    budget: Annotated[float, Option(help="The seconds for each timing.")] = 0.5,
    profile: Annotated[int, Option(help="Also list this many of the slowest kernels.")] = 0,
    json_path: Annotated[Path | None, Option("--json", help="Also write the results here.")] = None,
) -> None:
    """Check each contender against ONNX Runtime or LiteRT, then time it. Times are in µs."""
    devices = [opsx.asarray(0, device=name).device for name in device.split(",")]
    place = torch_place(devices[0])
    usual = [peer for peer in PEERS if peer != "onnxruntime" or place == "cpu"]
    chosen = usual if not peers else [peer for peer in peers.split(",") if peer != "none"]
    print("; ".join(f"{each}: {each.name}" for each in devices), f"; PyTorch on {place}", sep="")
    results = []
    for name in models.replace("tflite", ",".join(TFLITE)).split(","):
        able = [peer for peer in chosen if (peer == "litert") == (name in TFLITE)]
        for batch in [1] if name in TFLITE else map(int, batches.split(",")):
            results.append(_measure(name, batch, devices, halves, able, place, budget, profile))
            if json_path:
                json_path.write_text(json.dumps(results, indent=1))
    if any(who not in PEERS for result in results for who in result["faults"]):
        raise typer.Exit(1)


def _measure(name, batch, devices, halves, peers, place, budget, profile):
    path, feeds = prepare(name, batch)
    memory = {}
    makers = {
        each.id: functools.partial(runners.in_opsx, each, path, feeds, memory) for each in devices
    }
    integers = name.endswith("int8")
    if halves and not integers:
        makers[_HALVES] = functools.partial(
            runners.in_opsx, devices[0], path, feeds, precision="float16"
        )
    for peer in peers:
        library, _, form = peer.partition("-")
        makers[peer] = {
            "torch": functools.partial(runners.in_torch, name, batch, place, form or "eager"),
            "onnxruntime": functools.partial(runners.in_onnxruntime, path, feeds),
            "tinygrad": functools.partial(runners.in_tinygrad, path, feeds),
            "litert": functools.partial(runners.in_litert, path, feeds),
        }[library]
    call, _, download = (
        runners.in_litert(path, feeds, reference=integers)
        if name in TFLITE
        else runners.in_onnxruntime(path, feeds)
    )
    truth = download(call()).astype(np.float64)
    step = _twice_the_peers_gap(path, feeds, truth) if name in QUANTIZED else 1 / 127
    seconds, faults, profiles = {}, {}, []
    for contender, make in makers.items():
        try:
            if runner := make():
                # An integer model may be one step off. LiteRT's quick kernels round in other ways.
                steps = np.inf if contender == "litert" else step
                tolerance = steps if integers else 1e-4
                check = functools.partial(_check_each, truth, tolerance)
                if contender == _HALVES:
                    check = functools.partial(_check_overall, truth)
                seconds[contender] = _check_and_time(*runner, check, budget)
        except Exception as error:  # One failure must not cost the rest of the run.
            faults[contender] = f"{type(error).__name__}: {error}"[:300]
            continue
        if profile and contender not in peers:
            with opsx.profile() as recorded:
                runner[0]()
            lines = str(recorded).splitlines()
            profiles += [*lines[:-1][: profile + 1], lines[-1]]

    ours = seconds.get(devices[0].id, float("nan"))
    cells = [f"{who} {time * 1e6:,.0f} ({time / ours:.2f}x)" for who, time in seconds.items()]
    cells += [f"{size / 2**20:.1f} MiB on {who}" for who, size in memory.items()]
    print(f"{name} at batch {batch}: {'; '.join(cells)}", *profiles, sep="\n", flush=True)
    for contender, fault in faults.items():
        print(f"  {contender} failed: {fault}", file=sys.stderr)
    return {"model": name, "batch": batch, "seconds": seconds, "bytes": memory, "faults": faults}


def _twice_the_peers_gap(path, feeds, truth):
    """Return twice what ONNX Runtime's own optimisations change, or else about one step."""
    plain = runners.in_onnxruntime(path, feeds, optimised=False)[0]()
    return max(2 * np.abs(plain - truth).max() / max(np.abs(truth).max(), 1), 1 / 127)


def _check_each(truth, tolerance, result):
    error = np.abs(result - truth).max() / max(np.abs(truth).max(), 1)
    if not error <= tolerance:
        raise ValueError(f"its result is off by {error:.1e} of the largest")


def _check_overall(truth, result):
    """At this distance, a result of the right length has a cosine similarity of 0.999."""
    error = np.linalg.norm(result - truth) / np.linalg.norm(truth)
    if not error <= 0.002**0.5:
        raise ValueError(f"its result is off by {error:.1e} of its length")


def _check_and_time(call, wait, download, check, budget):
    for _ in range(3):  # Recorders and compilers replay only from the third call.
        result = call()
    check(download(result))
    settle()
    return seconds_per_call(call, wait, budget)


if __name__ == "__main__":
    typer.run(main)
