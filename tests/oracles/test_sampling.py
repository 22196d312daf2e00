"""Resizing and sampling agree with PyTorch and with ONNX."""

import numpy as np
import pytest
from onnx_node import run_node
from oracle import check_oracle, in_torch

import opsx

FLOAT32 = [np.dtype("float32")]


def test_resize_matches_the_onnx_reference():
    names = {
        "coordinates": "coordinate_transformation_mode",
        "rounding": "nearest_mode",
        "cubic_a": "cubic_coeff_a",
        "aspect": "keep_aspect_ratio_policy",
    }

    def resize(x, sizes=None, *, scales=None, axes=None, roi=None, fill=0, **options):
        return run_node(
            "Resize",
            [x, roi and np.float64(roi), scales and np.float32(scales), sizes and np.int64(sizes)],
            engine="reference",
            axes=axes or range(x.ndim - len(sizes or scales), x.ndim),
            extrapolation_value=float(fill),
            **{names.get(name, name): item for name, item in options.items()},
        )

    def accepts(x, *_, coordinates=None, **__):
        return x.size < 10_000 and coordinates != "tf_half_pixel_for_nn"

    dtypes = [*FLOAT32, np.dtype("uint8")]
    check_oracle(opsx.resize, resize, dtypes=dtypes, accepts=accepts, special=False)


@pytest.mark.parametrize(("old", "new"), [(7, 20), (20, 7), (50_021, 70_001)])
def test_nearest_indices_are_exact(old, new):
    picked = opsx.resize(
        np.arange(old), [new], coordinates="tf_half_pixel_for_nn", rounding="floor", device="ref"
    )
    assert picked.tolist() == [(2 * i + 1) * old // (2 * new) for i in range(new)]


def test_a_float32_scale_means_the_fraction_that_was_written():
    assert opsx.resize(np.zeros(10), scales=np.float32([0.7]), device="ref").shape == (7,)


def test_grid_sample_matches_torch():
    @in_torch
    def sample(torch, x, grid, mode="linear", padding="zeros", align=False):
        mode = mode if mode == "nearest" else f"bi{mode}"
        return torch.nn.functional.grid_sample(x, grid, mode, padding, align)

    check_oracle(opsx.grid_sample, sample)


def test_affine_grid_matches_torch():
    @in_torch
    def grid(torch, theta, size, align=False):
        return torch.nn.functional.affine_grid(theta, size, align)

    check_oracle(opsx.affine_grid, grid)


def test_roi_align_matches_the_onnx_reference():
    def align(x, boxes, images, size, *, aligned=True, **options):
        height, width = np.broadcast_to(size, 2).tolist()
        return run_node(
            "RoiAlign",
            [x, boxes, images],
            engine="reference",
            output_height=height,
            output_width=width,
            coordinate_transformation_mode="half_pixel" if aligned else "output_half_pixel",
            **options,
        )

    check_oracle(opsx.roi_align, align, dtypes=FLOAT32)


def test_deform_conv_matches_the_onnx_reference():
    def convolve(x, offset, weight, bias=None, mask=None, stride=1, padding=0, groups=1):
        return run_node(
            "DeformConv",
            [x, weight, offset, bias, mask],
            engine="reference",
            strides=[stride] * 2,
            pads=[padding] * 4,
            group=groups,
            offset_group=offset.shape[1] // (2 * weight[0, 0].size),
        )

    check_oracle(opsx.deform_conv, convolve, dtypes=FLOAT32)
