"""What ONNX's node tests leave out: older opsets, changing sizes, control flow and functions."""

import sys

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import opsx
from opsx import onnx_backend
from opsx.frontends.onnx.converters import CONVERTERS
from opsx.frontends.onnx.schemas import find_schema
from opsx.runtime import programs
from tests.onnx_frontend.tools import assert_agrees, load, noise, parse, peer, run


def test_a_prelu_slope_runs_along_the_last_axis(any_backend):
    text = "m (float[1,3,2,3] x, float[3] slope) => (float[1,3,2,3] y) { y = PRelu(x, slope) }"
    slope = np.float32([0.5, 1.5, 2.5])
    [y] = run(text, x=np.full((1, 3, 2, 3), -1, np.float32), slope=slope)
    assert_array_equal(y, np.broadcast_to(-slope, y.shape))


def test_one_hot_wraps_negative_indices_once(any_backend):
    text = """m (int64[4] x) => (float[4,3] y) <int64 depth = {3}, float[2] values = {0, 1}> {
        y = OneHot(x, depth, values) }"""
    [y] = run(text, x=np.array([0, -1, 3, -4]))
    assert_array_equal(y, [[1, 0, 0], [0, 0, 1], [0, 0, 0], [0, 0, 0]])


def test_dropout_outside_training_keeps_everything(any_backend):
    text = "m (float[5] x) => (float[5] y, bool[5] mask) { y, mask = Dropout(x) }"
    y, mask = run(text, x=noise(5))
    assert_array_equal(y, noise(5))
    assert_array_equal(mask, np.ones(5, bool), strict=True)


def test_quantize_linear_rounds_to_even_and_saturates(any_backend):
    text = """m (float[5] x) => (int8[5] y) <float scale = {1}, int8 zero = {0}> {
        y = QuantizeLinear(x, scale, zero) }"""
    [y] = run(text, x=np.float32([0.5, 1.5, 2.5, -1.5, 200]))
    assert_array_equal(y, np.int8([0, 2, 2, -2, 127]), strict=True)


def test_dynamic_quantization_of_zeros_has_a_usable_scale(any_backend):
    text = "m (float[3] x) => (uint8[3] y, float s, uint8 z) { y, s, z = DynamicQuantizeLinear(x) }"
    assert [each.tolist() for each in run(text, x=np.zeros(3, np.float32))] == [[0, 0, 0], 1, 0]


def test_average_pool_does_not_count_what_ceil_mode_overhangs(any_backend):
    text = """m (float[1,1,5] x) => (float[1,1,3] y) {
        y = AveragePool<kernel_shape = [2], strides = [2], ceil_mode = 1, count_include_pad = 1>(x)
    }"""
    assert run(text, x=np.float32([[[1, 2, 3, 4, 5]]]))[0].tolist() == [[[1.5, 3.5, 5]]]


FORMS = [
    (7, "y = Softmax(x)"),
    (11, "y = LogSoftmax<axis = 2>(x)"),
    (11, "y = Hardmax(x)"),
    (7, "y = Clip<min = -0.5>(x)"),
    (7, "y = Slice<starts = [1, -3], ends = [9, -1], axes = [1, 3]>(x)"),
    (7, "y = Pad<pads = [0, 0, 1, 2, 0, 0, -1, 1], value = 2.0>(x)"),
    (7, 'y = Upsample<scales = [1.0, 1.0, 2.0, 1.5], mode = "linear">(x)'),
    (10, "s = Constant<value = float[4] {1, 1, 0.6, 0.6}>() y = Resize(x, s)"),
    (10, "s = Constant<value = float[4] {1, 1, 1.7, 2}>() y = Resize(x, s)"),
    (7, "y, i = TopK<k = 2>(x)"),
    (11, "a, y = Split<split = [1, 3], axis = 1>(x)"),
    (11, "u = Unsqueeze<axes = [0, -1]>(x) y = Squeeze<axes = [0]>(u)"),
    (11, "y = ReduceL2<axes = [1, -1], keepdims = 0>(x)"),
    (9, "y = MeanVarianceNormalization(x)"),
    (9, "y = Shrink(x)"),
    (18, "y = LRN<size = 3>(x)"),
    (18, "a, i = MaxPool<kernel_shape = [2, 2], storage_order = 1>(x) y = Cast<to = 1>(i)"),
    (
        18,
        "s = Constant<value_ints = [2, 2, 2, 3, 5]>() m = Reshape(x, s) "
        "t = Transpose<perm = [3, 4, 0, 1, 2]>(m) y = Det(t)",
    ),
    (
        18,
        "a = Constant<value_ints = [-9]>() b = Constant<value_ints = [-99]>() "
        "c = Constant<value_ints = [-1]>() y = Slice(x, a, b, c, c)",
    ),
    (
        18,
        "w = Constant<value = float[4,1,1,2] {1,2,3,4,5,6,7,8}>() "
        "y = ConvTranspose<strides = [2, 2], output_shape = [5, 9]>(x, w)",
    ),
]


