import collections
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opsx

X = np.arange(-6, 6, dtype=np.float32).reshape(3, 4)
ARM_NN = json.loads((Path(__file__).parent / "data/armnn-prelu.json").read_text())["cases"]


@opsx.jit
def scaled_sum(x, factor=2.0):
    return opsx.sum(x * factor, 1)


def counted(function, **options):
    traces = []

    def wrapper(*args, **kwargs):
        traces.append(args)
        return function(*args, **kwargs)

    return opsx.jit(wrapper, **options), traces


def test_a_function_is_traced_once_per_signature(any_backend):
    function, traces = counted(lambda x, factor: x * factor + 1)
    for factor in (2.0, 3.0, -0.5):
        assert_array_equal(function(X, factor), X * factor + 1)
    assert len(traces) == 1
    assert_array_equal(function(X[:2], 2.0), X[:2] * 2 + 1)
    assert_array_equal(function(X, 7.0), X * 7 + 1)
    assert len(traces) == 2


def test_inputs_and_results_may_be_nested(any_backend):
    pair = collections.namedtuple("pair", "low high")

    @opsx.jit
    def function(parts, named, *rest, shape):
        x = parts[0] + parts[1] + named["x"] + rest[1]
        return {"ends": pair(opsx.min(x), opsx.max(x)), "flat": [opsx.reshape(x, shape), None]}

    for shift in (0, 5):
        result = function([X, X], {"x": X + shift}, None, X, shape=(2, 6))
        assert result["ends"] == pair(-24 + shift, 20 + shift)
        assert_array_equal(result["flat"][0], (4 * X + shift).reshape(2, 6))
        assert result["flat"][1] is None


def test_results_alias_neither_an_input_nor_each_other(any_backend):
    tensor = opsx.asarray(X)
    same, first, second = opsx.jit(lambda x: (x, *[x + 1] * 2))(tensor)
    opsx.negative(same, out=same)
    opsx.negative(first, out=first)
    assert_array_equal(tensor, X)
    assert_array_equal(second, X + 1)


def test_a_later_run_leaves_earlier_results_alone(any_backend):
    results = [scaled_sum(opsx.asarray(X), float(factor)) for factor in range(4)]
    assert_array_equal([r.numpy() for r in results], [X.sum(1) * factor for factor in range(4)])


@pytest.mark.parametrize("use", [bool, float, np.asarray, range, lambda x: x.numpy()])
def test_python_cannot_look_into_a_traced_value(use):
    with pytest.raises(opsx.TraceError, match="do not exist until it runs"):
        opsx.jit(lambda x: use(opsx.sum(x) > 0))(X)


def test_a_size_that_depends_on_the_data_is_refused():
    with pytest.raises(opsx.TraceError, match="depends on the data"):
        opsx.jit(lambda x: opsx.nonzero(x))(X)


def test_a_static_number_can_be_an_axis(any_backend):
    def total(x, axis):
        return opsx.sum(x, axis)

    with pytest.raises(opsx.TraceError, match="static="):
        opsx.jit(total)(X, 1)
    function = opsx.jit(total, static="axis")
    for axis in (0, 1, 0):
        assert_array_equal(function(X, axis), X.sum(axis))


def test_a_leaked_value_is_reported():
    leaked = []
    opsx.jit(lambda x: leaked.append(x) or x + 1)(X)
    with pytest.raises(opsx.TraceError, match="after its function had returned"):
        leaked[0] + 1
    with pytest.raises(opsx.TraceError, match="after its function had returned"):
        opsx.jit(lambda x: x + leaked[0])(X)


def test_captured_arrays_are_copied_when_traced(any_backend):
    weights = np.ones((3, 4), np.float32)
    function = opsx.jit(lambda x: x + weights)
    function(X)
    weights[:] = 9
    assert_array_equal(function(X), X + 1)


def test_each_dropout_draws_its_own_mask_at_each_call(any_backend):
    function = opsx.jit(lambda x: (opsx.dropout(x, 0.5), opsx.dropout(x, 0.5)))
    ones = np.ones(256, np.float32)
    assert len({mask.tobytes() for _ in range(2) for mask in function(ones)}) == 4


