"""Model files are untrusted: damage gets a ModelError with its cause, and limits are kept."""

import os
import random

import numpy as np
import onnx
import pytest

import opsx
from opsx.frontends import loops
from tests.onnx_frontend.test_semantics import CONTROL_FLOW, FORMS, SHAPE_ARITHMETIC
from tests.onnx_frontend.tools import load, noise, parse, run

WEIGHTED = "m (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }"
FUNCTION = '<domain: "local", opset_import: ["": 18, "local": 1]>'


def test_every_truncation_is_refused():
    model = parse(WEIGHTED)
    del model.opset_import[1]
    content = model.SerializeToString()
    for length in range(len(content)):
        with pytest.raises(opsx.ModelError):
            opsx.load(content[:length])


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ("a = Neg(y) y = Neg(a)", "cycle"),
        ("y = Neg(y)", "cycle"),
        ("y = Neg(nowhere)", "nothing defines 'nowhere'"),
        ("a = Neg(x)", "nothing defines 'y'"),
        ("y = Neg(x) y = Abs(x)", "'y' is defined twice"),
        ("y = Add(x)", "1 inputs"),
        ('y = Add("", x)', "input 0 is missing"),
        ("y = Concat(x, x)", "attribute axis is missing"),
        ("y = Concat<axis = 1.5>(x, x)", "axis must be of the type INT"),
        ("y = Neg<colour = 1>(x)", "no attribute 'colour'"),
        ("y = Cast<to = 999>(x)", "999 is no ONNX data type"),
        ("y = other.Neg(x)", "no opset for its domain 'other'"),
    ],
)
def test_a_broken_graph_is_refused_with_its_cause(nodes, cause):
    with pytest.raises(opsx.ModelError, match=cause):
        load(f"m (float[2] x) => (float[2] y) {{ {nodes} }}")


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("size", [1, 3, -1, 2**60])
def test_weights_must_match_their_shape(size, raw):
    model = parse(WEIGHTED)
    weight = model.graph.initializer[0]
    if raw:
        weight.CopyFrom(onnx.numpy_helper.from_array(noise(2), "w"))
    weight.dims[0] = size
    with pytest.raises(opsx.ModelError, match=rf"'w' of shape \({size},\)"):
        load(model)


@pytest.fixture
def external(tmp_path):
    """Return a function that saves a model whose weight is in another file."""
    folder = tmp_path / "model"
    (folder / "sub").mkdir(parents=True)
    for path in tmp_path / "outside", folder / "sub" / "inside":
        path.write_bytes(b"." + np.float32([3, 4]).tobytes())
    (folder / "link").symlink_to(tmp_path / "outside")
    (folder / "loop").symlink_to(folder / "loop")

    def save(location, offset=1):
        model = parse(WEIGHTED)
        weight = model.graph.initializer[0]
        weight.ClearField("float_data")
        weight.data_location = weight.EXTERNAL
        weight.external_data.add(key="location", value=location.format(root=tmp_path))
        weight.external_data.add(key="offset", value=str(offset))
        (folder / "m.onnx").write_bytes(model.SerializeToString())
        return folder / "m.onnx"

    return save


def test_external_data_is_read_from_the_folder_of_the_model(external):
    path = external("sub/inside")
    assert opsx.load(path, device="ref").run({"x": [1, 1]})["y"].tolist() == [4, 5]
    with pytest.raises(opsx.ModelError, match="by its path"):
        opsx.load(path.read_bytes())


@pytest.mark.parametrize(
    ("location", "offset", "cause"),
    [
        ("../outside", 1, "outside the model's folder"),
        ("{root}/outside", 1, "outside the model's folder"),
        ("link", 1, "outside the model's folder"),
        ("loop", 1, "link to itself|missing"),
        ("sub", 1, "missing"),
        ("sub/inside", 2, "needs 8 bytes"),
        ("sub/inside", -9, "offset -9"),
        ("sub/inside", "one", "cannot be read"),
    ],
)
def test_external_data_elsewhere_or_cut_short_is_refused(external, location, offset, cause):
    with pytest.raises(opsx.ModelError, match=cause):
        opsx.load(external(location, offset))


