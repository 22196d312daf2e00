"""`opsx explain`, `bench`, `profile` and `tune`."""

import json
from pathlib import Path

import opsx
from opsx.runtime.tuning.store import store_of


def test_explain_shows_what_each_kernel_fused_and_the_memory(cli):
    (part,) = cli("explain -d gles --json")["parts"]
    (kernel,) = part["work"]
    assert {"exp", "tanh"} <= {*kernel["operators"]}
    assert part["peak_bytes"] > 0
    assert "1 kernel, 0 copies" in cli("explain -d gles")


def test_bench_times_every_device(cli):
    rows = cli("bench --seconds 0 --json")["devices"]
    assert [row["device"] for row in rows] == [device.id for device in opsx.devices()]
    assert all(0 < row["best_seconds"] <= row["median_seconds"] for row in rows)
    assert all(row["first_run_seconds"] > 0 and row["runs"] == 3 for row in rows)


def test_bench_says_which_device_refuses_or_falls_back(cli, save):
    save("g (double[5] x) => (double[5] y) { y = Neg(x) }")
    assert "gles:0: gles:0 cannot run" in cli("bench -d gles -d ref --seconds 0 --no-fallback")
    gles, ref = cli("bench -d gles -d ref --seconds 0 --json")["devices"]
    assert (len(gles["fallbacks"]), ref["fallbacks"]) == (1, [])
    cli("bench -d gles --no-fallback", code=3)


def test_profile_gives_each_kernels_rate_and_a_trace(cli):
    (kernel,) = cli("profile -d gles --runs 2 --trace trace.json --json")["kernels"]
    assert (kernel["calls"], kernel["nbytes"]) == (2, 48)
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert [event["ph"] for event in events] == ["M", "X", "X"]
    assert "GB/s" in cli("profile -d gles")


def test_tune_gives_both_times_and_the_file_and_does_not_search_twice(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_data_path", lambda name: tmp_path / name)
    store_of.cache_clear()
    try:
        found = cli("tune -d gles+gpu -s 99,6 --json")
        assert found["searched"] == len(json.loads(Path(found["file"]).read_text())["kernels"]) == 1
        assert min(found["before_seconds"], found["after_seconds"]) > 0
        assert "Searched 0 kernels" in cli("tune -d gles+gpu -s 99,6 --seconds 1")
    finally:
        store_of.cache_clear()
    cli("tune -d ref", code=3)