def test_numbers_stay_run_time_values_through_arithmetic(any_backend):
    function, traces = counted(lambda x, keep, seed: opsx.dropout(x, 1 - keep, seed=seed))
    for keep, seed in (0.75, 1), (0.5, 2**63):
        assert_array_equal(function(X, keep, seed), opsx.dropout(X, 1 - keep, seed=seed))
    assert len(traces) == 1
    with pytest.raises(ValueError, match=r"p must be in \[0, 1\]"):
        function(X, 2.0, 1)


def test_validate_configure_and_explain_take_it_as_an_operator(any_backend):
    spec = opsx.TensorSpec(("n", 4), "float32")
    assert opsx.validate(scaled_sum, spec).outputs == (opsx.TensorSpec(("n",), "float32"),)
    assert isinstance(opsx.validate(scaled_sum, opsx.TensorSpec((4,), "f")).error, IndexError)
    plan, out = opsx.configure(scaled_sum, spec, 1.0), np.zeros(3, np.float32)
    plan(X, 3.0, out=out, window=np.s_[1:])
    assert_array_equal(out, [0, *X.sum(1)[1:] * 3])
    assert "Peak memory" in opsx.explain(scaled_sum, spec)


def test_functions_nest_and_serve_as_methods(any_backend):
    class Layer:
        shift = 1

        @opsx.jit
        def forward(self, x):
            return scaled_sum(x) + self.shift

    assert_allclose(Layer().forward(X), X.sum(1) * 2 + 1)


def test_a_function_pickles():
    assert pickle.loads(pickle.dumps(scaled_sum)) is scaled_sum
    assert_array_equal(pickle.loads(pickle.dumps(opsx.jit(opsx.relu)))(X), X.clip(0))


@pytest.mark.parametrize("device", ["cl", "gles", "gles+floor"])
def test_quantized_prelu_is_one_kernel_and_matches_arm_nn(device):
    cases = [case for case in ARM_NN if "scale" in case["output"]]
    assert cases
    for case in cases:
        (x, alpha), y = case["inputs"], case["output"]

        def quantized(q, slope, x=x, alpha=alpha, y=y):
            real = opsx.dequantize(q, x["scale"], x["zero_point"])
            real = opsx.prelu(real, opsx.dequantize(slope, alpha["scale"], alpha["zero_point"]))
            return opsx.quantize(real, y["scale"], y["zero_point"], y["dtype"], rounding="away")

        *arrays, expected = (
            np.array(t["data"], t["dtype"]).reshape(t["shape"]) for t in (x, alpha, y)
        )
        function = opsx.jit(quantized)
        with opsx.prefer(device, fallback=False):
            assert "1 kernel, 0 copies" in opsx.explain(function, *arrays)
            assert_array_equal(function(*arrays), expected, strict=True)


def change_between_uses(x, _):
    term = np.zeros(4, np.float16)
    first = x + term
    term += 1
    return first + term


@pytest.mark.parametrize(
    "function",
    [
        lambda x, n: x * (n**2 + n // 2 - n % 2 + abs(-n) + 2**-n),
        lambda x, _: x + opsx.asarray(1.0),
        lambda x, n: x + opsx.asarray(n, "float32"),
        lambda x, _: opsx.astype(x, "float64") + opsx.asarray([0.1], "float64"),
        lambda x, _: opsx.astype(x, "uint64") + [2**64 - 1, 1, 2, 3],  # noqa: RUF005
        change_between_uses,
    ],
)
def test_numbers_and_arrays_mean_the_same_with_and_without_jit(function):
    with opsx.prefer("ref"):
        x = opsx.asarray(X, "float16")
        assert_array_equal(opsx.jit(function)(x, 3).numpy(), function(x, 3).numpy(), strict=True)


def test_misuse_inside_a_function_gets_a_clear_error():
    with pytest.raises(opsx.DTypeError, match="outermost"):
        opsx.jit(lambda x: scaled_sum(x, device="ref"))(X)
    with pytest.raises(opsx.TraceError):
        opsx.jit(lambda x: x * opsx.sum(x).item())(X)


def test_factors_that_would_overflow_weights_are_not_folded_into_them(any_backend):
    weight = np.float32([[1, -2], [2, 1], [-1, 3], [1, 1]])
    for function in (
        lambda x: (x @ weight) * np.float32([np.inf, 1]),
        lambda x: opsx.batch_norm(x @ weight, np.float32([1, 2]), np.float32([0, 1]), eps=0.0),
    ):
        x = opsx.asarray(X)
        assert_allclose(opsx.jit(function)(x).numpy(), function(x).numpy(), rtol=1e-6)
