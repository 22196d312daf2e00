"""Ctrl-C at each place where Python could raise it: as a function starts, or a C function ends."""

import dataclasses
import gc
import itertools
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opsx
from opsx.backends.gles import egl
from tests.deployment.tools import layer, layer_file, noise


def interrupted(work, at):
    """Run `work` with an interrupt at one place, and tell whether it has that many."""
    places = itertools.count()

    def strike(frame, event, _):
        # Python drops an exception in a finaliser, and can guard no `__exit__` before it begins.
        name = frame.f_code.co_name
        if name == "__del__" or (name, event) == ("__exit__", "call"):
            return
        if event in ("call", "c_return") and next(places) == at:
            raise KeyboardInterrupt

    try:
        sys.setprofile(strike)
        work()
    except KeyboardInterrupt:
        pass
    finally:
        sys.setprofile(None)
    return next(places) > at


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_interrupt_anywhere_in_a_call_leaves_all_usable_and_loses_no_memory(device, pool):
    model, arrays = opsx.load(layer_file()), [noise(16, 8, seed=seed) for seed in range(2)]
    tensors = [opsx.asarray(array) for array in arrays]

    def work(which):
        x = tensors[which]
        return (x + x).numpy(), model.run({"x": x})["y"].numpy()

    work(0)
    pool.empty()
    before, other_thread = pool.allocated, ThreadPoolExecutor(1)
    for at in itertools.count():
        work(0)
        if not interrupted(lambda: work(1), at):
            break
        results = other_thread.submit(work, 0).result(60)
        np.testing.assert_array_equal(results, [2 * arrays[0], layer(arrays[0])], f"at {at}")
    assert at > 50
    work(0)  # A launch remembers its last buffers.
    gc.collect()
    pool.empty()
    assert pool.allocated == before


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_interrupt_while_compiling_leaves_the_model_usable(device):
    content, x = layer_file(), noise(16, 8)
    opsx.load(content).run({"x": x})
    for at in (int(1.6**power) for power in itertools.count(4)):
        model = opsx.load(content)
        struck = interrupted(lambda: model.run({"x": x}), at)  # noqa: B023
        np.testing.assert_array_equal(model.run({"x": x})["y"], layer(x))
        if not struck:
            break
    assert at > 1000


def test_an_interrupt_leaves_no_gl_work_behind_the_last_fence(monkeypatch):
    x, events = opsx.asarray(noise(8), device="gles"), []

    class Fence:
        def set(self):
            events.append("fence")

        def wait(self):
            pass

    def work():
        with x.device.lock:
            events.append("work")

    monkeypatch.setattr(x.device.lock, "_fence", Fence())
    for at in itertools.count():
        struck = interrupted(work, at)
        assert events[-1:] != ["work"], f"at {at}"
        assert not egl.current_context()
        if not struck:
            break
    assert at > 5


def test_an_interrupted_cl_launch_forgets_which_arguments_it_has_set(monkeypatch):
    from opsx.backends.cl.discovery import _PROBE

    first, second = (opsx.asarray(np.zeros(1, np.uint8), device="cl") for _ in range(2))
    device, reads = first.device, itertools.count()
    monkeypatch.setattr(device, "_remembers_arguments", True)

    class Table(list):
        def __getitem__(self, slot):
            # The launch has compared the argument and set it, and is about to remember it.
            if next(reads) == 2:
                raise KeyboardInterrupt
            return second.buffer

    with device.lock:
        kernel = dataclasses.replace(_PROBE, is_serial=False)  # A relay sets no arguments.
        launch = device.prepare(device.build([kernel])[0], kernel, 1, [bytes(4), 0])
        launch([first.buffer])
        with pytest.raises(KeyboardInterrupt):
            launch(Table())
        launch([first.buffer])
    assert (first.item(), second.item()) == (2, 0)
