"""The same work through every interface, and with NumPy arrays on every device."""

import dataclasses
import functools
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

import opsx
from benchmarks.case import Case, Input, Node, forms_of
from benchmarks.checking import Judge
from benchmarks.contenders import model_of
from benchmarks.targets import Verdict
from benchmarks.timing import rough_seconds, settle, wait_for

CHOICE_TARGET = 1.25
_SIDES = {"tiny": 8, "small": 128, "mid": 512, "large": 2048}
# With the forms for opsx, for PyTorch, which only judges here, and for a model. A model's work
# goes through every interface, and the rest only tests the choice of a device.
_WORKS = {
    "add": forms_of(opsx.add, torch.add, None, Node("Add")),
    "tanh": forms_of(opsx.tanh, torch.tanh),
    "softmax": forms_of(opsx.softmax, lambda x: x.softmax(-1)),
    "sum": forms_of(lambda x: opsx.sum(x, -1), lambda x: x.sum(-1)),
    "cumsum": forms_of(lambda x: opsx.cumsum(x, -1), lambda x: x.cumsum(-1)),
    "sort": forms_of(opsx.sort, lambda x: x.sort().values),
    "transpose": forms_of(opsx.transpose, torch.t),
    "matmul": forms_of(opsx.matmul, torch.matmul, None, Node("MatMul")),
    "conv2d": forms_of(opsx.conv2d, F.conv2d),
    "transfer": forms_of(opsx.asarray, torch.clone),
}


@dataclass
class Row:
    title: str
    nbytes: int
    """Of the first input."""
    arrays: dict[str, float] = field(default_factory=dict)
    """The seconds with NumPy in and out, by device, and under "automatic" with no preference."""
    chosen: str = ""
    interfaces: dict[str, float] = field(default_factory=dict)
    """The seconds on the run's device, by interface, or by the direction of a transfer."""
    faults: dict[str, str] = field(default_factory=dict)

    @property
    def regret(self) -> float | None:
        """How many times as long as on the best device a call takes on the chosen one."""
        times = {name: time for name, time in self.arrays.items() if name != "automatic"}
        return times[self.chosen] / min(times.values()) if self.chosen in times else None

    def __str__(self) -> str:
        times = self.arrays | self.interfaces
        cells = [f"{name} {seconds * 1e6:,.0f} µs" for name, seconds in times.items()]
        cells += [f"chose {self.chosen} ({self.regret:.2f}x)"] if self.regret else []
        cells += [f"{name} FAILED: {fault[:120]}" for name, fault in self.faults.items()]
        return f"{self.title:30}{'; '.join(cells)}"


def cases() -> Iterator[Case]:
    for name, forms in _WORKS.items():
        for size, side in _SIDES.items():
            shapes = {
                "add": [(side, side)] * 2,
                "sort": [(side // 4, side)],
                "matmul": [(side // 2, side // 2)] * 2,
                "conv2d": [(1, 16, side // 8 + 2, side // 8 + 2), (16, 16, 3, 3)],
                "transfer": [(2 * side, 2 * side)],
            }.get(name, [(side, side)])
            inputs = tuple(Input(shape, low=0) for shape in shapes)
            yield Case("interface", name, size, inputs, forms, "interface", error=200)


def measure(case: Case, device: opsx.Device, budget: float) -> Row:
    arrays = [spec.array(at) for at, spec in enumerate(case.inputs)]
    judge, form = Judge(case, [*map(torch.from_numpy, arrays)]), case.forms["opsx"]
    row = Row(case.title, arrays[0].nbytes)

    def time_it(table: dict[str, float], name: str, call: Callable[[], Any], wait: Any) -> None:
        try:
            start, result = time.perf_counter(), np.asarray(call())
            first = time.perf_counter() - start
            if fault := judge.fault(result, peer=False):
                raise ValueError(fault)
            settle()
            table[name] = rough_seconds(call, wait, budget, first)
        except Exception as error:  # One failure must not cost the rest of the run.
            row.faults[name] = f"{type(error).__name__}: {error}"

    if case.name != "transfer":
        on_arrays = functools.partial(form, *arrays)
        explained = opsx.explain(opsx.jit(lambda *inputs: form(*inputs)), *arrays)
        row.chosen = re.search(r"It runs on (\S+): ", explained)[1]
        for each in opsx.devices():
            with opsx.prefer(each, fallback=False):
                time_it(row.arrays, each.id, on_arrays, lambda: None)
        time_it(row.arrays, "automatic", on_arrays, lambda: None)
    with tempfile.TemporaryDirectory() as folder, opsx.prefer(device, fallback=False):
        for name, call in _interfaces(case, device, arrays, Path(folder)):
            time_it(row.interfaces, name, call, functools.partial(wait_for, device))
    return row


def _interfaces(
    case: Case, device: opsx.Device, arrays: Sequence[np.ndarray], folder: Path
) -> Iterator[tuple[str, Callable[[], Any]]]:
    form, tensors = case.forms["opsx"], [opsx.asarray(x, device=device) for x in arrays]
    if case.name == "transfer":
        yield "upload", functools.partial(opsx.asarray, arrays[0], device=device)
        yield "download", tensors[0].numpy
    if "onnxruntime" not in case.forms:
        return
    yield "eager", functools.partial(form, *tensors)
    yield "plan", functools.partial(opsx.configure(form, *tensors), *tensors)
    yield "jit", functools.partial(opsx.jit(lambda *inputs: form(*inputs)), *tensors)
    path, given, saved = folder / "model.onnx", folder / "inputs.npz", folder / "y.npy"
    path.write_bytes(model_of(case.forms["onnxruntime"], case.inputs, arrays))
    model = opsx.load(path, device=device, fallback=False)
    feeds = {f"x{at}": x for at, x in enumerate(tensors)}
    yield "model", lambda: model.run(feeds)["y0"]

    def at_the_shell() -> np.ndarray:
        words = "-m", "opsx", "run", path, "-i", given, "-fo", saved, "-d", device.id
        subprocess.run([sys.executable, *words], check=True, capture_output=True)
        return np.load(saved)

    if case.name == "add" and case.size == "mid":  # Starting takes nearly all of its time.
        np.savez(given, **dict(zip(feeds, arrays, strict=True)))
        yield "command line", at_the_shell


def verdict(rows: Sequence[Row]) -> Verdict:
    name = f"Automatic choice: {CHOICE_TARGET}x the best"
    if not (scored := [row for row in rows if row.regret]):
        return Verdict(name, None)
    met = sum(row.regret <= CHOICE_TARGET for row in scored)
    mean = statistics.geometric_mean(row.regret for row in scored)
    worst = max(scored, key=lambda row: row.regret)
    detail = f"mean {mean:.2f}x, worst {worst.regret:.2f}x ({worst.title})"
    return Verdict(name, met == len(scored), f"{met} of {len(scored)} cases; {detail}")


def as_data(rows: Sequence[Row]) -> dict[str, Any]:
    data = [dataclasses.asdict(row) | {"regret": row.regret} for row in rows]
    return {"interfaces": data, "choice": dataclasses.asdict(verdict(rows))}
