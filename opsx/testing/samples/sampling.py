"""Resizing, and reading images at grids, boxes and offsets."""

import itertools

import opsx
from opsx.testing import (
    COMPOSITE,
    DTYPES,
    EXACT,
    FLOATS,
    Table,
    absolute,
    among,
    between,
    call,
    data,
    of_largest,
)

_IMAGE = data(2, 3, 7, 13)
_COORDINATES = (
    "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
    "tf_half_pixel_for_nn",
)  # fmt: skip
_CROP = {"coordinates": "tf_crop_and_resize", "roi": (0.25, -0.125, 0.75, 1.25), "fill": 1}

_NEAREST = [
    call(_IMAGE, scales=(2, 2), coordinates="asymmetric", rounding="floor"),
    call(data(1, 16, 8, 32), (16, 64)),
    *(call(_IMAGE, scales=(0.875, 2.5), coordinates=name) for name in _COORDINATES),
    *(
        call(_IMAGE, (14, 5), coordinates="asymmetric", rounding=name)
        for name in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
    ),
    call(data(2, 7, 13, 3), (1, 20), axes=(1, 2), coordinates="pytorch_half_pixel"),
    call(_IMAGE, (9, 9), aspect="not_larger"),
    call(_IMAGE, (9, 9), aspect="not_smaller"),
    call(_IMAGE, (4, 12), **_CROP),
    # The product of an index and a size is beyond 32 bits.
    call(data(50_021), (70_001,)),
    call(_IMAGE, (7, 13)),
    call(_IMAGE, (0, 5)),
]

_SMOOTH = [
    call(_IMAGE, scales=(2, 2), mode="linear"),
    *(call(_IMAGE, scales=(1.75, 0.5), mode="linear", coordinates=c) for c in _COORDINATES[:5]),
    call(data(1, 2, 5, 64), scales=(2, 2), mode="linear"),
    call(data(1, 2, 5, 32), (20, 128), mode="linear", coordinates="asymmetric"),
    call(data(2, 7, 13, 16), (11, 20), axes=(1, 2), mode="linear"),
    call(data(1, 2, 3, 4, 5), (5, 3, 9), mode="linear"),
    call(data(2, 3, 4, 5), (3, 5, 3, 9), mode="linear"),
    call(data(50_021), (70_001,), mode="linear"),
    call(_IMAGE, (4, 12), mode="linear", **_CROP),
    call(_IMAGE, (3, 29), mode="linear", antialias=True, exclude_outside=True),
    call(_IMAGE, (3, 4), mode="linear", antialias=True),
    call(_IMAGE, (16, 9), mode="cubic"),
    call(_IMAGE, (16, 9), mode="cubic", coordinates="align_corners"),
    call(_IMAGE, (16, 9), mode="cubic", cubic_a=-0.5, exclude_outside=True),
    call(_IMAGE, (3, 5), mode="cubic", antialias=True),
]

_RESIZES = [
    *(sample.only(*DTYPES).within(EXACT) for sample in _NEAREST),
    *_SMOOTH,
    call(data(1, 2, 5, 7, values=between(0, 255)), scales=(2, 4), mode="linear").only("uint8"),
    call(_IMAGE).fails(opsx.ArgumentError),
    call(_IMAGE, scales=(2, 0)).fails(opsx.ArgumentError),
    call(_IMAGE, (4, 4), axes=(1,)).fails(opsx.ArgumentError),
    call(_IMAGE, (4, 4), mode="bilinear").fails(opsx.ArgumentError),
    call(data(1, 0, 3), (4, 4)).fails(opsx.ArgumentError),
]

# Places in 64ths are exact in every dtype, so that all devices pick the same neighbours.
_PLACES = among(*(step / 64 for step in range(-160, 161)))
_PADDINGS = itertools.product(("zeros", "border", "reflection"), (False, True))

_GRIDS = [
    *(
        call(_IMAGE, data(2, 5, 11, 2, values=_PLACES), mode, padding, align)
        for padding, align in _PADDINGS
        for mode in ("linear", "nearest", "cubic")
    ),
    call(data(1, 2, 3, 4, 5), data(1, 3, 2, 7, 3, values=_PLACES)),
    call(data(1, 2, 1, 1), data(1, 3, 2, 2, values=_PLACES), "linear", "reflection", True),
    call(_IMAGE, data(2, 0, 3, 2, values=_PLACES)),
    call(_IMAGE, data(2, 5, 11, 3)).fails(opsx.ArgumentError),
]

_AFFINE = [
    call(data(2, 2, 3), (2, 3, 5, 7)),
    call(data(2, 2, 3), (2, 3, 5, 7), True),
    call(data(1, 3, 4), (1, 1, 3, 1, 5)),
    call(data(1, 3, 4), (1, 1, 3, 5)).fails(opsx.ArgumentError),
]

_BOXES = [[1, 0.5, 9, 6.5], [0, 0, 13, 7], [-3, -2, 4.25, 3], [8, 5, 16, 9], [2, 2, 2, 2]]
_ROIS = (
    _IMAGE,
    data(5, 4, values=lambda *_: _BOXES),
    data(5, dtype="int64", values=between(0, 1)),
)

_ALIGNED = [
    call(*_ROIS, (3, 4), sampling_ratio=2),
    call(*_ROIS, (3, 2)),
    call(*_ROIS, 2, aligned=False, spatial_scale=0.5),
    call(*_ROIS, (3, 2), mode="max"),
    call(*_ROIS, (2, 4), mode="max", sampling_ratio=1, aligned=False),
    call(_IMAGE, data(0, 4), data(0, dtype="int64"), 2),
    call(*_ROIS[:2], data(5, dtype="int64", values=among(2)), 2).fails(IndexError),
    call(_IMAGE, data(5, 5), _ROIS[2], 2).fails(opsx.ArgumentError),
]

_DEFORMED = [
    call(data(2, 4, 5, 7), data(2, 12, 4, 5, values=_PLACES), data(3, 4, 2, 3), data(3)),
    call(
        *(data(1, 4, 5, 7), data(1, 36, 3, 4, values=_PLACES), data(6, 2, 3, 3)),
        mask=data(1, 18, 3, 4),
        stride=2,
        padding=1,
        groups=2,
    ),
    call(data(1, 4, 5, 7), data(1, 12, 4, 4), data(3, 4, 2, 3)).fails(opsx.ArgumentError),
]

# A weighted sum may cancel in a whole row, so its error follows the size of the inputs.
_INTERPOLATED = COMPOSITE + absolute(2e-6)

TABLES = [
    Table(opsx.resize, _RESIZES, FLOATS, _INTERPOLATED),
    Table(opsx.grid_sample, _GRIDS, FLOATS, _INTERPOLATED, special=None),
    Table(opsx.affine_grid, _AFFINE, FLOATS, _INTERPOLATED, special=None),
    Table(opsx.roi_align, _ALIGNED, FLOATS, _INTERPOLATED, special=None),
    Table(opsx.deform_conv, _DEFORMED, FLOATS, COMPOSITE + of_largest(1e-6, None), special=None),
]
