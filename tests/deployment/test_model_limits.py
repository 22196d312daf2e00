"""Hostile model files are refused within a cap on memory and time, and large ones load linearly."""

import cProfile
import pstats
import tracemalloc

import numpy as np

import opsx
from tests.deployment.tools import in_new_process, noise, parse

FUNCTION = '<domain: "local", opset_import: ["": 18, "local": 1]>'


def _doubling_functions(depth):
    functions = (
        f"{FUNCTION} f{n} (x) => (y) {{ t = local.f{n + 1}(x) y = local.f{n + 1}(t) }}"
        for n in range(depth)
    )
    last = f"{FUNCTION} f{depth} (x) => (y) {{ y = Neg(x) }}"
    return " ".join(["m (float[1] x) => (float[] y) { y = local.f0(x) }", *functions, last])


def _steered_by(nodes, size):
    return f"""m (float[1] x) => (float[] y) <int64[1] n = {{{size}}}, int64 k = {{{size}}},
        int64 zero = {{0}}, int64 one = {{1}}, int64[1] c0 = {{1}}> {{ {nodes}
        total = ReduceMax(c) y = Reshape(x, total) }}"""


_CONCATS = " ".join(f"c{n + 1} = Concat<axis = 0>(c{n}, c{n})" for n in range(60))
HOSTILE = {
    "nodes": _doubling_functions(30),
    "nesting": _doubling_functions(40),
    "a huge constant": _steered_by("c = ConstantOfShape<value = int64[1] {1}>(n)", 2**40),
    "a huge range": _steered_by("c = Range(zero, k, one)", 2**40),
    "a huge tiling": _steered_by("c = Tile(c0, n)", 2**40),
    "a doubling constant": _steered_by(f"{_CONCATS} c = Identity(c60)", 1),
    "a doubling shape": _steered_by(
        f"s = Shape(x) {_CONCATS.replace('c0', 's')} c = Identity(c60)", 1
    ),
    "an endless loop": f"""m (float[1] x) => (float[] y) <int64 many = {{{2**62}}}> {{
        y = Loop(many, "", x) <body = b (int64 i, bool c, float v) => (bool c, float v) {{}}> }}""",
}


def test_hostile_files_are_refused_under_a_cap_on_memory_and_processor_time():
    code = """
        import resource
        from tests.deployment.test_model_limits import HOSTILE
        files = {name: parse(text).SerializeToString() for name, text in HOSTILE.items()}
        opsx.load(layer_file())
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**31,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
        for name, content in files.items():
            try:
                opsx.load(content).run({"x": noise(1)})
            except (opsx.ModelError, opsx.UnsupportedError):
                print(name)
    """
    assert in_new_process(code, "ref").splitlines() == list(HOSTILE)


def transformer(layers):
    """Return a file of `layers` times 13 nodes, with a mask that every layer reads."""
    nodes = (
        f"""q{n} = MatMul(x{n}, w) t{n} = Transpose(q{n}) s{n} = MatMul(q{n}, t{n})
        m{n} = Add(s{n}, mask) p{n} = Softmax(m{n}) a{n} = MatMul(p{n}, x{n}) z{n} = Shape(x{n})
        b{n} = Reshape(a{n}, z{n}) r{n} = Add(b{n}, x{n}) u{n} = ReduceMean(r{n})
        c{n} = Sub(r{n}, u{n}) e{n} = Erf(c{n}) x{n + 1} = Mul(e{n}, c{n})"""
        for n in range(layers)
    )
    return parse(
        f"""m (float[n,4] x0, float[n] mask) => (float[n,4] x{layers})
        <float[4,4] w = {{{", ".join("1" * 16)}}}> {{ {" ".join(nodes)} }}"""
    ).SerializeToString()


def load_and_plan(content):
    with opsx.runtime.programs.unbuilt():
        feeds = {"x0": noise(8, 4), "mask": noise(8)}
        opsx.load(content, device="gles", fallback=False).precompile(feeds)


def cost(layers):
    """Return the function calls, which stand in for time, and the peak of memory."""
    content = transformer(layers)
    tracemalloc.start()
    with cProfile.Profile() as profile:
        load_and_plan(content)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return np.array([pstats.Stats(profile).total_calls, peak])


def test_loading_and_planning_grow_linearly():
    load_and_plan(transformer(1))
    assert (cost(50) < 11 * cost(5)).all()


def test_a_window_far_wider_than_the_channels_costs_no_more_than_they_do():
    text = f"""m (float[1,3,2] x) => (float[] y) {{
        y = LRN<size = {2**31}, alpha = {2.0**31}, beta = 1.0, bias = 1.0>(x) }}"""
    x, model = noise(1, 3, 2), opsx.load(parse(text).SerializeToString(), device="ref")
    np.testing.assert_allclose(model.run({"x": x})["y"], x / (1 + (x * x).sum(1)), rtol=1e-6)


def test_a_constant_is_folded_without_the_inputs_that_it_ignores():
    text = "m (float[0,3] x) => (float[] y) { y = Unique<axis = 0>(x) }"
    model = opsx.load(parse(text).SerializeToString(), device="ref")
    assert model.run({"x": noise(0, 3)})["y"].shape == (0, 3)
