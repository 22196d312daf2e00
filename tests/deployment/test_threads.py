"""Threads that share devices, plans, models and tensors."""

import queue
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opsx
from opsx.runtime.cache import Cache
from tests.deployment.tools import in_new_process, layer, layer_file, noise


@pytest.fixture
def threads():
    """Eight threads that switch as often as Python lets them."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    with ThreadPoolExecutor(8) as executor:
        yield executor
    sys.setswitchinterval(interval)


def test_eight_threads_share_a_plan_a_function_and_a_model(device, threads):
    plan = opsx.configure(opsx.multiply, opsx.TensorSpec(("n", 8), "float32"), 1.0)
    function, model = opsx.jit(lambda x, by: opsx.sum(x * by, 0) + by), opsx.load(layer_file())
    shared = opsx.asarray(common := noise(4, 8))

    def work(seed):
        x, by = noise(16 + seed % 3 * 16, 8, seed=seed), float(seed)
        tensor = opsx.asarray(x, device=device)
        np.testing.assert_array_equal(plan(tensor, by), x * by)
        np.testing.assert_array_equal(function(shared, by), (common * by).sum(0) + by)
        np.testing.assert_array_equal(model.run({"x": x})["y"], layer(x))
        np.testing.assert_array_equal(tensor + tensor, x + x)

    list(threads.map(work, range(200)))


def test_a_tensor_is_made_used_and_freed_on_different_threads(device, pool, threads):
    passed, before = queue.SimpleQueue(), pool.allocated

    def work(seed):
        passed.put((seed, opsx.asarray(noise(64, seed=seed), device=device)))
        seed, tensor = passed.get()
        np.testing.assert_array_equal(tensor + tensor, 2 * noise(64, seed=seed))
        if seed % 16 == 0:
            pool.empty()

    list(threads.map(work, range(400)))
    pool.empty()
    assert pool.allocated == before


@pytest.mark.parametrize("lasting", [True, False], ids=["lasting", "new"])
def test_a_thread_sees_the_work_that_another_has_only_enqueued(device, lasting):
    zeros = opsx.asarray(np.zeros(2**26 if device.kind == "gpu" else 2**12, np.float32))

    def on(executor, job):
        with ThreadPoolExecutor(1) as new:
            return (executor if lasting else new).submit(job).result()

    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        for n in range(1, 21):
            total = on(first, lambda n=n: zeros + n + n + n + n)
            assert on(second, lambda total=total: total[-1].item()) == 4 * n
            first, second = second, first


def test_a_context_that_is_released_without_waiting_is_awaited_by_the_next_thread():
    code = """
        from concurrent.futures import ThreadPoolExecutor
        from opsx.backends.gles import egl, fence
        egl._SLOW_TO_RELEASE, calls, Fence = b"", [], fence.Fence
        for name in "set", "wait":
            def record(self, name=name, method=getattr(Fence, name)):
                method(self)
                calls.append(name if self._sync else "nothing")
            setattr(Fence, name, record)
        x = opsx.asarray(np.ones(8, np.float32), device="gles")
        x + x
        calls.clear()
        with x.device.lock:
            y = x + x + x
        print(ThreadPoolExecutor(1).submit(y.numpy).result()[0], *calls)
    """
    assert in_new_process(code, "gles") == "3.0 set wait set"


def test_threads_may_race_to_the_very_first_call(device):
    code = """
        from concurrent.futures import ThreadPoolExecutor
        sys.setswitchinterval(1e-5)
        x, content = noise(16, 8), layer_file()
        jobs = [lambda: opsx.load(content).run({"x": x})["y"], lambda: opsx.relu(layer(x))] * 4
        results = ThreadPoolExecutor(8).map(lambda job: job(), jobs)
        print(all(np.array_equal(y, layer(x)) for y in results))
    """
    assert in_new_process(code, device) == "True"


def test_a_cache_keeps_its_bound_under_threads(threads):
    cache = Cache(8)
    list(threads.map(lambda start: [cache.put(start + n, n) for n in range(5000)], range(8)))
    assert 0 < len(cache) <= 8
