"""Score devices on ONNX's node tests, beside ONNX Runtime, with fallback off.

    python benchmarks/onnx_score.py [DEVICE ...] [--jobs N] [--share 0.1] [--only REGEX]

It exits with 1 if opsx crashed or gave a wrong answer.
"""

import argparse
import contextlib
import json
import multiprocessing
import re
import sys
import warnings
import zlib
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner
from rich.console import Console
from rich.table import Table

import opsx
from opsx import onnx_backend
from opsx.plugin import build_together

PEER = "onnxruntime"
VERDICTS = {
    "passed": "within the test's own tolerance",
    "refused": "an UnsupportedError that says what is missing",
    "random": "ran, but the test expects NumPy's own random stream",
    "inexact": "outside the test's tolerance, but within rounding of the output's largest value",
    "disputed": "the expected values differ from those of ONNX Runtime and PyTorch",
    "crashed": "any other exception, or the process died",
    "wrong": "a wrong shape, dtype or value",
}
FAULTS = ("crashed", "wrong")
DISPUTED = {
    # It divides by the places that ceil_mode overhangs, which are no padding.
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
}
ROUNDING = {"float16": 1e-3, "float32": 1e-6, "float64": 1e-15}
BATCH = 40
EXPECTED = Path(__file__).parents[1] / "tests" / "data" / "onnx-not-passed.txt"


class Result(NamedTuple):
    verdict: str
    detail: str = ""


def node_tests(share=1.0, seed=0, only=""):
    """Return the tests whose names match `only`. A share keeps its members as tests are added."""
    with warnings.catch_warnings(action="ignore"):
        cases = load_model_tests(kind="node")
    return [
        case
        for case in cases
        if re.search(only, case.name) and zlib.crc32(f"{seed} {case.name}".encode()) < share * 2**32
    ]


def _arrays(items):
    convert = onnx.numpy_helper.to_array
    arrays = (convert(x) if isinstance(x, onnx.TensorProto) else x for x in items)
    return [np.asarray(x) if isinstance(x, np.generic) else x for x in arrays]


def _feeds(case, inputs):
    return dict(zip((each.name for each in case.model.graph.input), _arrays(inputs), strict=False))


def _draws_random_numbers(model):
    return any(
        node.op_type in ("Bernoulli", "RandomUniformLike")
        or (node.op_type == "Dropout" and len(node.input) == 3)
        for node in model.graph.node
    )


def _judge(case, run, refusals):
    for inputs, expected in case.data_sets:
        try:
            outputs = run(_feeds(case, inputs))
        except refusals as error:
            return Result("refused", str(error))
        except Exception as error:
            return Result("crashed", f"{type(error).__name__}: {error}")
        expected = _arrays(expected)
        try:
            Runner.assert_similar_outputs(expected, outputs, case.rtol, case.atol)
        except (AssertionError, AttributeError, TypeError) as error:
            return Result(_mismatch(case, expected, outputs), " ".join(str(error).split())[:300])
    return Result("passed")


def _mismatch(case, expected, outputs):
    if _specs(expected) != _specs(outputs) or None in _specs(expected):
        return "wrong"
    if _draws_random_numbers(case.model):
        return "random"
    if all(map(_within_rounding, expected, outputs)):
        return "inexact"
    return "disputed" if case.name in DISPUTED else "wrong"


def _specs(arrays):
    return [(x.shape, x.dtype) if isinstance(x, np.ndarray) else None for x in arrays]


def _within_rounding(expected, output):
    if expected.dtype.name not in ROUNDING:
        return np.array_equal(expected, output)
    error = ROUNDING[expected.dtype.name] * np.abs(expected[np.isfinite(expected)]).max(initial=0)
    return np.allclose(output.astype(float), expected, rtol=0, atol=error, equal_nan=True)


def _score_peer(case):
    import onnxruntime
    from onnxruntime.capi import onnxruntime_pybind11_state as state

    onnxruntime.set_default_logger_severity(4)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1

    def run(feeds):
        content, providers = case.model.SerializeToString(), ["CPUExecutionProvider"]
        return onnxruntime.InferenceSession(content, options, providers).run(None, feeds)

    return _judge(
        case, run, (state.Fail, state.NotImplemented, state.InvalidGraph, state.InvalidArgument)
    )