@pytest.mark.parametrize(("opset", "nodes"), FORMS)
def test_other_forms_agree_with_onnx_runtime(opset, nodes):
    model = parse(f"m (float[2,4,3,5] x) => (float[] y) {{ {nodes} }}", opset)
    assert_agrees(load(model, device="ref"), peer(model), {"x": noise(2, 4, 3, 5)})


@pytest.mark.parametrize(("opset", "expected"), [(23, 2), (24, 1)])
def test_a_mask_of_one_column_broadcasts_only_before_opset_24(opset, expected):
    text = """m (float[1,1,2,1] v) => (float[] y) <float[1,1,1,1] q = {0}, bool[1,1] mask = {1}> {
        y = Attention(q, v, v, mask) }"""
    assert run(text, opset, v=np.float32([[[[1], [3]]]]))[0].item() == expected


def test_converters_know_every_opset_of_their_operator():
    for name, converter in CONVERTERS.items():
        for opset in range(7, onnx.defs.onnx_opset_version() + 1):
            if (schema := find_schema("", name, opset)) and not schema.has_body:
                inputs = min(schema.inputs[-1], 9)
                assert converter.accepts(inputs, 1, dict.fromkeys(schema.types, -1)), (name, opset)


SHAPE_ARITHMETIC = """m (float[N,L,4] x) => (float[] y, int32[3] sizes, float[] scaled)
    <int64 zero = {0}, int64 one = {1}, int64[1] first = {0}, int64[1] two = {2},
     int64[1] rest = {-1}> {
    shape = Shape(x)
    sizes = Cast<to = 6>(shape)
    wide = Cast<to = 7>(sizes)
    length = Gather(wide, one)
    front = Slice(wide, first, two)
    target = Concat<axis = 0>(front, two, rest)
    heads = Reshape(x, target)
    open = Equal(target, rest)
    ones = ConstantOfShape<value = int64[1] {1}>(two)
    one_ = ReduceProd(ones)
    full = Where(open, one_, target)
    steps = Range(zero, length, one)
    places = Cast<to = 1>(steps)
    last = Sub(length, one)
    final = Gather<axis = 1>(heads, last)
    axes = Constant<value_ints = [1, 2]>()
    column = Unsqueeze(places, axes)
    spread = Expand(column, full)
    y = Add(heads, spread)
    count = Cast<to = 1>(length)
    scaled = Div(final, count)
}"""


def test_shape_arithmetic_pins_no_size(any_backend, blueprints):
    model, session = load(SHAPE_ARITHMETIC), peer(parse(SHAPE_ARITHMETIC))
    for batch, length in (3, 5), (5, 7), (7, 11):
        assert_agrees(model, session, {"x": noise(batch, length, 4)})
    assert len(blueprints) == (any_backend.backend != "ref")
    for batch, length in (1, 1), (2, 1):
        assert_agrees(model, session, {"x": noise(batch, length, 4)})


def test_a_few_blueprints_come_to_serve_all_sizes(monkeypatch, blueprints):
    monkeypatch.setattr(programs, "build", lambda _: None)
    layers = " ".join(f"x{n + 1} = Conv<strides = [2], pads = [1, 1]>(x{n}, w)" for n in range(5))
    weight = f"float[4,4,3] w = {{{', '.join(['1'] * 48)}}}"
    model = load(f"m (float[1,4,L] x0) => (float[] x5) <{weight}> {{ {layers} }}", device="cl+cpu")
    for length in np.random.default_rng(0).integers(100, 3000, 60):
        model.precompile({"x0": noise(1, 4, length)})
    assert len(blueprints) <= 10


