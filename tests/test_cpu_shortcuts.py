"""The shortcuts that wide vectors allow give the same results as NumPy."""

import numpy as np
import pytest

import opsx

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("shape", "dtype", "work"),
    [
        ((3, 67), "float32", lambda xp, x: x[:, ::2]),
        ((3, 101), "int64", lambda xp, x: x[:, ::-3]),
        ((2, 37, 3), "uint8", lambda xp, x: xp.transpose(x, (0, 2, 1))),
        ((5, 21), "float16", lambda xp, x: xp.stack([x, -x], 2)),
        ((3, 75), "int8", lambda xp, x: xp.pad(x[:, ::2], ((0, 0), (3, 2)))),
        ((5, 49), "int32", lambda xp, x: xp.sum(x, 1)),
    ],
)
def test_patterned_and_overlapping_loads_read_the_right_elements(shape, dtype, work):
    x = RNG.integers(1, 100, shape).astype(dtype)
    result = opsx.jit(lambda x: work(opsx, x))(opsx.asarray(x, device="cl"))
    np.testing.assert_array_equal(result.numpy(), work(np, x))


def test_every_float16_converts_both_ways_with_ties_to_even():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    floats = opsx.astype(halves, "float32", device="cl")
    np.testing.assert_array_equal(floats, halves.astype(np.float32))
    with np.errstate(all="ignore"):
        ties = (floats[:-1] + floats[1:]) / 2
        near = np.concatenate([floats, ties, np.nextafter(ties, 0), floats * 3])
        expected = near.astype(np.float16)
    np.testing.assert_array_equal(opsx.astype(near, "float16", device="cl"), expected)


@pytest.mark.parametrize("k", [1, 16, 17, 64])
def test_a_few_of_a_long_row_keep_the_stable_order(k):
    x = RNG.integers(0, 200, (5, 2051)).astype(np.float32)
    x[0], x[1], x[2], x[3, ::9] = np.arange(2051), -np.arange(2051), np.nan, np.nan
    for largest in (True, False):
        ours, theirs = (opsx.top_k(x, k, largest=largest, device=name) for name in ("cl", "ref"))
        np.testing.assert_array_equal(ours, theirs)


def test_every_float16_is_widened_exactly_by_itself(cl_on_cpu):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)[:, None]
    ones = np.ones((1, 16), np.float16)
    plan = opsx.configure(opsx.multiply, halves, ones, device=cl_on_cpu)
    assert ("from_half(" in plan.source) == ("half_vectors" in cl_on_cpu.capabilities.features)
    np.testing.assert_array_equal(plan(halves, ones), halves.repeat(16, 1))
