"""Compiling a run's kernels in several processes first. The drivers keep them on disk."""

import contextlib
import functools
import multiprocessing
import warnings
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import opsx
from benchmarks import interfaces
from benchmarks.case import Case, Scale
from benchmarks.cases import all_cases
from benchmarks.contenders import CONTENDERS


def compile_ahead(device: str, scale: Scale, cases: Sequence[Case], jobs: int) -> None:
    # A chain goes first, since PyTorch compiles it too, slowly.
    names = [case.keywords for case in sorted(cases, key=lambda case: case.kind != "chain")]
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(functools.partial(_run_once, device, scale), names))


@functools.cache
def _cases(scale: Scale) -> dict[str, Case]:
    return {case.keywords: case for case in [*all_cases(scale), *interfaces.cases()]}


def _run_once(device_id: str, scale: Scale, name: str) -> None:
    warnings.simplefilter("ignore")
    case, device = _cases(scale)[name], opsx.asarray(0, device=device_id).device
    arrays = [
        np.zeros(spec.shape, spec.dtype) if "float" in spec.dtype else spec.array(at)
        for at, spec in enumerate(case.inputs)
    ]
    # The run itself reports any failure.
    if case.kind == "interface":
        for each in opsx.devices():
            with contextlib.suppress(Exception), opsx.prefer(each, fallback=False):
                case.forms["opsx"](*arrays)
        return
    with contextlib.suppress(Exception), opsx.prefer(device, fallback=False):
        for library in ("opsx", "torch") if case.kind == "chain" else ("opsx",):
            contender = CONTENDERS[library](device)
            contender.bind(case.forms[library], case.inputs, [*map(contender.upload, arrays)])()
            contender.wait()
