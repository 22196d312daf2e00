"""Schedules that only a large tensor chooses give the same results as NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opsx

DEVICES = ["cl", "gles+gpu+floor"]


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def softmax(x, axis):
    powers = np.exp(x.astype(np.float64))
    return powers / powers.sum(axis, keepdims=True)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("shape", "axis"), [((67, 1003), 1), ((9001, 19), 1), ((300, 1027), 0)])
def test_softmax_of_rows_that_are_held_between_passes(device, shape, axis):
    x = noise(*shape)
    assert_allclose(opsx.softmax(x, axis, device=device), softmax(x, axis), rtol=1e-5)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("shape", "axes"), [((3001, 181), 0), ((37, 23, 1100), (0, 2))])
def test_sums_in_parts_leave_nothing_out(device, shape, axes):
    x = (noise(*shape) * 100).astype(np.int32)
    assert_array_equal(opsx.sum(x, axes, device=device), x.sum(axes))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("dtype", "width"), [("float32", 67), ("float32", 523), ("int64", 67)])
def test_planes_of_odd_sizes_are_transposed(device, dtype, width):
    x = np.arange(3 * 131 * width, dtype=dtype).reshape(3, 131, width)
    assert_array_equal(opsx.transpose(x, (0, 2, 1), device=device), x.transpose(0, 2, 1))


def test_a_tensor_beyond_the_caches_is_streamed_whole():
    x = noise(2**23 + 1029)
    cpu = next(each for each in opsx.devices() if (each.backend, each.kind) == ("cl", "cpu"))
    tensor = opsx.asarray(x, device=cpu)
    assert "STREAM(" in opsx.configure(opsx.tanh, tensor).source
    assert_allclose(opsx.tanh(tensor).numpy(), np.tanh(x), rtol=1e-5)


@pytest.mark.parametrize("name", ["max", "min"])
def test_a_nan_of_any_sign_and_payload_wins(any_backend, name):
    nans = np.uint32([0x7F80_0001, 0x7FFF_FFFF, 0xFF80_0001, 0xFFFF_FFFF]).view(np.float32)
    x = np.float32([[np.inf, -np.inf, 1, 0]] * 4 + [[np.inf] * 4, [-np.inf] * 4, [-2, -1, -3, -4]])
    x[:4, 2] = nans
    with np.errstate(invalid="ignore"):
        assert_array_equal(getattr(opsx, name)(x, 1), getattr(np, name)(x, 1))


@pytest.mark.parametrize("device", ["cl+floor", "gles+gpu+floor"])
@pytest.mark.parametrize(
    ("op", "dtype", "shapes", "options"),
    [
        (opsx.matmul, "float16", [(12_000, 4096), (4096, 1)], {}),
        (opsx.matmul, "float16", [(1, 4096), (4096, 12_000)], {}),
        (opsx.matmul, "float32", [(40, 1, 64, 2048), (2, 2048, 1024)], {}),
        (opsx.resize, "float16", [(200, 16, 128, 128)], {"sizes": (99, 99), "mode": "linear"}),
    ],
)
def test_a_shortcut_needs_no_larger_buffer_than_the_device_has(device, op, dtype, shapes, options):
    specs = [opsx.TensorSpec(shape, dtype) for shape in shapes]
    status = opsx.validate(op, *specs, **options, device=device)
    assert status, status.reason


@pytest.mark.parametrize("shape", [(8193, 1), (128, 128), (151, 257)])
def test_a_map_that_outgrows_the_address_cache_covers_every_element(shape, gles_like):
    device = gles_like(mapped_bytes=64, compute_units=1)
    x = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    for other in (x[::-1].copy(), x[1]):
        plan = opsx.configure(opsx.subtract, x, other, device=device)
        assert "for (int i" in plan.source
        np.testing.assert_array_equal(plan(x, other), x - other)
