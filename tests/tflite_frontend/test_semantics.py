"""What takes more than one operator: control flow, variables, signatures, shapes and weights."""

import struct

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

import opsx
from tests.tflite_frontend.tools import (
    Graph,
    Operator,
    Peer,
    Tensor,
    assert_agrees,
    assert_close,
    build,
    const,
    draw,
    fed,
    table,
)


def unary(name, shape=(3,)):
    return Graph([Operator(name, [Tensor(shape)], Tensor(shape))])


def handle(name):
    return Operator("VAR_HANDLE", [], Tensor((), "resource"), "VarHandle", shared_name=name)


def accumulate(variable, x):
    """Return the operators that add `x` to a variable, and the sum."""
    old, new = Tensor((3,)), Tensor((3,))
    return [
        Operator("READ_VARIABLE", [variable], old),
        Operator("ADD", [old, x], new, "Add"),
        Operator("ASSIGN_VARIABLE", [variable, new], []),
    ], new


def running_total(once):
    declared = handle("total")
    operators, total = accumulate(*declared.outputs, Tensor((3,)))
    start = Operator("CALL_ONCE", [], [], "CallOnce", init_subgraph_index=once)
    return Graph([start, declared, *operators], [total])


def first_total():
    declared = handle("total")
    return Graph([declared, Operator("ASSIGN_VARIABLE", [*declared.outputs, [1.0, 2.0, 3.0]], [])])


def counter(*others):
    """Return the inputs of a loop's subgraph: a count, its limit, and others."""
    return [Tensor((), "int32"), Tensor((), "int32"), *others]


def below_limit(*others):
    inputs = counter(*others)
    return Graph([Operator("LESS", inputs[:2], Tensor((), "bool"))], inputs=inputs)


def loop(inputs, outputs):
    return Operator("WHILE", inputs, outputs, "While", cond_subgraph_index=1, body_subgraph_index=2)


def test_if_takes_either_branch(any_backend):
    branches = {"then_subgraph_index": 1, "else_subgraph_index": 2}
    for condition in True, False:
        main = Graph([Operator("IF", [fed([condition]), Tensor((3,))], Tensor(), "If", **branches)])
        assert_agrees(main, unary("NEG"), unary("ABS"))


@pytest.mark.parametrize("trips", [0, 4])
def test_while_carries_a_tensor_that_grows(any_backend, trips):
    main = Graph([loop([0, fed(trips), Tensor((2,))], counter(Tensor((2,))))])
    (count, limit, x), (more, _, longer) = counter(Tensor((2,))), counter(Tensor((3,)))
    operators = [
        Operator("ADD", [count, 1], more, "Add"),
        Operator("CONCATENATION", [x, [7.0]], longer, "Concatenation"),
    ]
    body = Graph(operators, [more, limit, longer], [count, limit, x])
    *_, grown = assert_agrees(main, below_limit(Tensor((2,))), body).values()
    assert grown.shape == (2 + trips,)


def test_a_call_and_a_composite_run_their_subgraphs(any_backend):
    x, y = fed([1.0, -2.0, 3.0]), Tensor((3,))
    options = {"name": "negate", "decomposition_subgraph_index": 1}
    composite = Operator("STABLEHLO_COMPOSITE", [x], y, "StableHLOComposite")
    composite.options = options
    main = Graph([composite, Operator("CALL", [y], Tensor((3,)), "Call", subgraph=2)])
    [result] = opsx.load(build(main, unary("NEG"), unary("RELU"))).run(draw(main)).values()
    assert result.tolist() == [0, 2, 0]


def test_a_variable_lasts_from_run_to_run_until_it_is_reset(any_backend):
    assert_agrees(running_total(1), first_total(), runs=3)
    model = opsx.load(build(running_total(1), first_total()))
    feeds = dict.fromkeys(model.inputs, np.ones(3, np.float32))
    opsx.explain(model, feeds)
    model.precompile(feeds)
    totals = [next(iter(model.run(feeds).values()))[0] for _ in range(3)]
    model.reset()
    assert [*totals, next(iter(model.run(feeds).values()))[0]] == [2, 3, 4, 2]