def score(device, cases):
    """Return the result of each test, by name."""
    if device == PEER:
        return {case.name: _score_peer(case) for case in cases}
    prepared = {}

    def prepare(case):
        if case.name not in prepared:
            prepared[case.name] = onnx_backend.prepare(case.model, device, fallback=False)
        return prepared[case.name]

    # One program for many tests. Whatever fails here fails again below, where it is judged.
    with contextlib.suppress(Exception), build_together():
        for case in cases:
            with contextlib.suppress(Exception):
                prepare(case).model.precompile(_feeds(case, case.data_sets[0][0]))
    return {
        case.name: _judge(case, lambda x, case=case: prepare(case).run(x), opsx.UnsupportedError)
        for case in cases
    }


def score_in_processes(device, cases, jobs, batch=BATCH):
    """Like `score`, but a test that kills its process is only a crash."""
    batches = [cases[at : at + batch] for at in range(0, len(cases), batch)]
    results = {}
    while batches:
        with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
            futures = [(part, pool.submit(score, device, part)) for part in batches]
            batches = []
            for part, future in futures:
                try:
                    results |= future.result()
                except BrokenProcessPool:
                    batches.append(part)
                if sys.stderr.isatty():
                    print(f"{device}: {len(results)} of {len(cases)}", end="\r", file=sys.stderr)
        if batches and batch == jobs == 1:
            results[batches.pop(0)[0].name] = Result("crashed", "the process died")
        elif batches:
            results |= score_in_processes(device, batches.pop(0), jobs=1, batch=1)
    return results


def expected_verdicts():
    """Return the recorded verdict of each test and device that is not a pass."""
    rows = (line.split() for line in EXPECTED.read_text().splitlines())
    return {(name, device): verdict for name, verdict, *devices in rows for device in devices}


def record(device, results):
    verdicts = expected_verdicts() | {(name, device): r.verdict for name, r in results.items()}
    rows = {}
    for (name, each), verdict in sorted(verdicts.items()):
        if verdict not in ("passed", *FAULTS):
            rows.setdefault((name, verdict), []).append(each)
    EXPECTED.write_text("".join(f"{' '.join([*key, *row])}\n" for key, row in rows.items()))


def main():
    epilog = "\n".join(f"{verdict}: {meaning}" for verdict, meaning in VERDICTS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=epilog, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("devices", nargs="*", help=f"by default, every backend and {PEER}")
    parser.add_argument("--jobs", type=int, default=1, help="processes to run tests in")
    parser.add_argument("--share", type=float, default=1.0, help="the fraction of tests to run")
    parser.add_argument("--seed", type=int, default=0, help="chooses that share")
    parser.add_argument("--only", default="", help="a regular expression for the tests' names")
    parser.add_argument("--json", type=Path, help="where to write every test's result")
    parser.add_argument("--record", action="store_true", help="update what CI expects")
    options = parser.parse_args()
    backends = dict.fromkeys(device.backend for device in opsx.devices())
    cases = node_tests(options.share, options.seed, options.only)

    table = Table("", *VERDICTS, title=f"{len(cases)} node tests of onnx {onnx.__version__}")
    report, faults = {}, 0
    for device in options.devices or [*backends, PEER]:
        if device != PEER and not onnx_backend.supports_device(device.partition("+")[0]):
            parser.error(f"there is no device {device!r}. Run `opsx devices`.")
        results = score_in_processes(device, cases, options.jobs)
        report[device] = {name: result._asdict() for name, result in results.items()}
        if options.record and device != PEER:
            record(device, results)
        counts = Counter(result.verdict for result in results.values())
        table.add_row(device, *(str(counts[verdict]) for verdict in VERDICTS))
        for name, result in results.items():
            if device != PEER and result.verdict in FAULTS:
                print(f"{device} {name} {result.verdict}: {result.detail}")
                faults += 1
    Console().print(table)
    if options.json:
        options.json.write_text(json.dumps(report, indent=1))
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
