"""Which device a call goes to when nobody names one."""

import re

import numpy as np
import pytest

import opsx


@pytest.fixture(autouse=True)
def no_default_device(monkeypatch):
    monkeypatch.delenv("OPSX_DEVICE", raising=False)


def device_that_ran(function, *args):
    with opsx.profile() as profile:
        function(*args)
    return profile.records[-1].device


def test_a_tiny_array_stays_on_the_host_and_a_large_one_does_not():
    for size, backend in (16, "ref"), (2**22, "cl"), (24, "ref"):
        x = np.ones(size, np.float32)
        assert device_that_ran(opsx.prelu, x, 0.5).startswith(backend)


def test_explain_gives_each_expected_time_and_the_least_wins():
    story = opsx.explain(opsx.matmul, *[np.ones((512, 512), np.float32)] * 2)
    rows = re.findall(r"^(.) \S+ .*expected to take ([\d,]+)", story, re.M)
    times = {int(time.replace(",", "")): mark for mark, time in rows}
    assert times[min(times)] == "*"
    assert len(rows) == len(opsx.devices())
    assert "copies included" in story


def test_a_preference_a_tensor_or_a_plan_outranks_the_cost():
    x, best = np.ones(4, np.float32), opsx.devices()[0]
    with opsx.prefer("gles"):
        assert device_that_ran(opsx.prelu, x, 0.5).startswith("gles")
    assert device_that_ran(opsx.prelu, opsx.asarray(x), 0.5) == best.id
    assert opsx.configure(opsx.prelu, x, 0.5).device is best
