"""Full memory, lost devices, and what long-lived objects hold on to."""

import gc
import weakref

import numpy as np
import pytest

import opsx
from opsx.runtime.cache import Cache
from tests.deployment import soak
from tests.deployment.tools import layer, layer_file, noise

MIB = 2**20


def mebibyte(number=1):
    return opsx.asarray(np.full(MIB // 4, number, np.float32))


def test_full_memory_gives_the_sizes_and_harms_nothing(pool):
    before = pool.allocated
    pool.limit, kept = before + 4 * MIB, [mebibyte(n) for n in range(4)]
    for attempt in (mebibyte, lambda: kept[0] + kept[1]):
        with pytest.raises(opsx.OutOfMemoryError, match=f"{MIB:,} bytes.* {before + 4 * MIB:,}"):
            attempt()
    assert [set(x.numpy()) for x in kept] == [{0}, {1}, {2}, {3}]
    del kept[0]
    assert set((kept[0] + kept[1]).numpy()) == {3}


@pytest.mark.parametrize("limit", ["1GB", -1, float("nan")])
def test_a_limit_that_is_no_size_is_refused_at_once(pool, limit):
    with pytest.raises(opsx.ArgumentError, match="number of bytes"):
        pool.limit = limit
    assert pool.limit is None


def test_idle_buffers_and_dead_cycles_make_room(pool):
    pool.limit = pool.allocated + 4 * MIB
    gc.disable()
    try:
        cycle = [mebibyte(), mebibyte()]
        cycle.append(cycle)
        del cycle
        mebibyte()
        assert opsx.asarray(np.ones(MIB, np.float32)).numpy().all()
    finally:
        gc.enable()


def test_a_model_recovers_from_a_lack_of_memory_at_any_point(pool):
    x, start, failures = noise(16, 8), pool.allocated, 0
    for room in range(0, 4096, 256):
        model, pool.limit = opsx.load(layer_file()), start + room
        try:
            model.run({"x": x})
        except opsx.OutOfMemoryError:
            failures += 1
        pool.limit = None
        np.testing.assert_array_equal(model.run({"x": x})["y"], layer(x))
    assert 0 < failures < 16


def test_a_reset_gl_device_raises_from_then_on(device, monkeypatch):
    if device.backend != "gles":
        pytest.skip("OpenCL reports a lost device as the error of any call")
    x, reports = mebibyte(), [0x8253]
    monkeypatch.setattr(device, "_lost", [])
    monkeypatch.setattr(device, "_was_reset", lambda: reports and reports.pop())
    for use in (x.numpy, x.numpy, opsx.synchronize):
        with pytest.raises(opsx.DeviceError, match="was reset"):
            use()


def test_a_plan_does_not_keep_what_it_was_configured_with(device):
    x, out = mebibyte(), mebibyte()
    plan, alive = opsx.configure(opsx.add, x, x, out=out), [weakref.ref(x), weakref.ref(out)]
    del x, out
    gc.collect()
    assert [each() for each in alive] == [None, None]
    assert set(plan(mebibyte(), mebibyte()).numpy()) == {2}


def test_a_function_keeps_one_copy_of_its_weights_for_all_shapes(device):
    weight = noise(64)
    function = opsx.jit(lambda x: x * weight)
    plans = [opsx.configure(function, opsx.TensorSpec((n, 64), "float32")) for n in (2, 3)]
    weight += 1
    np.testing.assert_array_equal(function(noise(4, 64)), noise(4, 64) * weight)
    executables = [plan._configured.prepare().executable for plan in plans]
    assert len({id(x) for each in executables for x in each.blueprint.constants.values()}) == 1


def test_a_cache_keeps_what_is_used():
    cache = Cache(3)
    cache.put("hot", 1)
    for number in range(10):
        cache.put(number, number)
        assert cache.use("hot") == 1
    assert set(cache) == {8, 9, "hot"}


def test_memory_stays_flat_over_many_calls(device):
    soak.check(soak.repeated_calls, device, 4000)


def test_memory_stays_flat_over_many_shapes(device):
    soak.check(soak.distinct_shapes, device, 2200)
