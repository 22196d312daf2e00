"""What the samples cannot reach: every tile, constant weights, layouts and changing sizes."""

import numpy as np
import pytest

import opsx
from opsx.core.dtypes import INT32
from opsx.kernels.lowerings import linear
from opsx.kernels.schedules.contract import gpu, tiles
from opsx.ops.linear import _matmul

SHAPES = ["cl", "gles", "gles+gpu+floor"]


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def compiled(function, *arrays, device):
    """Return the plan of `function` on `device`, having checked its result against `ref`."""
    with opsx.prefer(device, fallback=False):
        plan = opsx.configure(opsx.jit(function), *arrays)
        actual = plan(*arrays)
    with opsx.prefer("ref"):
        expected = function(*arrays)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-5 * np.abs(expected).max())
    return plan


FLOAT_TILES = [tile for tile in tiles.TILES if not isinstance(tile, tiles.WarpTile)]


@pytest.mark.parametrize("tile", FLOAT_TILES, ids=str)
def test_each_tile_handles_edges_in_every_direction(tile, monkeypatch):
    # llvmpipe compiles quicker, but has too little shared memory for some.
    device = "cl+gpu" if tile.staged * 4 > 32_768 else "gles+gpu"
    monkeypatch.setattr(gpu, "choose_tile", lambda *_, **__: tile)
    depth = 2 * tile.depth + 4
    a, b = normal(tile.rows + 3, depth), normal(depth, tile.columns + 4)
    compiled(lambda a, b: a @ b, a, b, device=device)


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_a_large_gpu_gets_its_inner_loop_written_out(dtype, gles_like):
    a, b = (np.round(normal(*shape) * 20).astype(dtype) for shape in [(70, 300), (300, 45)])
    device = gles_like(compute_units=64)
    plan = opsx.configure(opsx.matmul, a, b, device=device)
    assert "for (int step" in plan.source
    assert "for (int k" not in plan.source
    np.testing.assert_array_equal(plan(a, b), opsx.matmul(a, b, device="ref"))


@pytest.mark.parametrize("device", SHAPES)
def test_operands_and_results_may_be_transposed(device):
    def scores(q, k):
        return opsx.transpose(
            opsx.transpose(q, (0, 2, 1)) @ opsx.transpose(k, (0, 2, 1)), (0, 2, 1)
        )

    compiled(scores, normal(2, 20, 9), normal(2, 13, 20), device=device)


@pytest.mark.parametrize("device", SHAPES)
def test_a_chain_of_layers_needs_no_kernel_between_them(device):
    first, middle, last = normal(24, 8, 1, 1), normal(24, 1, 3, 3), normal(2, 24, 1, 1)

    def block(x):
        x = opsx.relu(opsx.conv2d(opsx.transpose(x, (0, 3, 1, 2)), first, normal(24)))
        return opsx.conv2d(opsx.relu(opsx.conv2d(x, middle, padding=1, groups=24)), last)

    source = compiled(block, normal(2, 7, 5, 8), device=device).source
    assert source.count("__kernel") + source.count("void main") == 3


@pytest.mark.parametrize(("side", "channels"), [(47, 48), (14, 160)], ids=["4x4", "2x2"])
def test_models_use_winograd_within_their_tolerance(side, channels, cl_on_cpu):
    weight, bias = normal(channels, channels, 3, 3), normal(channels)

    def layer(x):
        return opsx.relu(opsx.conv2d(x, weight, bias, padding=[(1, 1), (2, 0)]) + x)

    source = compiled(layer, normal(1, channels, side, side), device=cl_on_cpu).source
    assert "into_tiles" in source


@pytest.mark.parametrize("filled", [False, True], ids=["masked", "filled"])
@pytest.mark.parametrize(("parts", "tile"), [(1, 3), (3, 3), (5, 4)])
def test_a_gpu_may_split_the_depth_and_fill_up_ragged_operands(parts, tile, filled, monkeypatch):
    monkeypatch.setattr(tiles, "choose_parts", lambda *_: parts)
    monkeypatch.setattr(gpu, "choose_tile", lambda *_, **__: tiles.TILES[tile])
    monkeypatch.setattr(linear, "_WORTH_FILLING", 8 if filled else 999)
    a, b = normal(2, 67, 203), normal(2, 203, 37)
    source = compiled(lambda a, b: opsx.relu(a @ b), a, b, device="gles+gpu").source
    assert source.count("void main") == 1 + 2 * filled + (parts > 1)


