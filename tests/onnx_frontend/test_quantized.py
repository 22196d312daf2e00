"""Quantized models run in integers, agree with ONNX Runtime, and stay narrow in memory."""

import functools
import types

import numpy as np
import onnx
import onnxruntime
import pytest
from models import fetch
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

import opsx
from opsx.runtime.report import report
from tests.onnx_frontend.test_public_models import sentences
from tests.onnx_frontend.tools import load, noise, parse

NETWORK = """
network (float[2, 3, 12, 12] x) => (float[2, 10] y) {
    a = Conv<pads = [1, 1, 1, 1]>(x, first, bias)
    b = Relu(a)
    c = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(b)
    d = Conv<pads = [1, 1, 1, 1], group = 16>(c, depthwise, bias)
    e = Clip(d, low, high)
    f = Conv(e, pointwise)
    g = Add(f, c)
    h = Concat<axis = 1>(g, e)
    i = AveragePool<kernel_shape = [3, 3], strides = [3, 3]>(h)
    j = Flatten(i)
    k = Gemm<transB = 1>(j, dense, bias)
    y = MatMul(k, last)
}"""
WEIGHTS = {
    "first": noise(16, 3, 3, 3) / 3,
    "depthwise": noise(16, 1, 3, 3) / 2,
    "pointwise": noise(16, 16, 1, 1) / 4,
    "dense": noise(16, 128) / 8,
    "last": noise(16, 10),
    "bias": noise(16),
    "low": np.float32(0),
    "high": np.float32(6),
}


def having(text, **constants):
    model = parse(text)
    arrays = (onnx.numpy_helper.from_array(np.asarray(x), name) for name, x in constants.items())
    model.graph.initializer.extend(arrays)
    return model


def expected(source, feeds, *, optimised=True):
    options, levels = onnxruntime.SessionOptions(), onnxruntime.GraphOptimizationLevel
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = (
        levels.ORT_ENABLE_ALL if optimised else levels.ORT_DISABLE_ALL
    )
    # Without this, its sums saturate on processors that lack VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    source = source.SerializeToString() if isinstance(source, onnx.ModelProto) else source
    return onnxruntime.InferenceSession(source, options).run(None, feeds)[0]


def assert_within_the_peers_own_gap(result, source, feeds, step=0):
    on, off = (expected(source, feeds, optimised=optimised) for optimised in (True, False))
    assert np.abs(result - on).max() <= max(2 * np.abs(on - off).max(), 1.001 * step)


def steps(dtype, *shape, seed=0):
    limits = np.iinfo(dtype)
    return np.random.default_rng(seed).integers(limits.min, limits.max + 1, shape).astype(dtype)


def stored_types(model, feeds):
    return [work.result.partition("[")[0] for work in report(model.parts(feeds)[0]).work]


@pytest.mark.parametrize(
    ("kind", "per_channel", "symmetric"),
    [(QuantType.QInt8, True, True), (QuantType.QUInt8, False, False)],
)
def test_a_network_that_onnx_runtime_quantized(any_backend, tmp_path, kind, per_channel, symmetric):
    feeds, path = {"x": noise(2, 3, 12, 12)}, tmp_path / "quantized.onnx"
    reader = types.SimpleNamespace(get_next=functools.partial(next, iter([feeds]), None))
    # With symmetric activations, the tool keeps Relu and Clip as nodes.
    options = {"ActivationSymmetric": symmetric, "WeightSymmetric": symmetric}
    quantize_static(
        having(NETWORK, **WEIGHTS),
        path,
        reader,
        QuantFormat.QDQ,
        per_channel=per_channel,
        activation_type=kind,
        weight_type=kind,
        extra_options=options,
    )
    model = opsx.load(path)
    [scale] = (x for x in onnx.load(path).graph.initializer if x.name == "y_scale")
    assert_within_the_peers_own_gap(
        model.run(feeds)["y"], path, feeds, onnx.numpy_helper.to_array(scale)
    )
    if any_backend.backend != "ref":
        assert "float32" not in stored_types(model, feeds)[:-1]


@pytest.mark.parametrize(("dtype", "zero"), [("uint8", 121), ("int8", -7)])
def test_pairs_around_a_convolution_give_what_qlinearconv_does(any_backend, dtype, zero):
    constants = {
        "w": steps("int8", 24, 8, 3, 3, seed=1) // 2,  # No pair of products saturates the peer.
        "ws": np.abs(noise(24)) / 100 + 0.001,
        "wz": np.zeros(24, np.int8),
        "b": steps("int16", 24).astype(np.int32),
        "s": np.float32(0.05),
        "ys": np.float32(0.4),
        "z": np.array(zero, dtype),
    }
    head = f"layer ({dtype}[2, 8, 9, 9] x) => ({dtype}[2, 24, 9, 9] y)"
    whole = "y = QLinearConv<pads = [1, 1, 1, 1]>(x, s, z, w, ws, wz, ys, z, b)"
    pairs = """
        xf = DequantizeLinear(x, s, z)
        wf = DequantizeLinear<axis = 0>(w, ws, wz)
        bf = DequantizeLinear<axis = 0>(b, bs)
        sums = Conv<pads = [1, 1, 1, 1]>(xf, wf, bf)
        positive = Relu(sums)
        y = QuantizeLinear(positive, ys, z)"""
    feeds, single = {"x": steps(dtype, 2, 8, 9, 9)}, having(f"{head} {{ {whole} }}", **constants)
    truth = expected(single, feeds, optimised=False)
    np.testing.assert_array_equal(load(single).run(feeds)["y"], truth, strict=True)
    model = load(having(f"{head} {{ {pairs} }}", bs=constants["s"] * constants["ws"], **constants))
    np.testing.assert_array_equal(model.run(feeds)["y"], np.maximum(truth, zero), strict=True)


