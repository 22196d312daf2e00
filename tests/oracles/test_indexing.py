"""Gathers and scatters on ref, against NumPy, PyTorch and their definitions as loops."""

import numpy as np
import pytest
from oracle import check_oracle, in_torch

import opsx

COMBINE = {
    "none": lambda old, new: new,
    "add": np.add,
    "mul": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
}


def gather(x, indices, axis=0, batch_dims=0):
    if not batch_dims:
        return np.take(x, indices.astype(np.int64), axis)
    pairs = zip(x, indices, strict=True)
    return np.stack([gather(*pair, axis - 1, batch_dims - 1) for pair in pairs])


def gather_nd(x, indices, batch_dims=0):
    if not batch_dims:
        return x[tuple(np.moveaxis(indices, -1, 0))]
    return np.stack([gather_nd(*pair, batch_dims - 1) for pair in zip(x, indices, strict=True)])


def apply_in_order(x, places, updates, reduction):
    for place, update in zip(places, updates, strict=True):
        x[place] = COMBINE[reduction](x[place], update)
    return x


def scatter_elements(x, indices, updates, axis=0, reduction="none"):
    places = [(*at[:axis], indices[at], *at[axis + 1 :]) for at in np.ndindex(indices.shape)]
    return apply_in_order(x, places, np.broadcast_to(updates, indices.shape).flat, reduction)


def scatter_nd(x, indices, updates, reduction="none"):
    entries = list(np.ndindex(indices.shape[:-1]))
    places = [tuple(indices[at]) for at in entries]
    return apply_in_order(x, places, [updates[at] for at in entries], reduction)


def reverse_sequence(x, lengths, batch_axis=0, time_axis=1):
    for steps, length in zip(np.moveaxis(x, (batch_axis, time_axis), (0, 1)), lengths, strict=True):
        steps[:length] = steps[:length][::-1]
    return x


ORACLES = {
    "gather": gather,
    "take": np.take,
    "embedding": lambda indices, weight: weight[indices],
    "take_along_axis": np.take_along_axis,
    "gather_nd": gather_nd,
    "reverse_sequence": reverse_sequence,
}


@pytest.mark.parametrize("name", ORACLES)
def test_reading_agrees_with_numpy(name):
    check_oracle(getattr(opsx, name), ORACLES[name])


def test_gather_elements_agrees_with_pytorch():
    oracle = in_torch(lambda _, x, indices, axis: x.gather(axis, indices.long() % x.shape[axis]))
    check_oracle(opsx.gather_elements, oracle, dtypes=["float32", "int64"])


@pytest.mark.parametrize("oracle", [scatter_elements, scatter_nd])
def test_scatters_apply_their_updates_one_by_one(oracle):
    check_oracle(getattr(opsx, oracle.__name__), oracle, dtypes=["float64", "int8", "bool"])
