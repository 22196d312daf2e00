"""Building small TFLite files, and comparing opsx with LiteRT's reference kernels on them."""

from dataclasses import dataclass, field
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import opsx


@dataclass(eq=False)
class Tensor:
    shape: tuple = ()
    dtype: str = "float32"
    scale: Any = None
    zero: Any = 0
    axis: int = 0
    data: Any = None
    """The weights. Without them, it is an input unless an operator makes it."""
    values: Any = None
    """For an input, its contents or the range to draw them from."""
    name: str | None = None
    fields: dict = field(default_factory=dict)
    """Other fields of the schema's table."""


def const(data, dtype=None, **options):
    array = np.asarray(data, dtype)
    if dtype is None and not isinstance(data, np.ndarray):
        array = array.astype({"i": "int32", "f": "float32", "b": "bool"}[array.dtype.kind])
    return Tensor(array.shape, array.dtype.name, data=array, **options)


def fed(data, dtype=None, **options):
    array = const(data, dtype).data
    return Tensor(array.shape, array.dtype.name, values=array, **options)


class Operator:
    """`table` names the options' table. Plain numbers and lists among the inputs are constants."""

    def __init__(self, name, inputs, outputs, table=None, custom=None, intermediates=(), **options):
        self.name, self.table, self.custom, self.options = name, table, custom, options
        self.intermediates = intermediates
        self.inputs = [x if x is None or isinstance(x, Tensor) else const(x) for x in inputs]
        self.outputs = outputs if isinstance(outputs, list) else [outputs]


class Graph:
    def __init__(self, operators, outputs=None, inputs=None):
        self.operators = operators
        self.outputs = operators[-1].outputs if outputs is None else outputs
        used = [x for each in operators for x in (*each.inputs, *each.outputs) if x]
        self.tensors = list(dict.fromkeys([*(inputs or ()), *used, *self.outputs]))
        made = {x for each in operators for x in each.outputs}
        free = [x for x in self.tensors if x not in made and x.data is None]
        self.inputs = (
            [x for x in free if not x.fields.get("is_variable")] if inputs is None else inputs
        )
        self.tensors += [x for each in operators for x in each.intermediates]
        self.places = {None: -1} | {x: place for place, x in enumerate(self.tensors)}

    def name(self, tensor):
        return f"t{self.places[tensor]}" if tensor.name is None else tensor.name


def table(kind, **fields):
    made = getattr(schema, f"{kind}T")()
    for key, item in fields.items():
        first, *rest = key.split("_")
        key = first + "".join(map(str.title, rest))
        assert hasattr(made, key), f"{kind} has no {key}"
        setattr(made, key, item)
    return made


def describe(*graphs, signatures=None):
    """Return a model as the schema's objects. A signature is a subgraph's number and two lists."""
    buffers, codes = [table("Buffer")], {}

    def tensor(graph, x):
        made = table("Tensor", shape=list(x.shape), name=graph.name(x), **x.fields)
        made.type = getattr(schema.TensorType, x.dtype.upper())
        if x.data is not None:
            made.buffer = len(buffers)
            buffers.append(table("Buffer", data=np.frombuffer(x.data.tobytes(), np.uint8)))
        if x.scale is not None:
            scales = np.atleast_1d(np.asarray(x.scale, np.float32))
            zeros = np.full(scales.shape, x.zero, np.int64)
            made.quantization = table(
                "QuantizationParameters", scale=scales, zero_point=zeros, quantized_dimension=x.axis
            )
        return made

    def operator(graph, each):
        inputs, outputs = ([graph.places[x] for x in xs] for xs in (each.inputs, each.outputs))
        made = table("Operator", inputs=inputs, outputs=outputs)
        made.intermediates = [graph.places[x] for x in each.intermediates]
        made.opcodeIndex = codes.setdefault(each.name, len(codes))
        made.customOptions = each.custom and list(each.custom)
        if each.table:
            kind = f"{each.table}Options"
            union = "Options" if hasattr(schema.BuiltinOptions, kind) else "Options2"
            setattr(made, f"builtin{union}Type", getattr(getattr(schema, f"Builtin{union}"), kind))
            setattr(made, f"builtin{union}", table(kind, **each.options))
        return made

    def code(name):
        number = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        made = table("OperatorCode", builtin_code=number)
        made.customCode = name if number == schema.BuiltinOperator.CUSTOM else None
        made.deprecatedBuiltinCode, made.version = min(number, 127), 1 + (name == "BROADCAST_TO")
        return made

    def signature(key, number, inputs, outputs):
        graph = graphs[number]
        inputs, outputs = (
            [
                table("TensorMap", name=n, tensor_index=graph.places[x])
                for n, x in zip(*pair, strict=True)
            ]
            for pair in [(inputs, graph.inputs), (outputs, graph.outputs)]
        )
        return table(
            "SignatureDef", signature_key=key, subgraph_index=number, inputs=inputs, outputs=outputs
        )

    subgraphs = [
        table(
            "SubGraph",
            tensors=[tensor(graph, x) for x in graph.tensors],
            inputs=[graph.places[x] for x in graph.inputs],
            outputs=[graph.places[x] for x in graph.outputs],
            operators=[operator(graph, each) for each in graph.operators],
        )
        for graph in graphs
    ]
    return table(
        "Model",
        version=3,
        subgraphs=subgraphs,
        buffers=buffers,
        operator_codes=list(map(code, codes)),
        signature_defs=[signature(key, *each) for key, each in (signatures or {}).items()],
    )