def test_changing_an_input_or_a_result_leaves_a_variable_alone(any_backend):
    declared, x, old = handle("last"), Tensor((3,)), Tensor((3,))
    read = Operator("READ_VARIABLE", declared.outputs, old)
    graph = Graph(
        [declared, read, Operator("ASSIGN_VARIABLE", [*declared.outputs, x], [])], [old, x]
    )
    model, array = opsx.load(build(graph)), np.ones(3, np.float32)
    for tensor in array, opsx.asarray(array):
        model.reset()
        before, same = model.run({graph.name(x): tensor}).values()
        assert not np.asarray(before).any()
        for changed in tensor, same:
            opsx.multiply(changed, 5, out=changed)
        assert np.asarray(model.run({graph.name(x): array})[graph.name(old)]).tolist() == [1, 1, 1]


def test_a_loop_updates_a_variable_through_its_handle(any_backend):
    declared, result = handle("total"), Tensor((3,))
    start = Operator("CALL_ONCE", [], [], "CallOnce", init_subgraph_index=3)
    after = counter(Tensor((), "resource"), Tensor((3,)))
    repeat = loop([0, 3, *declared.outputs, Tensor((3,))], after)
    main = Graph([start, declared, repeat, Operator("READ_VARIABLE", [after[2]], result)])
    inputs, more = counter(Tensor((), "resource"), Tensor((3,))), Tensor((), "int32")
    operators = [*accumulate(*inputs[2:])[0], Operator("ADD", [inputs[0], 1], more, "Add")]
    body = Graph(operators, [more, *inputs[1:]], inputs)
    condition = below_limit(Tensor((), "resource"), Tensor((3,)))
    assert_agrees(main, condition, body, first_total(), runs=2)


def test_signatures_have_their_own_names_and_share_variables(any_backend):
    declared, total = handle("total"), Tensor((3,))
    reader = Graph([declared, Operator("READ_VARIABLE", declared.outputs, total)])
    signatures = {"add": (0, ["x"], ["x"]), "peek": (2, [], ["total"])}
    model = opsx.load(build(running_total(1), first_total(), reader, signatures=signatures))
    add, peek = model.signatures.values()
    assert (list(add.inputs), list(add.outputs), list(peek.inputs)) == (["x"], ["x"], [])
    assert add.run({"x": [1, 1, 1]})["x"].tolist() == [2, 3, 4]
    assert peek.run({})["total"].tolist() == [2, 3, 4]


def test_a_dynamic_batch_passes_through_shape_arithmetic_with_one_compilation(
    any_backend, blueprints
):
    x = Tensor((1, 4, 6), fields={"shape_signature": [-1, 4, 6]})
    shape, batch, twice, target = (Tensor(size, "int32") for size in [(3,), (), (), (2,)])
    flat, weights = Tensor((2, 12)), np.random.default_rng(0).normal(size=(5, 12))
    graph = Graph(
        [
            Operator("SHAPE", [x], shape, "Shape", out_type=2),
            Operator(
                "STRIDED_SLICE", [shape, [0], [1], [1]], batch, "StridedSlice", shrink_axis_mask=1
            ),
            Operator("MUL", [batch, 2], twice, "Mul"),
            Operator("PACK", [twice, 12], target, "Pack", values_count=2),
            Operator("RESHAPE", [x, target], flat),
            Operator(
                "FULLY_CONNECTED", [flat, const(weights, "float32")], Tensor(), "FullyConnected"
            ),
        ]
    )
    model, peer = opsx.load(build(graph)), Peer(build(graph))
    assert model.inputs["t0"] == opsx.TensorSpec((None, 4, 6), "float32")
    for count in 20, 23, 29:
        x.shape = count, 4, 6
        assert_close(model.run(draw(graph)), peer.run(draw(graph)))
    assert len(blueprints) == (any_backend.backend != "ref")


