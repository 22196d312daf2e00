"""What the tables of samples do not show: Python's protocols, late errors, reuse across sizes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opsx
from opsx.runtime import programs


def test_a_tensor_is_indexed_and_iterated_like_an_array(any_backend):
    x = np.arange(24, dtype=np.float32).reshape(4, 6)
    tensor = opsx.asarray(x)
    assert_array_equal(tensor[::-1, None, -2].numpy(), x[::-1, None, -2])
    assert [row.numpy().tolist() for row in tensor] == x.tolist()
    with pytest.raises(IndexError, match="index 4 is out of range for axis 0 of size 4"):
        tensor[4]
    with pytest.raises(TypeError):
        iter(opsx.asarray(1.0))


@pytest.mark.parametrize("key", [[0, 1], np.array([0, 1]), np.array([True, False]), True])
def test_a_list_or_mask_is_not_taken_for_a_basic_index(key):
    with pytest.raises(opsx.DTypeError, match="use take"):
        opsx.asarray(np.eye(2), device="ref")[key]


def test_other_bounds_and_counts_need_no_other_kernel(monkeypatch):
    used, make = set(), programs.program
    monkeypatch.setattr(programs, "program", lambda d, k: used.add(k.source) or make(d, k))
    tensor = opsx.asarray(np.ones((40, 7), np.int16), device="gles")
    for row in range(3, 39, 4):
        tensor[row]
    assert len(used) == 1


def test_a_bad_index_raises_from_what_was_computed_with_it(any_backend):
    x = opsx.asarray(np.ones((3, 2), np.float32))
    with pytest.raises(IndexError, match="out of range"):
        (opsx.gather(x, [0, 3]) + 1).numpy()
    assert opsx.gather(x, [0, -3]).numpy().sum() == 4


def test_a_running_product_stays_zero_although_later_factors_overflow(any_backend):
    x = np.arange(300, dtype=np.float32)
    assert not opsx.cumprod(x).any()
    assert_allclose(opsx.cumprod(np.float32([1e-30, 1, 1e30, 1e30]))[-1], 1e30, rtol=1e-6)


def test_an_empty_list_of_indices_takes_nothing():
    assert opsx.take(np.ones((3, 2)), [], 0, device="ref").shape == (0, 2)


def test_searching_takes_a_python_number():
    with opsx.prefer("ref"):
        assert opsx.unique(3).tolist() == [3]
        assert opsx.argwhere(2.0).shape == (1, 0)


@pytest.mark.parametrize("device", ["gles", "gles+gpu+floor"])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: opsx.cumsum(x, 1, reverse=True),
        lambda x: opsx.argsort(x),
        lambda x: opsx.top_k(x, x.shape[1] // 3 + 1)[1],
        lambda x: opsx.concat([x, x[:, 1:], x], 1),
        lambda x: opsx.scatter_elements(x, x % x.shape[1], x, 1, reduction="add"),
    ],
    ids=["cumsum", "argsort", "top_k", "concat", "scatter"],
)
def test_kernels_made_for_one_length_are_right_at_the_next(function, device):
    rng = np.random.default_rng(0)
    for length in 9, 11, 515, 2048, 2049, 4099, 6145, 12:
        x = rng.integers(-999, 999, (3, length), np.int32)
        with opsx.prefer("ref"):
            expected = function(x)
        with opsx.prefer(device, fallback=False):
            assert_array_equal(function(x), expected, f"at length {length}")
