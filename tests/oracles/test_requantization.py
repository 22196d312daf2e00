"""Requantization against exact arithmetic."""

import math
from fractions import Fraction

import numpy as np
import pytest

import opsx
from opsx.ops.requantization import _round_product


def test_requantize_rounds_twice_as_documented(any_backend):
    rng = np.random.default_rng(0)
    x = rng.integers(-(2**20), 2**20, 500).astype(np.int32) >> rng.integers(0, 20, 500, np.int32)
    multiplier, shift = opsx.fixed_point(np.append(2.0 ** rng.uniform(-12, 3, 400), [0.25] * 100))

    def exact(x, multiplier, shift):
        high = math.floor(Fraction(x * multiplier << max(shift, 0), 2**31) + Fraction(1, 2))
        steps = math.floor(Fraction(abs(high), 2 ** max(-shift, 0)) + Fraction(1, 2))
        return min(max(7 + (steps if high > 0 else -steps), -32768), 32767)

    expected = list(map(exact, x.tolist(), multiplier.tolist(), shift.tolist()))
    assert opsx.requantize(x, multiplier, shift, 7, "int16", axis=0).tolist() == expected


def test_fixed_point_keeps_31_bits():
    scales = np.array([0.5, 0.3, 1 - 2**-40, 1e-9, 1000.0])
    multiplier, shift = opsx.fixed_point(scales)
    assert np.all(multiplier >= 2**30)
    np.testing.assert_allclose(multiplier * 2.0 ** (shift - 31), scales, rtol=2**-31)
    assert opsx.fixed_point(1e-12) == (0, 0)
    with pytest.raises(opsx.ArgumentError, match="must be in"):
        opsx.fixed_point(-1.0)


def test_a_rounded_product_equals_float64s_at_and_beside_ties(any_backend):
    rng = np.random.default_rng(0)
    x = rng.integers(1, 2**36, 3000) >> rng.integers(0, 35, 3000) | 1
    ties = (rng.integers(0, 2**21, 3000) >> rng.integers(0, 23, 3000)) + 0.5
    bits = np.clip(ties / x, 2.0**-35, 2.0**19).view(np.int64) + rng.integers(-2, 3, 3000)
    x *= rng.choice([-1, 1], 3000)
    products = [Fraction(product) for product in (x * bits.view(np.float64)).tolist()]
    sizes = [min(math.floor(abs(product) + Fraction(1, 2)), 2**20) for product in products]
    np.testing.assert_array_equal(_round_product(x, bits), np.sign(x) * sizes)