def test_specs_show_the_scale_and_a_float_input_is_told_how_to_get_there():
    x, y = Tensor((2,), "int8", 0.5, -3, name="x"), Tensor((2,), "uint8", 0.25, 9, name="y")
    model = opsx.load(build(Graph([Operator("QUANTIZE", [x], y)])), device="ref")
    assert model.inputs["x"].quantization == opsx.Quantization(0.5, -3)
    assert model.outputs["y"].quantization == opsx.Quantization(0.25, 9)
    for floats in np.ones(2, np.float32), [0.5, 1.0]:
        with pytest.raises(opsx.DTypeError, match=r'opsx.quantize\(x, 0.5, -3, "int8"'):
            model.run({"x": floats})


def test_layers_that_differ_in_their_scales_share_their_source():
    def sources(scale):
        x, weights = (
            Tensor((1, 4, 4, 8), "int8", scale, 3),
            const(np.ones((8, 1, 1, 8), "int8"), scale=scale),
        )
        bias, y = const(np.arange(8), "int32"), Tensor((), "int8", 0.7, int(scale * 50))
        graph = Graph(
            [Operator("CONV_2D", [x, weights, bias], y, "Conv2D", stride_w=1, stride_h=1)]
        )
        [part] = opsx.load(build(graph), device="gles").parts(draw(graph))
        return part.source

    assert sources(0.1) == sources(0.23) != ""


def sparse(dense, block, narrow):
    """Return a matrix as blocks of columns, of which only those with a nonzero are stored."""
    blocks = dense.reshape(len(dense), -1, block)
    rows, columns = np.nonzero(blocks.any(-1))
    segments = np.searchsorted(rows, np.arange(len(dense) + 1))
    kind = "Uint8Vector" if narrow else "Int32Vector"
    code = getattr(schema.SparseIndexVector, kind)
    listed = table("DimensionMetadata", format=1, array_segments_type=code, array_indices_type=code)
    listed.arraySegments, listed.arrayIndices = (
        table(kind, values=x.tolist()) for x in (segments, columns)
    )
    levels = [table("DimensionMetadata", dense_size=size) for size in (len(dense), block)]
    levels = [levels[0], listed, levels[1]][: 2 + (block > 1)]
    sparsity = table(
        "SparsityParameters",
        traversal_order=list(range(len(levels))),
        block_map=[1] * (block > 1),
        dim_metadata=levels,
    )
    return Tensor(
        dense.shape, dense.dtype.name, data=blocks[rows, columns], fields={"sparsity": sparsity}
    )


@pytest.mark.parametrize(
    ("dtype", "block", "narrow"), [("float32", 1, False), ("float16", 4, True)]
)
def test_sparse_weights_are_expanded(dtype, block, narrow):
    rng = np.random.default_rng(0)
    dense = (rng.normal(size=(5, 16)) * (rng.random((5, 16)) < 0.2)).astype(dtype)
    y = Tensor((5, 16), dtype, name="Densify_output")  # LiteRT gives it this name.
    graph = Graph([Operator("DENSIFY", [sparse(dense, block, narrow)], y)])
    with opsx.prefer("ref"):
        [result] = assert_agrees(graph).values()
    np.testing.assert_array_equal(result, dense)


def test_four_bit_weights_are_unpacked(any_backend):
    packed = np.random.default_rng(0).integers(0, 256, 20).astype(np.uint8)
    inputs = [Tensor((7, 8), "int8", 0.1, 5), Tensor((5, 8), "int4", 0.2, data=packed), None]
    assert_agrees(
        Graph([Operator("FULLY_CONNECTED", inputs, Tensor((), "int8", 0.5), "FullyConnected")])
    )


