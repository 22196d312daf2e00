"""Layout, slicing and creation on ref, against NumPy and PyTorch."""

import itertools

import numpy as np
import pytest
from oracle import check_oracle, in_torch

import opsx


def pad(x, pad_width, mode="constant", **value):
    widths = np.broadcast_to(pad_width, (x.ndim, 2))
    x = x[tuple(slice(max(-a, 0), min(b, 0) or None) for a, b in widths)]
    return np.pad(x, np.maximum(widths, 0), mode, **value) if x.ndim else x


def strided_slice(x, starts, stops, steps=None, axes=None):
    bounds = [b if isinstance(b, tuple) else (b,) * x.ndim for b in (starts, stops, steps)]
    key = [slice(None)] * x.ndim
    for axis, *part in zip(axes or range(x.ndim), *bounds, strict=False):
        key[axis] = slice(*part)
    return x[tuple(key)]


@in_torch
def space_to_depth(torch, x, block, mode="DCR", channels_last=False):
    x = x.movedim(-1, 1) if channels_last else x
    y = torch.pixel_unshuffle(x, block)
    y = torch.channel_shuffle(y, x.shape[1]) if mode == "DCR" else y
    return y.movedim(1, -1) if channels_last else y


@in_torch
def depth_to_space(torch, x, block, mode="DCR", channels_last=False):
    x = x.movedim(-1, 1) if channels_last else x
    y = torch.pixel_shuffle(torch.channel_shuffle(x, block**2) if mode == "DCR" else x, block)
    return y.movedim(1, -1) if channels_last else y


def phases(blocks):
    offsets = itertools.product(*map(range, blocks))
    return [(slice(None), *map(slice, at, [None] * len(at), blocks)) for at in offsets]


def spatial(x, blocks, widths):
    return [(0, 0), *np.broadcast_to(widths, (len(blocks), 2)), *[(0, 0)] * x.ndim][: x.ndim]


def space_to_batch(x, blocks, paddings=0):
    x = np.pad(x, spatial(x, blocks, paddings))
    return np.concatenate([x[phase] for phase in phases(blocks)])


def batch_to_space(x, blocks, crops=0):
    parts = np.split(x, np.prod(blocks))
    y = np.empty(np.multiply(parts[0].shape, (1, *blocks, *[1] * x.ndim)[: x.ndim]), x.dtype)
    for phase, part in zip(phases(blocks), parts, strict=True):
        y[phase] = part
    return pad(y, -np.array(spatial(x, blocks, crops)))


def arange(*bounds, dtype=None):
    numbers = [bound for bound in bounds if isinstance(bound, int | float)]
    exact = all(isinstance(number, int) for number in numbers)
    return np.array(range(*numbers), object) if exact else np.arange(*numbers)


ORACLES = {
    "concat": np.concatenate,
    "stack": np.stack,
    "pad": pad,
    "tile": np.tile,
    "squeeze": np.squeeze,
    "expand_dims": np.expand_dims,
    "space_to_batch": space_to_batch,
    "batch_to_space": batch_to_space,
    "strided_slice": strided_slice,
    "getitem": lambda x, key: x[key],
    "flip": np.flip,
    "split": np.split,
    "unstack": lambda x, axis=0: list(np.moveaxis(x, axis, 0)),
    "full": np.full,
    "arange": arange,
    "eye": np.eye,
    "tril": np.tril,
    "triu": np.triu,
}


@pytest.mark.parametrize("name", ORACLES)
def test_agrees_with_numpy(name):
    check_oracle(getattr(opsx, name), ORACLES[name])


def test_pixel_blocks_agree_with_pytorch():
    check_oracle(opsx.space_to_depth, space_to_depth, dtypes=["float32"])
    check_oracle(opsx.depth_to_space, depth_to_space, dtypes=["float32"])


def test_every_slice_selects_what_python_does():
    bounds = None, -9, -4, -1, 0, 2, 4, 9
    x = np.arange(4)
    for part in itertools.starmap(slice, itertools.product(bounds, bounds, (1, 3, -1, -2))):
        assert opsx.getitem(x, part, device="ref").tolist() == x[part].tolist(), part
