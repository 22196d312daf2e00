"""A seeded share of ONNX's node tests. `benchmarks/onnx_score.py` runs them all."""

import copy
import os

import numpy as np
import pytest

from benchmarks import onnx_score

SHARES = {"ref": 1.0, "gles": 0.15, "cl": 0.04}


def test_no_node_test_regresses(any_backend, request):
    backend, expected = any_backend.backend, onnx_score.expected_verdicts()
    cases = onnx_score.node_tests(SHARES.get(backend, 0.04), request.config.getoption("opsx_seed"))
    results = onnx_score.score(any_backend, cases)
    regressions = {
        name: result
        for name, result in results.items()
        if result.verdict not in ("passed", expected.get((name, backend)))
    }
    assert regressions == {}
    assert sum(result.verdict == "passed" for result in results.values()) > len(cases) / 2


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (lambda x, y: (x, y), "passed"),
        (lambda x, y: (x, y + np.float32(1e-6)), "inexact"),
        (lambda x, y: (x, y + np.float32(1e-4)), "wrong"),
        (lambda x, y: (x, y.astype(np.float64)), "wrong"),
        (lambda x, y: (x[0], y), "crashed"),
    ],
)
def test_the_scoreboard_tells_the_outcomes_apart(change, verdict):
    [case] = copy.deepcopy(onnx_score.node_tests(only="^test_relu$"))
    x, y = change(case.data_sets[0][0][0], case.data_sets[0][1][0])
    case.data_sets = [([x], [y])]
    assert onnx_score.score("ref", [case])[case.name].verdict == verdict


class Fatal:
    """A test that ends the process that unpickles it."""

    name = "fatal"

    def __reduce__(self):
        return os._exit, (1,)


def test_a_dying_process_costs_only_its_own_test():
    cases = [Fatal(), *onnx_score.node_tests(only="^test_relu$")]
    results = onnx_score.score_in_processes("ref", cases, jobs=1)
    assert [results[case.name].verdict for case in cases] == ["crashed", "passed"]
