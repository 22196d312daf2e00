import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opsx
from opsx.kernels.choices import Choices
from opsx.runtime.registry import registry
from opsx.runtime.tuning import search, store
from opsx.runtime.tuning.trial import Rig

DEVICE = "gles+gpu"
X, W = (
    np.random.default_rng(n).standard_normal(s, "f") for n, s in enumerate([(37, 52), (52, 24)])
)


@pytest.fixture(autouse=True)
def path(tmp_path, monkeypatch):
    """The device's file, in a folder of this test's own."""
    monkeypatch.setattr("platformdirs.user_data_path", lambda name: tmp_path / name)
    store.store_of.cache_clear()
    yield store.Store(registry().find(DEVICE)).path
    store.store_of.cache_clear()


@pytest.fixture
def clock(monkeypatch):
    """Replace the timings with those of a device that prefers groups of `clock.best` threads."""
    bind = Rig.bind

    class Launches(list):
        threads = 0

    def labelled(self, calls):
        launches = Launches(bind(self, calls))
        launches.threads = calls[0].kernel.threads
        return launches

    monkeypatch.setattr(Rig, "bind", labelled)
    monkeypatch.setattr(Rig, "seconds", lambda _, launches: labelled.times.get(launches.threads, 1))
    labelled.times = {64: 0.5}
    return labelled.times


def plan(x=X, **options):
    return opsx.configure(opsx.jit(lambda x: x * 2 + 1), x, device=DEVICE, **options)


def test_a_winner_is_stored_and_used_by_later_processes_at_its_size(clock, path):
    assert "local_size_x = 64)" in plan(tune=True).source
    (entry,) = json.loads(path.read_text())["kernels"].values()
    assert entry["picks"] == {"threads": "64"}
    assert entry["work"] == "multiply + add -> float32[37, 52]"
    store.store_of.cache_clear()
    assert "local_size_x = 64)" in plan().source
    assert_allclose(plan()(X), X * 2 + 1, atol=1e-6)
    assert "local_size_x = 256)" in plan(W).source


def test_the_defaults_stay_unless_a_variant_clearly_wins(clock):
    clock[64] = 0.97
    assert plan(tune=True).source == plan().source
    assert "local_size_x = 256)" in plan().source


def test_a_variant_with_other_results_never_wins(clock, monkeypatch):
    result = Rig.result
    monkeypatch.setattr(Rig, "result", lambda rig, run: result(rig, run) + (run.threads == 64))
    assert "local_size_x = 256)" in plan(tune=True).source


def test_the_search_stops_when_its_time_is_spent(clock, path):
    plan(tune=1e-9)
    assert not path.exists()


@pytest.mark.parametrize("damage", ["", "[]", '{"format": 1, "kernels": {"a": 1}}', '{"format": 1'])
def test_a_damaged_file_costs_only_its_tuning(clock, path, damage):
    path.parent.mkdir(parents=True)
    path.write_text(damage)
    assert "local_size_x = 256)" in plan().source
    assert "local_size_x = 64)" in plan(tune=True).source
    assert len(json.loads(path.read_text())["kernels"]) == 1


def test_a_file_of_a_newer_format_is_left_alone(clock, path):
    path.parent.mkdir(parents=True)
    path.write_text('{"format": 2}')
    assert "local_size_x = 64)" in plan(tune=True).source
    assert path.read_text() == '{"format": 2}'


def test_a_stored_pick_that_is_no_option_is_ignored():
    assert Choices({"threads": "1); }"})("threads", 256, [64]) == 256


@pytest.mark.parametrize("device", ["gles+gpu+floor", "cl"])
def test_every_option_gives_the_right_result(device, caplog, monkeypatch):
    compared = []
    monkeypatch.setattr(search, "_beats", lambda *_, **__: compared.append(1))
    function = opsx.jit(lambda x: opsx.softmax(opsx.relu(x @ W)).T + 1)
    result = opsx.configure(function, X, device=device, tune=600)(X)
    assert_allclose(result, function(X, device="ref"), atol=1e-5)
    assert len(compared) > 8
    assert not caplog.records


def test_a_bad_budget_is_an_error():
    with pytest.raises(ValueError, match="tune must be"):
        plan(tune="yes")