def pack(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def build(*graphs, **options):
    return pack(describe(*graphs, **options))


def draw(graph, seed=0):
    """Return an array for each input of a graph."""
    rng, feeds = np.random.default_rng(seed), {}
    for x in graph.inputs:
        dtype = np.dtype(x.dtype)
        if isinstance(x.values, np.ndarray):
            array = x.values
        elif dtype.kind == "f":
            array = rng.uniform(*(x.values or (-4, 4)), x.shape)
        else:
            whole = (0, 1) if dtype.kind == "b" else (-50, 50)
            if dtype.kind != "b" and (dtype.itemsize <= 2 or dtype.kind == "u"):
                whole = np.iinfo(dtype).min, np.iinfo(dtype).max
            array = rng.integers(*(x.values or whole), x.shape, endpoint=True)
        feeds[graph.name(x)] = np.asarray(array, dtype)
    return feeds


class Peer:
    """LiteRT, called as a model of opsx is."""

    def __init__(self, content, reference=True):
        kernels = OpResolverType.BUILTIN_REF if reference else OpResolverType.AUTO
        self.interpreter = Interpreter(model_content=content, experimental_op_resolver_type=kernels)
        self.interpreter.allocate_tensors()

    def run(self, feeds):
        interpreter = self.interpreter
        for each in interpreter.get_input_details():
            if tuple(each["shape"]) != feeds[each["name"]].shape:
                interpreter.resize_tensor_input(each["index"], feeds[each["name"]].shape)
                interpreter.allocate_tensors()
        for each in interpreter.get_input_details():
            interpreter.set_tensor(each["index"], feeds[each["name"]])
        interpreter.invoke()
        outputs = interpreter.get_output_details()
        return {each["name"]: interpreter.get_tensor(each["index"]) for each in outputs}


def assert_close(results, expected, steps=0, tolerance=1e-4):
    """Floats may be `tolerance` of the largest magnitude, or of 1, apart; integers `steps`."""
    assert list(results) == list(expected)
    for name, wanted in expected.items():
        found = results[name]
        assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype), name
        if wanted.dtype.kind == "f":
            largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
            np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance * largest)
        else:
            gaps = np.abs(found.astype(np.int64) - wanted.astype(np.int64))
            wrong = gaps > steps
            assert not wrong.any(), (
                f"{wrong.sum()} of {wrong.size} in {name} are up to {gaps.max()} steps off: "
                f"{found[wrong][:8]} for {wanted[wrong][:8]}"
            )


def assert_agrees(*graphs, runs=1, steps=0, reference=True):
    """Run a model on opsx and on LiteRT, and return opsx's last results."""
    content = build(*graphs)
    model, peer = opsx.load(content), Peer(content, reference)
    for seed in range(runs):
        feeds = draw(graphs[0], seed)
        expected = peer.run(feeds)
        assert_close(results := model.run(feeds), expected, steps)
    return results


def up_to_softmax(content):
    """Return a classifier whose output is its logits."""
    model = schema.ModelT.InitFromPackedBuf(content)
    graph, softmax = model.subgraphs[0], schema.BuiltinOperator.SOFTMAX
    codes = [max(each.builtinCode, each.deprecatedBuiltinCode) for each in model.operatorCodes]
    last = [codes[each.opcodeIndex] for each in graph.operators].index(softmax)
    graph.outputs, graph.operators = graph.operators[last].inputs, graph.operators[:last]
    model.signatureDefs = []
    return pack(model)
