import dataclasses
import typing

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opsx

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def spec(*shape, dtype="float32"):
    return opsx.TensorSpec(shape, dtype)


@opsx.jit
def classify(x):
    features = opsx.conv2d(x, np.ones((2, 3, 5, 5), np.float32))
    return opsx.reshape(features, (x.shape[0], -1)) @ np.ones((2 * 24 * 24, 4), np.float32)


@pytest.mark.parametrize(
    ("op", "arguments", "shape"),
    [
        (opsx.matmul, [spec("n", "k"), spec(1000, 32)], ("n", 32)),
        (opsx.matmul, [spec(None, None), spec(64, 32)], (None, 32)),
        (opsx.top_k, [spec("n"), 500], (500,)),
        (opsx.reshape, [spec("n"), (-1, 7)], (None, 7)),
        (opsx.squeeze, [spec("n", 3), 0], (3,)),
        (opsx.conv2d, [spec("n", "c", "h", "w"), spec(8, 3, 5, 101)], ("n", 8, None, None)),
        (classify, [spec("n", "c", 28, "w")], ("n", 4)),
        (opsx.relu, [spec("n", 512, "h", "w")], ("n", 512, "h", "w")),
        (opsx.add, [spec("n", 2**20), spec("m", 2**20)], ("n", 2**20)),
        (opsx.getitem, [spec("n", 2), slice(200)], (None, 2)),
        (opsx.unstack, [spec(2, "n")], ("n",)),
        (opsx.jit(lambda x: np.ones(x.shape, np.float32) + opsx.sum(x)), [spec("n")], (None,)),
    ],
)
def test_named_dimensions_are_validated_at_sizes_that_suit_the_call(op, arguments, shape):
    status = opsx.validate(op, *arguments, device="gles+floor")
    assert status, status.reason
    assert status.outputs[0].shape == shape


def test_named_dimensions_that_no_size_suits_are_an_error():
    status = opsx.validate(opsx.matmul, spec("n", 3), spec(4, "n"))
    assert isinstance(status.error, opsx.ArgumentError)


def test_a_plan_does_not_fall_back_for_the_size_of_a_stand_in():
    plan = opsx.configure(opsx.relu, spec("n", 512, "h", "w"), device="gles+floor")
    assert plan.device.backend == "gles"
    x = np.resize(X - 2, (1, 512, 3, 2))
    assert_array_equal(plan(x), np.maximum(x, 0))


@pytest.mark.filterwarnings("ignore::opsx.FallbackWarning")
def test_a_plan_falls_back_for_a_dtype_as_a_call_does():
    plan = opsx.configure(opsx.negative, spec(2, 3, dtype="float64"), device="gles")
    x = X.astype(np.float64)
    assert_array_equal(plan(x), -x)
    assert_array_equal(plan(opsx.asarray(x, device=plan.device)).numpy(), -x)


def test_a_number_that_configure_lacked_must_be_given_to_the_plan():
    plan = opsx.configure(opsx.dropout, X, device="ref")
    assert not plan(X, 1.0).any()
    with pytest.raises(opsx.DTypeError, match="'p'"):
        plan(X)
    assert_array_equal(opsx.configure(opsx.dropout, X, 0.0, device="ref")(X), X)


def test_a_number_cannot_change_the_dtype_that_a_plan_gives():
    plan = opsx.configure(opsx.add, spec(2, dtype="int8"), 1, device="ref")
    assert plan(np.int8([1, 2]), np.int8(1)).dtype == np.int8
    with pytest.raises(opsx.DTypeError, match="gives int8"):
        plan(np.int8([1, 2]), np.int64(1))


def test_validate_says_no_to_what_configure_would_refuse():
    assert not opsx.validate(opsx.jit(lambda x: opsx.nonzero(x)), X)
    assert not opsx.validate(opsx.top_k, X, 2, out=(spec(2, 2), spec(2, 5, dtype="int64")))
    assert not opsx.validate(opsx.top_k, X, 2, out=(None, spec(2, 2)))
    assert opsx.validate(opsx.top_k, X, 2, out=(None, spec(2, 2, dtype="int64")))
    assert not opsx.validate(opsx.relu, X, out=())


def test_a_plan_of_a_function_takes_nested_arguments_and_any_names():
    function = opsx.jit(lambda weights, out, device=1.0: weights["w"] * out + device)
    with opsx.prefer("ref"):
        plan = opsx.configure(function, {"w": spec(2, 3)}, spec(2, 3), device=2.0)
    assert_array_equal(plan({"w": X}, X), X * X + 2)
    assert_array_equal(plan(out=X, device=3.0, weights={"w": -X}), 3 - X * X)
    with pytest.raises(opsx.ArgumentError, match="nested"):
        plan({"v": X}, X)


@dataclasses.dataclass
class Layer:
    weight: np.ndarray
    shape = (2, 3)

    @opsx.jit
    def apply(self, x):
        return x * self.weight


class Weights(typing.NamedTuple):
    weight: np.ndarray

    @opsx.jit
    def apply(self, x):
        return x * self.weight


def test_methods_of_any_object_can_be_compiled():
    for kind in (Layer, Weights):
        assert_array_equal(kind(X).apply(X), X * X)
        assert_array_equal(kind(-X).apply(X), -X * X)
        assert opsx.validate(kind(X).apply, spec(2, 3))
    assert_array_equal(opsx.configure(Layer(X).apply, spec(2, 3), device="ref")(X), X * X)


@pytest.mark.parametrize("window", [np.s_[1:1], np.s_[5:9], np.s_[:, 2:1]])
def test_an_empty_window_leaves_out_as_it_is(any_backend, window):
    for convert in (np.array, opsx.asarray):
        out = convert(X + 7)
        opsx.negative(convert(X), out=out, window=window)
        assert_array_equal(np.asarray(out), X + 7)


def test_a_result_that_no_operator_could_take_is_an_error():
    with pytest.raises(opsx.ArgumentError, match="more than 8 axes"):
        opsx.reshape(X, (1,) * 8 + (6,))


def test_dimensions_with_one_name_must_be_equal():
    spec = opsx.TensorSpec(("n", 2), "float32")
    plan = opsx.configure(opsx.add, spec, spec, device="ref")
    with pytest.raises(ValueError, match="'n' is both 3 and 1"):
        plan(np.ones((3, 2), "f"), np.ones((1, 2), "f"))