@pytest.mark.parametrize(("shape", "lengths"), [((3, 1, 16), [1, 16]), ((2, 5, 11), [4, 16])])
def test_a_spectrum_passes_through_a_reshape_to_its_parts(any_backend, shape, lengths):
    spectrum, flat = Tensor(dtype="complex64"), Tensor(dtype="complex64")
    operators = [
        Operator("RFFT2D", [Tensor(shape), lengths], spectrum),
        Operator("RESHAPE", [spectrum, [-1, 9]], flat),
        *(Operator(name, [flat], Tensor()) for name in ("REAL", "IMAG", "COMPLEX_ABS")),
    ]
    assert_agrees(Graph(operators, [each.outputs[0] for each in operators[2:]]))


@pytest.mark.parametrize(("padding", "taps", "size"), [(1, 2, 8), (2, 3, 9), (2, 4, 10)])
def test_mediapipes_transposed_convolution(any_backend, padding, taps, size):
    rng = np.random.default_rng(0)
    weights, bias = (const(rng.normal(size=shape), "float32") for shape in [(3, taps, taps, 5), 3])
    inputs, options = [Tensor((1, 4, 4, 5)), weights, bias], struct.pack("<3i", padding, 2, 2)
    y = Tensor((1, size, size, 3))
    graph = Graph([Operator("Convolution2DTransposeBias", inputs, y, custom=options)])
    assert_agrees(graph, reference=False)


@pytest.mark.parametrize(
    ("dtype", "regular", "least"),
    [
        ("float32", False, 0.3),
        ("float32", True, 0.3),
        ("float32", True, 0.97),
        ("uint8", False, 0.5),
    ],
)
def test_detections_are_decoded_and_suppressed(any_backend, dtype, regular, least):
    options = {"max_detections": 8, "max_classes_per_detection": 1, "num_classes": 4}
    options |= {"nms_score_threshold": least, "nms_iou_threshold": 0.4, "detections_per_class": 3}
    options |= {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    anchors = np.random.default_rng(0).uniform(0.2, 0.8, (50, 4))
    if dtype == "float32":
        inputs = [Tensor((1, 50, 4)), Tensor((1, 50, 5), values=(0, 1)), const(anchors, dtype)]
    else:
        inputs = [Tensor((1, 50, 4), dtype, 0.03, 120), Tensor((1, 50, 5), dtype, 1 / 256)]
        inputs.append(const(anchors * 256, dtype, scale=1 / 256))
    custom = flexbuffers.Dumps(options | {"use_regular_nms": regular})
    outputs = [Tensor() for _ in range(4)]
    graph = Graph([Operator("TFLite_Detection_PostProcess", inputs, outputs, custom=custom)])
    *_, count = assert_agrees(graph).values()
    assert 0 < count <= 8


def test_all_that_is_missing_is_named_at_load():
    x, y, z, words = Tensor((3,)), Tensor((3,)), Tensor((3,)), Tensor((3,), "string")
    operators = [Operator("SKIP_GRAM", [words], x), Operator("My\nOwn", [x], y)]
    main = Graph([*operators, Operator("CALL", [y], z, "Call", subgraph=1)])
    wanted = r"support 'My\\nOwn', LSH_PROJECTION, SKIP_GRAM, the data type STRING\. .* custom"
    with pytest.raises(opsx.UnsupportedError, match=wanted):
        opsx.load(build(main, unary("LSH_PROJECTION")))


def test_odd_and_repeated_names_work_and_stay_out_of_kernels(any_backend):
    name = 'a "b"\n*/ [red]名前'
    x, y, z = Tensor((3,), name=name), Tensor((3,), name=name), Tensor((3,), name="")
    model = opsx.load(build(Graph([Operator("ADD", [x, y], z, "Add")], [z, z, x])))
    feeds = dict.fromkeys(model.inputs, np.ones(3, np.float32))
    assert next(iter(feeds)) == name
    assert [result[0] for result in model.run(feeds).values()] == [2, 2, 1]
    assert all("red" not in part.source for part in model.parts(feeds))


def test_the_format_is_told_by_content(tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(build(unary("NEG")))
    assert opsx.load(path, device="ref").run({"t0": [1, 2, 3]})["t1"].tolist() == [-1, -2, -3]
