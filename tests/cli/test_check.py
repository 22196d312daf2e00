"""`opsx check`."""

import numpy as np
import pytest

import opsx
from opsx.plugin import Implementation, Status
from opsx.runtime import passes
from opsx.runtime.divergence import difference
from opsx.runtime.registry import registry


class FaultyTanh(Implementation):
    op, backend, priority = opsx.tanh, "gles", 10

    def __init__(self, excess):
        self.excess = excess

    def validate(self, signature, device):
        return Status()

    def configure(self, signature, device):
        return lambda inputs, outputs: outputs[0].write(np.tanh(inputs[0].numpy()) + self.excess)


@pytest.fixture
def spoil_tanh(add_plugin, make_plugin):
    return lambda excess: add_plugin(
        "faulty", make_plugin(opsx_implementations=lambda: [FaultyTanh(excess)])
    )


def test_a_sound_device_agrees_after_one_build_for_all_nodes(cli, monkeypatch):
    device, builds = registry().find("gles"), []
    build = device.build
    monkeypatch.setattr(device, "build", lambda kernels: builds.append(1) or build(kernels))
    found = cli("check -d gles --no-fallback -s 41,6 --json")
    assert (found["agrees"], len(found["nodes"]), len(found["outputs"])) == (True, 4, 1)
    assert len(builds) <= 2  # The second is the fused model's.


@pytest.mark.parametrize("excess", [0.01, np.nan])
def test_only_a_faulty_plugins_nodes_diverge_and_the_first_is_named(cli, spoil_tanh, excess):
    spoil_tanh(excess)
    found = cli("check -d gles --json", code=1)
    assert [node["agrees"] for node in found["nodes"]] == [True, False, True, False]
    assert found["first_divergent"] == "Tanh 'squash'"
    assert "The first is Tanh 'squash'" in cli("check -d gles", code=1)


def test_the_tolerance_decides_what_diverges(cli, spoil_tanh):
    spoil_tanh(1e-4)
    cli("check -d gles")
    cli("check -d gles --tolerance 1e-6", code=1)


def test_a_fault_that_only_the_whole_model_has_is_found(cli, monkeypatch):
    def drop_the_last_node(graph, _):
        if len(nodes := graph.nodes()) > 3:
            graph.outputs[0] = nodes[-2].outputs[0]

    monkeypatch.setattr(passes, "optimise", drop_the_last_node)
    assert "its outputs diverge" in cli("check -d gles", code=1)


def test_a_model_that_magnifies_rounding_is_not_blamed_on_the_device(cli, save, spoil_tanh):
    save("""g (float[64] x) => (float[64] y) <float[1] gain = {1000}> {
        a = Tanh(x)  b = Mul(a, gain)  y = Sin(b) }""")
    spoil_tanh(1e-4)
    assert "magnifies rounding" in cli("check -d gles")


def test_shape_arithmetic_sizes_from_data_and_random_nodes_pass(cli, save):
    save("""g (float[n, 6] x) => (float[n, 6] y, int64[2, ?] places) {
        shape = Shape(x)  noise = RandomUniformLike(x)  sum = Add(x, noise)
        y = Reshape(sum, shape)  places = NonZero(x) }""")
    assert "are not compared" in cli("check -d gles")


def test_ref_is_not_checked_against_itself(cli):
    assert "--device" in cli("check -d ref", code=3)


def test_integers_may_differ_only_by_rare_quantization_ties():
    def agrees(dtype, count, step):
        actual = np.zeros(200, dtype)
        actual[:count] = step
        return difference("", actual, np.zeros(200, dtype), None).agrees

    assert agrees("int8", 2, 1)
    assert not any([agrees("int8", 3, 1), agrees("int8", 1, 2), agrees("int32", 1, 1)])


def test_a_huge_mask_value_hides_no_error_beside_it():
    assert not difference("", np.float32([-3e38, 1.1]), np.float32([-3e38, 1]), None).agrees


def test_agreement_on_nothing_but_nan_comes_with_a_warning(cli, save):
    save("g (float[4] x) => (float[4] y) { y = Sqrt(x) }")
    assert "only NaN for ['y']" in cli("check -d gles -i x=-2:-1")
    assert "NaN" not in cli("check -d gles")