@pytest.mark.parametrize(
    ("body", "shape"),
    [
        # Scales that vary along the depth cannot be taken out of the sum.
        ("w = DequantizeLinear<axis = 0>(q, s, z) y = MatMul(x, w)", (5, 96)),
        ("w = DequantizeLinear<axis = 1>(q, s, z) y = MatMul(x, w)", (5, 96)),
        ("w = DequantizeLinear<axis = 0>(q, s, z) t = Transpose(w) y = MatMul(x, t)", (5, 96)),
        ("w = DequantizeLinear<axis = 0>(q, s, z) y = Gather(w, rows)", (3, 96)),
        ("w = DequantizeLinear(q, one) y = Gather(w, rows)", (3, 96)),
    ],
)
def test_weights_and_tables_stay_narrow_beside_floats(any_backend, body, shape):
    constants = {"q": steps("uint8", 96, 96), "s": np.abs(noise(96)) / 100, "one": np.float32(0.1)}
    text = f"layer (float[5, 96] x, int64[3] rows) => (float{list(shape)} y) {{ {body} }}"
    source = having(text, z=steps("uint8", 96, seed=1), **constants)
    model, feeds = load(source), {"x": noise(5, 96), "rows": np.array([95, 0, 7])}
    truth = expected(source, feeds, optimised=False)
    np.testing.assert_allclose(model.run(feeds)["y"], truth, atol=1e-4 * np.abs(truth).max())
    assert report(model.parts(feeds)[0]).weight_bytes < 2 * 96 * 96


@pytest.mark.parametrize("scale", [0.5, 0.3, -0.5])
def test_pairs_around_views_cancel_only_where_they_undo_each_other(any_backend, scale):
    source = having(
        """views (uint8[1, 2, 4, 4] x) => (uint8[2, 2, 2, 2] y) {
            a = DequantizeLinear(x, s, z)
            b = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(a)
            c = Transpose<perm = [0, 1, 3, 2]>(b)
            d = Concat<axis = 0>(b, c)
            y = QuantizeLinear(d, ys, z)
        }""",
        s=np.float32(scale),
        ys=np.float32(0.5),
        z=np.uint8(100),
    )
    model, feeds = load(source), {"x": steps("uint8", 1, 2, 4, 4)}
    np.testing.assert_array_equal(model.run(feeds)["y"], expected(source, feeds, optimised=False))
    operators = {name for work in report(model.parts(feeds)[0]).work for name in work.operators}
    assert ("quantize" in operators) == (scale != 0.5)


@pytest.mark.parametrize("bias_scale", [0.01, 0.37])
def test_a_bias_that_the_sums_cannot_hold_is_added_as_a_float(any_backend, bias_scale):
    source = having(
        """layer (int8[3, 8] x) => (float[3, 2] y) {
            xf = DequantizeLinear(x, s)
            wf = DequantizeLinear(w, s)
            bf = DequantizeLinear(b, bs)
            y = Gemm(xf, wf, bf)
        }""",
        s=np.float32(0.1),
        bs=np.float32(bias_scale),
        w=steps("int8", 8, 2),
        b=np.array([2**31 - 1 if bias_scale == 0.01 else 50, -9], np.int32),
    )
    feeds = {"x": steps("int8", 3, 8, seed=1)}
    truth = expected(source, feeds, optimised=False)
    np.testing.assert_allclose(load(source).run(feeds)["y"], truth, rtol=1e-5, atol=1e-3)


def test_dynamic_quantization_and_its_product_are_exact(any_backend):
    source = having(
        """layer (float[2, 7, 50] x) => (int32[2, 7, 33] y) {
            q, scale, zero = DynamicQuantizeLinear(x)
            y = MatMulInteger(q, w, zero, wz)
        }""",
        w=steps("uint8", 50, 33),
        wz=steps("uint8", 33, seed=1),
    )
    feeds = {"x": noise(2, 7, 50)}
    np.testing.assert_array_equal(
        load(source).run(feeds)["y"], expected(source, feeds), strict=True
    )


def test_dynamically_quantized_minilm(any_backend):
    path, feeds = fetch("minilm_l6_quant"), sentences(21, 9)
    model = opsx.load(path)
    [result] = model.run(feeds).values()
    # One activation that rounds the other way spreads through every later layer. On most inputs
    # that puts ONNX Runtime 3% from itself, with its optimisations on and off.
    truth = expected(path, feeds)
    assert np.abs(result - truth).max() <= 2 * 0.03 * np.abs(truth).max()
    assert report(model.parts(feeds)[0]).weight_bytes < 1.25 * path.stat().st_size
