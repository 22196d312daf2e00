"""The benchmarks time only what is right, and judge a run by its targets."""

import dataclasses

import pytest

import opsx
from benchmarks import report
from benchmarks.case import Scale
from benchmarks.cases import all_cases
from benchmarks.cases.elementwise import dropout, prelu
from benchmarks.measuring import Bench, Measurement
from benchmarks.targets import Target


@pytest.mark.parametrize("make", [prelu, dropout])
def test_only_a_right_result_is_timed(make):
    bench = Bench(opsx.asarray(0, device="gles").device, ["numpy"], budget=0)
    case = make("tiny", (32, 32))
    assert bench.measure(case).seconds.keys() == {"opsx", "numpy"}
    for wrong, timed in [("opsx", set()), ("numpy", {"opsx"})]:
        forms = {**case.forms, wrong: lambda x, *_: x}
        measurement = bench.measure(dataclasses.replace(case, forms=forms))
        assert (measurement.faults.keys(), measurement.seconds.keys()) == ({wrong}, timed)


def test_a_target_is_met_by_its_ratio_or_at_the_limit():
    target, case = Target("2x", lambda _: True, 2, ("numpy",)), prelu("mid", (4, 4))
    ahead, at_limit, behind = (
        Measurement(case, {"opsx": 1, "numpy": peer}, limit=limit)
        for peer, limit in [(2, 0.1), (1, 0.9), (1.9, 0.8)]
    )
    failed = Measurement(case, faults={"opsx": "wrong"})
    runs = [ahead, at_limit], [ahead, behind], [ahead, failed], []
    assert [target.judge(run).met for run in runs] == [True, False, False, None]
    lines = report.as_text([ahead, behind, failed], ["numpy"], [target]).splitlines()
    assert [line.split()[-1] for line in lines[1:4]] == ["wrong", "1.90x", "2.00x"]


def test_drawn_shapes_follow_the_seed():
    first, again, other = ([c.title for c in all_cases(Scale(False, seed))] for seed in (1, 1, 2))
    assert first == again != other