def test_shape_arithmetic_truncates_and_wraps_as_tensors_do():
    text = """m (float[N] x) => (int64[1] q, int64[1] r, int8[1] w) <int64 by = {-7}> {
        n = Shape(x) q = Div(n, by) r = Mod(n, by) w = Cast<to = 3>(n) }"""
    model, session = load(text, device="ref"), peer(parse(text))
    for size in 3, 20, 200, 300:
        assert_agrees(model, session, {"x": noise(size)})


CONTROL_FLOW = """m (float[N] x, float limit) => (float[N] y, float[] sums, int64[] found)
    <float two = {2}, int64[1] shape = {-1}> {
    go = Constant<value = bool {1}>()
    y, sums = Loop("", go, x) <body = b (int64 i, bool c, float[N] v) =>
                               (bool on, float[N] next, float sum) {
        sum = ReduceL1<keepdims = 0>(v)
        on = Less(sum, limit)
        next = If(on) <
            then_branch = t () => (float[N] a) { flat = Reshape(v, shape) a = Mul(flat, two) },
            else_branch = e () => (float[N] b) { b = Sub(v, x) }>
    }>
    positive = Relu(y)
    found = NonZero(positive)
}"""


def test_subgraphs_capture_values_and_constants_from_any_depth(any_backend):
    model, session = load(CONTROL_FLOW), peer(parse(CONTROL_FLOW))
    for size, limit in (3, 40), (6, 0), (6, 100):
        assert_agrees(model, session, {"x": noise(size), "limit": np.array(limit, np.float32)})


def test_a_loop_of_no_trips_gives_empty_rows():
    text = """m (int64 n, float[2] x) => (float[2] y, float[N,2] rows) {
        y, rows = Loop(n, "", x) <body = b (int64 i, bool c, float[2] v) =>
            (bool c, float[2] w, float[2] row) { w = Neg(v) row = Identity(v) }> }"""
    y, rows = run(text, n=np.array(0), x=noise(2))
    assert_array_equal(y, noise(2))
    assert (rows.shape, rows.dtype) == ((0, 2), np.float32)


def test_local_functions_nest_and_pass_attributes():
    text = """m (float[4] x) => (float[4] y) { t = local.outer<slope = 0.5>(x) y = local.outer(t) }
        <domain: "local", opset_import: ["": 18, "local": 1]>
        outer <slope: float = 0.25> (x) => (y) { t = Neg(x) y = local.inner<a: float = @slope>(t) }
        <domain: "local", opset_import: ["": 18]>
        inner <a> (x, top) => (y) { t = LeakyRelu<alpha: float = @a>(x) y = Clip(t, "", top) }"""
    assert run(text, x=np.float32([-8, -4, 4, 8]))[0].tolist() == [-2, -1, 2, 4]


def test_nodes_may_come_in_any_order():
    text = "m (float[2] x) => (float[2] y) { y = Add(a, b) b = Neg(a) a = Abs(x) }"
    assert run(text, x=noise(2))[0].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("node", "mean", "deviation"),
    [
        ("RandomUniformLike<low = 1.0, high = 3.0>(x)", 2, 3**-0.5),
        ("RandomNormal<shape = [100, 100], mean = 1.0, scale = 2.0>()", 1, 2),
        ("Bernoulli(x)", 0.2, 0.4),
        ("Dropout(x, half, on)", 0.2, 0.2),
        ("Multinomial<sample_size = 100>(x)", 49.5, 28.9),
    ],
)
def test_random_operators_draw_anew_from_their_distribution(node, mean, deviation):
    text = f"""m (float[100,100] x) => (float[] y) <float half = {{0.5}}, bool on = {{1}}> {{
        r = {node} y = Cast<to = 1>(r) }}"""
    model = load(text, device="ref")
    first, second = (model.run({"x": np.full((100, 100), 0.2, np.float32)})["y"] for _ in "ab")
    assert not np.array_equal(first, second)
    # Ten standard errors.
    assert (first.mean(), first.std()) == pytest.approx((mean, deviation), abs=deviation / 10)


def test_specs_are_in_the_order_of_the_file_and_leave_out_weights():
    model = load("""m (float[N,-1,3] b, int8[2] w, bool a) => (bool z, float[N,?,3] y)
        <int8[2] w = {1, 2}> { y = Neg(b) z = Not(a) }""")
    assert list(model.inputs.items()) == [
        ("b", opsx.TensorSpec(("N", None, 3), "float32")),
        ("a", opsx.TensorSpec((), bool)),
    ]
    assert list(model.outputs) == ["z", "y"]


