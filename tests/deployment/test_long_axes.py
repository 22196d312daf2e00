"""Axes beyond llvmpipe's loop cap and a device's group count, and work beyond a watchdog."""

import dataclasses

import numpy as np
import pytest

import opsx
from opsx.backends.watchdog import heed_watchdog
from opsx.runtime.registry import registry
from opsx.runtime.steps import KernelStep
from tests.deployment.tools import noise

LONG = 300_007


def _boxes(count):
    """Pairs of equal boxes in a row, so that every other one is suppressed."""
    left = np.arange(count, dtype=np.float32) // 2
    boxes = np.stack([0 * left, left, 0 * left + 1, left + 1], -1)
    return boxes[None], -np.arange(count, dtype=np.float32)[None, None]


def _places(count, height):
    return np.random.default_rng(1).integers(0, height, (count, 1), np.int32)


CASES = {
    "sum of rows": lambda: (opsx.sum, noise(2, 8 * LONG), 1),
    "sum of columns": lambda: (opsx.sum, noise(LONG, 5), 0),
    "sum of bytes": lambda: (opsx.sum, noise(3, LONG, 3).astype(np.int8), (0, 1)),
    "argmax": lambda: (opsx.argmax, np.arange(8 * LONG, dtype=np.float32), 0),
    "softmax": lambda: (opsx.softmax, noise(LONG, 2), 0),
    "cumsum of rows": lambda: (opsx.cumsum, noise(8 * LONG), 0),
    "cumsum of columns": lambda: (opsx.cumsum, noise(LONG, 3), 0),
    "argsort": lambda: (opsx.argsort, noise(LONG)),
    "matmul": lambda: (opsx.matmul, noise(5, LONG), noise(LONG, 3, seed=1)),
    "matmul in one piece": lambda: (opsx.matmul, noise(9, 16383), noise(16383, 33, seed=1)),
    "convolution": lambda: (opsx.conv1d, noise(1, 1, 70_010), noise(2, 1, 70_001, seed=1)),
    "convolution in one piece": lambda: (opsx.conv1d, noise(1, 1, 16_400), noise(9, 1, 16_383)),
    "pooling": lambda: (opsx.avg_pool1d, noise(1, 1, LONG) + 3, 100_000),
    "attention": lambda: (opsx.attention, noise(1, 2, 4), noise(1, LONG, 4), noise(1, LONG, 4) + 3),
    "suppression": lambda: (opsx.non_max_suppression, *_boxes(3000), 10**6, 0.5),
    "scatter": lambda: (
        lambda *arrays, device: opsx.scatter_nd(*arrays, reduction="add", device=device),
        *(noise(2, 3), _places(LONG, 2), noise(LONG, 3)),
    ),
}


@pytest.mark.parametrize("shape", ["", "+gpu+floor+watchdog"])
@pytest.mark.parametrize("case", CASES)
def test_a_very_long_axis_is_computed_whole(device, case, shape):
    if device.backend == "cl" and device.kind == "cpu":
        pytest.skip("PoCL has no cap on loops")
    op, *arguments = CASES[case]()
    result, expected = (op(*arguments, device=each) for each in (device.id + shape, "ref"))
    tolerance = 1e-4 * (case in ("softmax", "attention", "pooling"))
    np.testing.assert_allclose(result, expected, rtol=tolerance, strict=True)


def test_more_groups_than_a_dispatch_takes_are_all_run(device):
    few = registry().find(f"{device}+gpu+floor+floor")
    few.capabilities = dataclasses.replace(few.capabilities, max_groups=7)
    x = noise(100_003)
    np.testing.assert_array_equal(opsx.add(x, x, device=few), x + x)


def spec(*shape, dtype="float32"):
    return opsx.TensorSpec(shape, dtype)


def test_a_tensor_over_the_block_size_is_refused_by_validate(device):
    status = opsx.validate(opsx.relu, spec(2**25 + 1), device=f"{device}+floor")
    assert "134,217,728 bytes" in status.reason


@pytest.mark.parametrize("x", [spec(2**31, dtype="uint8"), spec(2**16, 2**16, dtype="bool")])
def test_2_to_the_31_elements_are_refused_by_validate(device, x):
    assert "Split the batch" in opsx.validate(opsx.equal, x, x, device=device).reason


HEAVY = {
    "map": (opsx.erf, spec(2**25)),
    "sum": (opsx.sum, spec(2**25)),
    "softmax": (opsx.softmax, spec(32, 2**20)),
    "cumsum": (opsx.cumsum, spec(2**25)),
    "sort": (opsx.argsort, spec(2**22)),
    "matmul": (opsx.matmul, spec(2048, 2048), spec(2048, 2048)),
    "deep matmul": (opsx.matmul, spec(512, 16383), spec(16383, 512)),
    "convolution": (opsx.conv2d, spec(1, 256, 128, 128), spec(256, 256, 3, 3)),
    "attention": (opsx.attention, *[spec(8, 2048, 64)] * 3),
    "scatter": (opsx.scatter_nd, spec(64, 256), spec(2**16, 1, dtype="int32"), spec(2**16, 256)),
    "suppression": (opsx.ops.detection._select, spec(1, 4000, 4), spec(1, 1, 4000), 100, 0.5),
}


def kernel_steps(op, *specs, device):
    with opsx.runtime.programs.unbuilt():
        executable = opsx.configure(op, *specs, device=device)._configured.prepare().executable
    steps = executable.blueprint.steps
    return executable, [step for step in steps if isinstance(step, KernelStep)]


@pytest.mark.parametrize("case", HEAVY)
def test_no_group_is_too_long_for_a_watchdog(case):
    device = registry().find("gles+gpu+floor+watchdog")
    executable, steps = kernel_steps(*HEAVY[case], device=device)
    works = [executable.size(step.call.group_work) for step in steps]
    assert 0 < min(works) <= max(works) <= 2 * device.capabilities.max_dispatch_work


def test_a_watchdog_gets_short_dispatches_and_other_devices_one(device, monkeypatch):
    a, watched = noise(512, 512), registry().find(f"{device}+gpu+watchdog")
    flushes = []
    monkeypatch.setattr(watched, "flush", lambda: flushes.append(1))
    np.testing.assert_array_equal(opsx.matmul(a, a, device=watched), a @ a)
    assert len(flushes) > 512**3 / watched.capabilities.max_dispatch_work
    executable, steps = kernel_steps(opsx.matmul, a, a, device=f"{device}+gpu")
    assert len(executable.ready()) == len(steps)


@pytest.mark.parametrize(
    ("name", "watched"),
    [
        *((name, True) for name in ("V3D 4.2", "Mali-G52 (Panfrost)", "Adreno (TM) 640", "FD630")),
        *((name, False) for name in ("NVIDIA H100 80GB HBM3/PCIe/SSE2", "AMD Radeon RX 7600")),
    ],
)
def test_small_gpus_are_taken_to_have_a_watchdog(name, watched):
    assert bool(heed_watchdog(name, opsx.Capabilities()).max_dispatch_work) is watched