@pytest.mark.parametrize("rows", [1, 17])
def test_a_cpu_streams_a_large_matrix_past_few_rows(rows):
    compiled(lambda a, b: a @ b, normal(rows, 1031), normal(1031, 1033), device="cl")


def test_a_vector_meets_a_large_matrix_in_one_pass(monkeypatch):
    monkeypatch.setattr(linear, "_LARGE_MATRIX", 1000)

    def both_ways(matrices, x):
        return opsx.transpose(matrices @ x, (0, 2, 1)) @ matrices

    plan = compiled(both_ways, normal(3, 21, 37), normal(37, 1), device="gles+gpu")
    assert "contract" not in plan.source


@pytest.mark.parametrize(
    ("shape", "multiplier", "taps", "options"),
    [
        ((2, 5, 19, 37), 1, (3, 3), {"padding": 1}),
        ((1, 9, 37, 20), 1, (5, 5), {"padding": [(2, 1), (1, 3)], "stride": 2}),
        ((1, 4, 3, 3), 2, (2, 3), {"padding": [(3, 0), (5, 4)], "dilation": 2}),
        ((1, 91, 93, 32), 1, (3, 3), {"padding": 1, "stride": 2}),
        ((2, 11, 16), 1, (4,), {"padding": [(0, 2)]}),
    ],
)
@pytest.mark.parametrize("channels_last", [True, False])
def test_depthwise_strips_end_in_the_padding(shape, multiplier, taps, options, channels_last):
    weight = normal(shape[-1] * multiplier, 1, *taps)
    weight.flat[0] = np.inf  # Times the padding, it is NaN.
    convolve = opsx.conv1d if len(taps) == 1 else opsx.conv2d

    axes = (0, -1, *range(1, len(shape) - 1))
    image = normal(*shape) if channels_last else normal(*shape).transpose(axes).copy()

    def layer(x):
        x = opsx.transpose(x, axes) if channels_last else x
        return opsx.relu(convolve(x, weight, groups=shape[-1], **options))

    with opsx.prefer("cl", fallback=False):
        actual = opsx.jit(layer)(image)
    with opsx.prefer("ref"):
        np.testing.assert_allclose(actual, layer(image), atol=1e-5)


@pytest.mark.parametrize(("side", "outputs"), [(7, 64), (13, 70), (16, 19)])
def test_a_lone_convolution_turns_its_tiles_on_a_cpu(side, outputs):
    operands = normal(2, 9, side, side + 1), normal(outputs, 9, 3, 3), normal(outputs)
    actual, expected = (opsx.conv2d(*operands, padding=1, device=name) for name in ("cl", "ref"))
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_a_kernel_for_even_sizes_is_not_reused_for_ragged_ones():
    for rows, depth, columns in [(128, 64, 128), (127, 64, 128), (128, 60, 128), (128, 64, 124)]:
        a, b = normal(rows, depth), normal(depth, columns)
        np.testing.assert_allclose(opsx.matmul(a, b, device="gles+gpu"), a @ b, atol=1e-4)


def test_eager_convolutions_never_use_winograd():
    plan = opsx.configure(opsx.conv2d, normal(1, 48, 47, 47), normal(48, 48, 3, 3), device="cl")
    assert "into_tiles" not in plan.source


def test_bytes_add_up_in_32_bits(any_backend):
    a, b = np.full((5, 300), 255, np.uint8), np.full((300, 7), -128, np.int8)
    np.testing.assert_array_equal(_matmul(a, b, INT32), np.full((5, 7), 255 * -128 * 300))


def test_float16_is_rounded_only_after_the_bias(any_backend):
    x, weight = np.full((1, 2), 256, np.float16), np.full((1, 2), 256, np.float16)
    weight[0, 1] = 1
    assert opsx.linear(x, weight, np.float16([-65_504])).item() == 288


@pytest.mark.parametrize("name", ["gles", "gles+gpu"])
def test_new_image_sizes_reuse_the_kernels(name, monkeypatch):
    weight = normal(8, 8, 3, 3)
    device, built = opsx.asarray(weight, device=name).device, []
    opsx.conv2d(normal(1, 8, 13, 11), weight, padding=1, device=name)
    build = device.build
    monkeypatch.setattr(device, "build", lambda kernels: built.extend(kernels) or build(kernels))
    for x in (normal(1, 8, 12, 16), normal(1, 8, 15, 10), normal(1, 8, 17, 17)):
        actual = opsx.conv2d(x, weight, padding=1, device=name)
        np.testing.assert_allclose(
            actual, opsx.conv2d(x, weight, padding=1, device="ref"), atol=1e-4
        )
    assert not built