def test_tensors_in_give_tensors_out_that_alias_nothing(any_backend):
    model = load(
        "m (float[2] x) => (float[2] x, float[2] y, int64[1] n) { y = Identity(x) n = Shape(x) }"
    )
    x = opsx.asarray(noise(2))
    results = model.run({"x": x})
    assert all(each.device is any_backend for each in results.values())
    opsx.negative(x, out=x)
    opsx.add(results["x"], 1, out=results["x"])
    assert_array_equal(results["y"].numpy(), noise(2))
    assert results["n"].numpy().tolist() == [2]


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({}, "'x' is missing"),
        ({"x": noise(1, 3), "z": 1}, "'z' is no input"),
        ({"x": noise(3)}, r"'x' must be float32\[N, 3\], but is float32\[3\]"),
        ({"x": noise(2, 4)}, r"but is float32\[2, 4\]"),
        ({"x": np.zeros((2, 3))}, r"but is float64\[2, 3\]. Convert it with astype"),
    ],
)
def test_a_wrong_feed_is_named(feeds, message):
    with pytest.raises(opsx.ArgumentError, match=message):
        load("m (float[N,3] x) => (float[N,3] y) { y = Neg(x) }").run(feeds)


def test_all_that_is_missing_is_named_at_load():
    text = """m (float[2] x, string[1] s, bool c) => (float[2] y) {
        a = local.Unheard(x)
        y = If(c) <then_branch = t () => (float[2] b) { q = SequenceEmpty() b = Cast<to = 16>(a) },
                   else_branch = e () => (float[2] d) { d = Neg(x) }> }"""
    with pytest.raises(opsx.UnsupportedError) as caught:
        load(text)
    for name in "local.Unheard", "SequenceEmpty", "STRING", "BFLOAT16":
        assert name in str(caught.value)


def test_opsets_out_of_range_are_refused():
    for opset, advice in (6, "version_converter"), (999, "upgrade onnx"):
        with pytest.raises(opsx.UnsupportedError, match=advice):
            load("m (float[2] x) => (float[2] y) { y = Add(x, x) }", opset)


def test_float64_is_refused_at_load_on_gles_without_fallback():
    with pytest.raises(opsx.UnsupportedError, match="float64"):
        load("m (double[2] x) => (double[2] y) { y = Neg(x) }", device="gles", fallback=False)


def test_a_missing_onnx_package_gets_its_pip_command(monkeypatch):
    content = parse("m (float x) => (float y) { y = Neg(x) }").SerializeToString()
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(opsx.UnsupportedError, match="-m pip install onnx"):
        opsx.load(content)


def test_the_backend_interface_runs_nodes_and_models():
    node = onnx.helper.make_node("Sub", ["a", "b"], ["y"])
    assert onnx_backend.run_node(node, [np.int32([5]), np.int32([2])])["y"].tolist() == [3]
    model = parse("m (float[2] x) => (float[2] y) { y = Neg(x) }")
    assert_array_equal(onnx_backend.run_model(model, noise(2), "ref")[0], -noise(2))
    assert not onnx_backend.is_compatible(parse("m (string x) => (string x) {}"))
    assert onnx_backend.supports_device("CPU")
    assert not onnx_backend.supports_device("CUDA")


def test_float16_precision_shows_an_overflow_and_keeps_a_mask_finite():
    text = """g (float[32, 32] x) => (float[32, 32] y) {
        turned = Transpose(x)
        product = MatMul(x, turned)
        y = MatMul(product, x) }"""
    model = load(text, device="gles", fallback=False, precision="float16")
    assert np.isinf(model.run({"x": np.full((32, 32), 100, np.float32)})["y"]).all()
    text = """g (float[32, 32] x, float[32, 32] w) => (float[32, 32] y) {
        mask = Mul(x, x)
        hidden = Neg(mask)
        y = MatMul(hidden, w) }"""
    model = load(text, device="gles", fallback=False, precision="float16")
    feeds = {"x": np.full((32, 32), 1e10, np.float32), "w": np.eye(32, dtype=np.float32)}
    assert (model.run(feeds)["y"] == -65_504).all()
