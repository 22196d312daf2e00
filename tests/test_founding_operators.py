"""Known answers of the founding operators, and their errors, on every backend."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opsx
from opsx import TensorSpec

pytestmark = pytest.mark.usefixtures("any_backend")

ARM_NN = json.loads((Path(__file__).parent / "data/armnn-prelu.json").read_text())["cases"]
INF, NAN = np.inf, np.nan


def floats(*values):
    return np.array(values, np.float32)


def stored(tensor):
    return np.array(tensor["data"], tensor["dtype"]).reshape(tensor["shape"])


@pytest.mark.parametrize("case", ARM_NN, ids=lambda case: case["name"])
def test_prelu_matches_arm_nn(case):
    output, expected = case["output"], stored(case["output"])
    if "scale" in output:
        reals = [opsx.dequantize(stored(q), q["scale"], q["zero_point"]) for q in case["inputs"]]
        parameters = output["scale"], output["zero_point"], output["dtype"]
        actual = opsx.quantize(opsx.prelu(*reals), *parameters, rounding="away")
    else:
        actual = opsx.prelu(*map(stored, case["inputs"]))
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert_array_equal(np.isnan(actual), np.isnan(expected))
    bits = [x[~np.isnan(x)].view(f"u{x.itemsize}").astype(np.int64) for x in (actual, expected)]
    # Arm NN rounds float16 ties away from zero.
    assert np.abs(bits[0] - bits[1]).max() <= (expected.dtype == np.float16)


def test_prelu_passes_infinities_nan_and_negative_zero():
    y = opsx.prelu(floats(INF, -INF, NAN, -2, -0.0), 0.25)
    assert_array_equal(y, floats(INF, -INF, NAN, -0.5, 0))
    assert np.signbit(y[-1])


def test_prelu_slopes_run_along_the_last_axis():
    y = opsx.prelu(-np.ones((1, 3, 2, 3), np.float32), [0.5, 1.5, 2.5])
    assert_array_equal(y, np.broadcast_to([-0.5, -1.5, -2.5], y.shape))


def test_one_hot_of_an_index_out_of_range_is_all_off():
    assert_array_equal(opsx.one_hot([0, -1, 3, 2], 3), [[1, 0, 0], [0] * 3, [0] * 3, [0, 0, 1]])


def test_one_hot_is_right_in_every_row_of_a_long_input():
    indices = np.random.default_rng(0).integers(10, size=262_144)
    assert_array_equal(opsx.one_hot(indices, 10), np.eye(10, dtype=np.float32)[indices])


def test_one_hot_without_off_writes_only_the_hot_places(any_backend):
    out = opsx.asarray(np.full((4, 3), 7, np.uint8), device=any_backend)
    opsx.one_hot(opsx.asarray([1, -1, 3, 0], device=any_backend), 3, on=9, off=None, out=out)
    assert_array_equal(out, [[7, 9, 7], [7, 7, 7], [7, 7, 7], [9, 7, 7]])


def test_a_float16_mean_does_not_overflow():
    assert opsx.mean(np.full(4096, 32, np.float16)) == 32


def test_an_integer_mean_is_exact_and_truncates_toward_zero():
    x = np.array([[2**31 - 1] * 2, [-3, -4], [-(2**31)] * 2], np.int32)
    assert_array_equal(opsx.mean(x, 1, dtype=np.int32), [2**31 - 1, -3, -(2**31)])


@pytest.mark.parametrize("reduce", [opsx.max, opsx.min])
def test_extremes_propagate_nan_in_either_order(reduce):
    assert np.isnan(reduce(floats([2, NAN], [NAN, 2]), 1)).all()


def test_an_empty_sum_is_zero():
    assert_array_equal(opsx.sum(np.ones((2, 0), np.float32), 1), [0, 0])


def test_a_long_sum_does_not_drift():
    assert_allclose(opsx.sum(np.full((2**20, 2), 0.1, np.float32), 0), 104857.6, rtol=1e-5)


def test_argmax_takes_the_first_maximum_or_nan():
    assert_array_equal(opsx.argmax(floats([1, 5, 5, 3], [1, INF, NAN, NAN]), 1), [1, 2])


def test_dropout_of_everything_gives_zeros():
    assert_array_equal(opsx.dropout(floats(1, INF, NAN, -3), 1.0), [0] * 4)


def test_dropout_draws_a_new_mask_at_each_call_without_a_seed():
    x = np.ones(256, np.float32)
    plan = opsx.configure(opsx.dropout, x)
    masks = [drop(x, 0.5).tobytes() for drop in (opsx.dropout, opsx.dropout, plan, plan)]
    assert len(set(masks)) == 4


def test_dropout_keeps_its_share_and_backward_applies_the_same_mask():
    x = np.ones(100_003, np.float32)
    y, mask = opsx.dropout(x, 0.25, seed=3, return_mask=True)
    assert abs(mask.mean() - 0.75) < 0.005
    assert_array_equal(opsx.dropout_backward(x, mask, 0.25), y)


def test_softmax_does_not_overflow():
    assert_allclose(opsx.softmax(floats(100, 101)), [0.26894142, 0.73105858], rtol=1e-5)


def test_average_pool_in_ceil_mode_divides_by_what_is_there():
    y = opsx.avg_pool1d(floats(1, 2, 3, 4, 5).reshape(1, 1, 5), 2, stride=2, ceil_mode=True)
    assert_array_equal(y, [[[1.5, 3.5, 5]]])


def test_depthwise_convolution_pads_with_zeros():
    ones = np.ones((1, 2, 3, 3), np.float32)
    y = opsx.conv2d(ones, ones.reshape(2, 1, 3, 3), padding=1, groups=2)
    assert_array_equal(y, ones * [[4, 6, 4], [6, 9, 6], [4, 6, 4]])


@pytest.mark.parametrize(
    ("rounding", "expected"), [("even", [0, 2, 2, -2, 127, 0]), ("away", [1, 2, 3, -2, 127, 0])]
)
def test_quantize_breaks_ties_and_saturates(rounding, expected):
    x = floats(0.5, 1.5, 2.5, -1.5, 200, NAN)
    assert_array_equal(opsx.quantize(x, 1.0, 0, "int8", rounding=rounding), expected)


def test_a_tensor_with_too_many_elements_to_index_is_refused(any_backend):
    status = opsx.validate(opsx.prelu, TensorSpec((2**31 + 7,), "float16"), 0.5, device=any_backend)
    assert bool(status) == (any_backend.backend == "ref")
    assert status or "Split the batch" in status.reason


X, INDICES = np.ones((2, 3), np.float32), np.zeros(2, np.int64)
BAD_CALLS = {
    r"prelu: cannot broadcast x \(2, 3\) with alpha \(2,\)": (opsx.prelu, X, X[:, 0]),
    "prelu: x must be a float, not int64": (opsx.prelu, X.astype(np.int64), 2),
    "prelu: dtype complex64 is not supported": (opsx.prelu, X, X.astype(np.complex64)),
    r"prelu: out must be float32 \(3,\), like the result": (opsx.prelu, X[0], 0.5),
    r"prelu: out must be float16 \(2, 3\), like the result": (opsx.prelu, X.astype("f2"), 0.5),
    "sum: axis 2 is out of range for rank 2": (opsx.sum, X, 2),
    r"max: axis 1 of \(2, 0\) is empty": (opsx.max, X[:, :0], 1),
    "one_hot: depth must be at least 1, not 0": (opsx.one_hot, INDICES, 0),
    "one_hot: indices must be an integer": (opsx.one_hot, X[:, 0], 3),
    r"dropout: p must be in \[0, 1\], not 1.5": (opsx.dropout, X, 1.5),
    r"dropout: p must be in \[0, 1\], not nan": (opsx.dropout, X, NAN),
    "dequantize: scale must be positive": (opsx.dequantize, X.astype(np.int8), -1.0, 0),
    r"dequantize: zero_point must be in \[-128, 127\]": (opsx.dequantize, X.astype("i1"), 1.0, 200),
}


@pytest.mark.parametrize("message", BAD_CALLS)
@pytest.mark.parametrize("resident", [False, True])
def test_bad_input_gets_one_clear_error_before_anything_is_written(message, resident, any_backend):
    op, x, *rest = BAD_CALLS[message]
    out = np.full((2, 3), 7, np.float32)
    if resident:
        x, out = (opsx.asarray(array, device=any_backend) for array in (x, out))
    for _ in range(2):
        with pytest.raises(opsx.ArgumentError, match=f"^{message}"):
            op(x, *rest, out=out)
    assert_array_equal(out, np.full((2, 3), 7))
    assert isinstance(opsx.validate(op, x, *rest, out=out).error, opsx.ArgumentError)


def test_a_bad_number_is_refused_after_a_good_call_too(any_backend):
    x, out = (opsx.asarray(X, device=any_backend) for _ in range(2))
    opsx.dropout(x, 0.0, out=out)
    with pytest.raises(opsx.ArgumentError, match="p must be in"):
        opsx.dropout(x, -0.5, out=out)
    assert_array_equal(out, X)


def test_an_unknown_device_is_named_with_the_known_ones():
    with pytest.raises(opsx.ArgumentError, match=r"there is no device 'tpu'.*ref:0"):
        opsx.prelu(X, 0.5, device="tpu")


@pytest.mark.parametrize("extreme", [opsx.max, opsx.min])
def test_a_nan_at_any_place_of_a_short_row_survives_in_a_plan(extreme):
    x = np.where(np.arange(4099)[:, None] % 4 == np.arange(3), NAN, 1).astype(np.float32)
    assert_array_equal(np.isnan(opsx.configure(extreme, x, 1)(x)), np.arange(4099) % 4 < 3)
