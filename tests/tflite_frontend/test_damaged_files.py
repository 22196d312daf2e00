"""Model files are untrusted: damage gets a ModelError with its cause, and limits are kept."""

import numpy as np
import pytest

import opsx
from opsx.frontends import loops
from tests.tflite_frontend.fuzz import mutants, survives
from tests.tflite_frontend.test_semantics import below_limit, counter, loop, sparse, unary
from tests.tflite_frontend.tools import Graph, Operator, Tensor, build, const, describe, pack


def layer():
    x, y = Tensor((2, 4), "int8", 0.5), Tensor((2, 3), "int8", 0.5)
    weights = const(np.ones((3, 4), "int8"), scale=[0.1, 0.2, 0.3])
    dense = Operator("FULLY_CONNECTED", [x, weights], y, "FullyConnected")
    return Graph([dense, Operator("DEQUANTIZE", [y], Tensor((2, 3)))])


def test_every_truncation_is_refused():
    content = build(layer())
    for length in range(len(content) - 8):
        with pytest.raises(opsx.ModelError):
            opsx.load(content[:length], device="ref")


@pytest.mark.parametrize(
    ("part", "field", "item", "cause"),
    [
        ("model", "version", 4, "schema version 4"),
        ("model", "subgraphs", [], "no outputs"),
        ("graph", "outputs", [9], "no tensor 9"),
        ("graph", "inputs", [], "nothing defines 't0'"),
        ("dense", "inputs", [3, 1], "nothing defines 't3' before it is used"),
        ("dense", "inputs", [0, -2], "no tensor -2"),
        ("dense", "inputs", [0, -1], "weights is left out"),
        ("dense", "inputs", [0], "missing a required argument: 'weights'"),
        ("dense", "outputs", [], "no outputs"),
        ("dense", "opcodeIndex", 7, "no operator code 7"),
        ("weights", "buffer", 9, "no buffer 9"),
        ("weights", "shape", [3, 5], r"12 bytes, but INT8 of shape \(3, 5\) takes 15"),
        ("weights", "shape", [3, -4], "negative size"),
        ("weights", "shape", [3, 4, *[1] * 7], "over 8 axes"),
        ("steps", "scale", [0.1, np.nan, 0.3], "positive and finite"),
        ("steps", "zeroPoint", [0, 300, 0], "do not fit int8"),
        ("steps", "zeroPoint", [0, 0], "3 scales, but 2 zero points"),
        ("steps", "quantizedDimension", 1, "do not fit axis 1"),
    ],
)
def test_damage_is_named_at_load(part, field, item, cause):
    model = describe(layer())
    graph = model.subgraphs[0]
    parts = {"model": model, "graph": graph, "dense": graph.operators[0]}
    parts |= {"weights": graph.tensors[1], "steps": graph.tensors[1].quantization}
    setattr(parts[part], field, item)
    with pytest.raises(opsx.ModelError, match=cause):
        opsx.load(pack(model), device="ref")


@pytest.mark.parametrize(
    ("shape", "column", "cause"), [((2, 4), 4, "sparse indices"), ((2, 2**30), 3, "expand to over")]
)
def test_sparse_weights_are_checked_before_they_are_expanded(shape, column, cause):
    weights = sparse(np.eye(2, 4, dtype=np.float32), 1, narrow=False)
    weights.shape = shape
    weights.fields["sparsity"].dimMetadata[1].arrayIndices.values[0] = column
    with pytest.raises(opsx.ModelError, match=cause):
        opsx.load(build(Graph([Operator("DENSIFY", [weights], Tensor())])))


def calling(subgraph, times=1):
    x = Tensor((3,))
    return Graph([Operator("CALL", [x], Tensor(), "Call", subgraph=subgraph) for _ in range(times)])


@pytest.mark.parametrize(
    ("graphs", "cause"),
    [
        ([calling(1), calling(0)], "calls itself"),
        ([calling(5)], "no subgraph 5"),
        ([*map(calling, range(1, 41)), unary("NEG")], "nest over 32"),
        ([*(calling(at, 10) for at in range(1, 20)), unary("NEG")], "more than 500000 nodes"),
    ],
)
def test_calls_are_counted_before_they_are_followed(graphs, cause):
    with pytest.raises(opsx.ModelError, match=cause):
        opsx.load(build(*graphs))


class Shared:
    """A table that is written once, however often it is listed."""

    def __init__(self, table):
        self.table, self.offset = table, None

    def Pack(self, builder):
        self.offset = self.offset or self.table.Pack(builder)
        return self.offset


def test_a_small_file_cannot_list_a_huge_model():
    model = describe(unary("NEG"))
    graph = model.subgraphs[0]
    graph.tensors = [Shared(graph.tensors[0])] * 1000
    model.subgraphs = [Shared(graph)] * 1000
    with pytest.raises(opsx.ModelError, match="more than its bytes can hold"):
        opsx.load(pack(model))


def test_an_endless_loop_is_stopped(monkeypatch):
    monkeypatch.setattr(loops, "MAX_TRIPS", 50)
    inputs = counter()
    content = build(Graph([loop([0, 1], counter())]), below_limit(), Graph([], inputs, inputs))
    with pytest.raises(opsx.ModelError, match="more than 50 trips"):
        opsx.load(content, device="ref").run({})


def test_mutants_load_and_run_or_raise_our_own_errors():
    outcomes = [survives(content) for _, content in mutants(400, seed=0)]
    assert 40 < sum(outcomes) < 360