def test_a_function_cannot_call_itself():
    call = "{ y = local.f(x) }"
    with pytest.raises(opsx.ModelError, match="calls itself"):
        load(f"m (float x) => (float y) {call} {FUNCTION} f (x) => (y) {call}")


def test_functions_cannot_multiply_into_billions_of_nodes():
    levels = [
        f"f{n} (x) => (y) {{ t = local.f{n + 1}(x) y = local.f{n + 1}(t) }}" for n in range(30)
    ]
    functions = "".join(FUNCTION + each for each in [*levels, "f30 (x) => (y) { y = Neg(x) }"])
    with pytest.raises(opsx.ModelError, match="more than 500000 nodes"):
        load("m (float x) => (float y) { y = local.f0(x) }" + functions)


@pytest.mark.parametrize(("trips", "condition"), [('""', "on"), ("many", '""'), ("many", "on")])
def test_an_endless_loop_is_stopped(monkeypatch, trips, condition):
    monkeypatch.setattr(loops, "MAX_TRIPS", 50)
    text = f"""m (float x) => (float y) <bool on = {{1}}, int64 many = {{{2**63 - 1}}}> {{
        y = Loop({trips}, {condition}, x)
            <body = b (int64 i, bool c, float v) => (bool c, float v) {{}}> }}"""
    with opsx.prefer("ref"), pytest.raises(opsx.ModelError, match="more than 50 trips"):
        run(text, x=1.0)


def test_a_huge_constant_is_not_built():
    text = f"""m (float[1] x) => (float[] y) <int64[1] huge = {{{2**44}}}> {{
        ones = ConstantOfShape<value = int64[1] {{1}}>(huge)
        twos = Add(ones, ones) total = ReduceSum(twos) y = Reshape(x, total) }}"""
    with pytest.raises(opsx.UnsupportedError, match="would have to build a constant"):
        run(text, x=noise(1))


def test_any_name_works_and_none_reaches_a_kernel(any_backend, blueprints):
    model, names = parse(WEIGHTED), ['x"; }\n#error', "*/ [bold]вес\\", "y'\x1b[0m ../名"]
    graph = model.graph
    graph.input[0].name, graph.initializer[0].name, graph.output[0].name = names
    graph.node[0].input[:], graph.node[0].output[:] = names[:2], names[2:]
    assert load(model).run({names[0]: [1, 1]})[names[2]].tolist() == [2, 3]
    for step in (step for each in blueprints for step in each.steps if hasattr(step, "call")):
        assert not any(part in step.call.kernel.source for part in ("#error", "bold", "名"))


def _mutate(content, generator):
    content = bytearray(content)
    for _ in range(generator.choice([1, 1, 2, 4])):
        at = generator.randrange(len(content))
        content[at] = generator.choice(
            [0, 1, 2, 7, 127, 255, content[at] ^ 1, generator.randrange(256)]
        )
    return bytes(content)


def test_mutated_files_work_or_raise_an_opsx_error(monkeypatch):
    """`OPSX_FUZZ` sets the number of mutants."""
    monkeypatch.setattr(loops, "MAX_TRIPS", 50)
    models = [parse(f"m (float[2,4,3,5] x) => (float[] y) {{ {n} }}", opset) for opset, n in FORMS]
    models += map(parse, [WEIGHTED, *[SHAPE_ARITHMETIC, CONTROL_FLOW] * 4])
    contents, ran = [model.SerializeToString() for model in models], 0
    for seed in range(count := int(os.environ.get("OPSX_FUZZ", 3000))):
        generator = random.Random(seed)
        try:
            model = opsx.load(_mutate(generator.choice(contents), generator), device="ref")
            model.run({name: _ones(spec) for name, spec in model.inputs.items()})
            ran += 1
        except opsx.Error:
            pass
        except Exception as error:
            error.add_note(f"The mutant's seed is {seed}.")
            raise
    assert 0.02 * count < ran < 0.9 * count


def _ones(spec):
    if spec is None:
        return np.ones(2, np.float32)
    return np.ones(
        [min(size, 9) if isinstance(size, int) else 3 for size in spec.shape], spec.dtype
    )
