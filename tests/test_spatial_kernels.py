"""Pooling, resampling and attention take few kernels, in any layout and at any image size."""

import numpy as np
import pytest

import opsx
from opsx.plugin import Array, op

HOT = {
    "max_pool": lambda x: opsx.max_pool2d(x, 3, 2, ceil_mode=True),
    "avg_pool": lambda x: opsx.avg_pool2d(x, 3, 2, "same", count_include_pad=False),
    "nearest": lambda x: opsx.resize(x, scales=(2, 2)),
    "linear": lambda x: opsx.resize(x, scales=(2, 1.5), mode="linear"),
    "cubic": lambda x: opsx.resize(x, scales=(2, 1.5), mode="cubic"),
}


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def kernels(plan):
    return plan.source.count("void main") + plan.source.count("__kernel")


def channels_last(function):
    @op
    def turned(x: Array) -> Array:
        return opsx.transpose(function(opsx.transpose(x, (0, 3, 1, 2))), (0, 2, 3, 1))

    return turned


@pytest.mark.parametrize("name", HOT)
def test_a_channels_last_image_takes_one_kernel(name):
    x, turned = normal(1, 9, 14, 16), channels_last(HOT[name])
    plan = opsx.configure(turned, x, device="gles", fallback=False)
    assert kernels(plan) == 1
    np.testing.assert_allclose(plan(x), turned(x, device="ref"), atol=2e-6)


@pytest.mark.parametrize("name", HOT)
def test_a_new_image_size_is_not_traced_again(name):
    traces = []
    turned = channels_last(lambda x: traces.append(x.shape) or HOT[name](x))
    spec = opsx.TensorSpec((1, "height", "width", 16), "float32")
    plan = opsx.configure(turned, spec, device="gles", fallback=False)
    plan(normal(1, 20, 30, 16))
    before, x = len(traces), normal(1, 34, 46, 16)
    y = plan(x)
    assert len(traces) == before
    np.testing.assert_allclose(y, turned(x, device="ref"), atol=2e-6)


@pytest.mark.parametrize("device", ["cl", "gles+gpu"])
def test_attention_over_many_tiles_is_one_kernel(device):
    query, key, value = normal(3, 1, 2, 300, 24)
    # Whole tiles at the start of each row are hidden, and the first queries see nothing at all.
    mask = np.arange(300) >= 140
    arguments = query, key, value, mask
    plan = opsx.configure(opsx.attention, *arguments, causal=True, device=device, fallback=False)
    assert kernels(plan) == 1
    expected = opsx.attention(*arguments, causal=True, device="ref")
    assert not expected[:, :, :140].any()
    np.testing.assert_allclose(plan(*arguments), expected, atol=3e-6)


def test_attention_takes_the_largest_tiles_when_there_are_many_queries():
    query, key, value = normal(3, 16, 8, 70, 32)
    y = opsx.attention(query, key, value, device="gles+gpu")
    np.testing.assert_allclose(y, opsx.attention(query, key, value, device="ref"), atol=3e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "linear", "coordinates": "align_corners"},
        {"mode": "cubic", "exclude_outside": True},
    ],
)
def test_rows_of_any_width_are_resized_without_spreading_an_infinity(options):
    x = normal(1, 3, 7, 701)
    x[0, 1, 3, 350] = np.inf
    for sizes in (13, 1401), (5, 701 // 7), (4, 333), *((4, 16 * n) for n in (13, 17, 37)):
        y = opsx.resize(x, sizes, **options, device="cl")
        np.testing.assert_allclose(y, opsx.resize(x, sizes, **options, device="ref"), atol=3e-6)


@pytest.mark.parametrize(("device", "channels"), [("cl", 21), ("gles+gpu+floor", 12), ("gles", 11)])
@pytest.mark.parametrize("turn", [False, True])
def test_a_grid_samples_many_channels_and_reads_nothing_for_places_outside(device, channels, turn):
    @op
    def sample(x: Array, grid: Array) -> Array:
        if not turn:
            return opsx.grid_sample(x, grid)
        return channels_last(lambda image: opsx.grid_sample(image, grid, "cubic"))(x)

    x, grid = normal(2, channels, 9, 15), np.round(normal(2, 5, 7, 2) * 64) / 64
    x[:, :, 0, 0], grid[0, 0, :4, 0] = np.inf, [np.nan, np.inf, -np.inf, 1e30]
    x = x.transpose(0, 2, 3, 1).copy() if turn else x
    expected = sample(x, grid, device="ref")
    assert np.isfinite(expected).mean() > 0.9
    np.testing.assert_allclose(sample(x, grid, device=device), expected, atol=3e-6)


@pytest.mark.parametrize("device", ["cl", "gles"])
@pytest.mark.parametrize("padding", ["border", "reflection"])
def test_a_cubic_sample_at_no_finite_place_is_zero(device, padding):
    grid = np.float32([[[[np.nan, 0], [0, np.inf], [-np.inf, 0], [3e38, 0]]]])
    with opsx.prefer(device, fallback=False):
        assert not opsx.grid_sample(normal(1, 2, 3, 4), grid, "cubic", padding).any()


@pytest.mark.parametrize(
    ("pool", "shape"),
    [
        (lambda x: opsx.max_pool2d(x, 3, 2, 1, dilation=2, ceil_mode=True), (1, 2, 91, 301)),
        (lambda x: opsx.avg_pool3d(x, 3, 1, 1, count_include_pad=False), (2, 1, 3, 70, 67)),
        (lambda x: opsx.max_pool1d(x, 5, 3, 2), (2, 7, 1301)),
    ],
)
def test_an_image_of_several_bands_is_pooled(pool, shape):
    x = normal(*shape)
    x.flat[4000] = np.nan
    y, expected = (pool(opsx.asarray(x, device=device)) for device in ("cl", "ref"))
    np.testing.assert_allclose(y, expected, atol=1e-6)


def test_elements_are_gathered_from_rows_beyond_the_cache():
    x, places = normal(601, 1009), np.random.default_rng(1).integers(-1009, 1009, (601, 300))
    y = opsx.gather_elements(x, places, 1, device="cl")
    np.testing.assert_array_equal(y, np.take_along_axis(x, places, 1))
