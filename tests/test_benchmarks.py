"""The benchmarks time only what is right, and judge a run by its targets."""

import dataclasses
import json

import pytest

import opsx
from benchmarks import interfaces, machine, publish, report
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


def test_the_chosen_device_is_judged_against_the_best():
    times = {"cl:0": 2.0, "ref:0": 3.0, "automatic": 1.0}
    rows = [interfaces.Row("add", 4, times, chosen) for chosen in ("cl:0", "ref:0")]
    assert [row.regret for row in rows] == [1, 1.5]
    assert [interfaces.verdict(rows[:n]).met for n in range(3)] == [None, True, False]


def test_publishing_replaces_only_the_results_and_shows_a_loss(tmp_path):
    measurement = Measurement(prelu("mid", (4, 4)), {"opsx": 2, "numpy": 1}, limit=1)
    run = machine.describe(opsx.asarray(0, device="ref").device, ["numpy"]) | {"seed": 0}
    run |= report.as_data([measurement], [Target("2x", lambda _: True, 2, ("numpy",))])
    models = [{"model": "net", "batch": 1, "seconds": {"ref:0": 1, "torch": 3}, "faults": {}}]
    paths = [tmp_path / "run.json", tmp_path / "models.json"]
    for path, data in zip(paths, [run | interfaces.as_data([]), models], strict=True):
        path.write_text(json.dumps(data))
    page = tmp_path / "benchmarks.md"
    page.write_text(f"before\n{publish._START}\nstale\n{publish._END}\nafter\n")
    publish.main(paths, tmp_path)
    text = page.read_text("utf-8")
    assert (text[:7], text[-6:], "stale" in text) == ("before\n", "after\n", False)
    for row in ("2x | **missed**", "activation | 1 | 50% | 0.50x", "net | 1 | 1,000,000 | 3.00x"):
        assert f"| {row} |" in text
    assert "activation" in (tmp_path / "images/benchmarks.svg").read_text("utf-8")
