"""From a flatbuffer to plain objects. Nothing else touches the file's offsets."""

import functools
import re
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import tflite

from opsx.core.errors import Error, ModelError, blame
from opsx.frontends.limits import MAX_NODES, MAX_SPARSE_ELEMENTS
from opsx.frontends.tflite.tensors import Level, Sparsity, Tensor, make_tensor

T = TypeVar("T")


def _names(enumeration: Any) -> dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if not name.startswith("_")}


_BUILTINS, TYPES = _names(tflite.BuiltinOperator), _names(tflite.TensorType)
_OPTIONS, _MORE_OPTIONS = _names(tflite.BuiltinOptions), _names(tflite.BuiltinOptions2)
_INDEX_VECTORS = _names(tflite.SparseIndexVector)
_CALLEES = {
    "subgraph": "callee",
    "decomposition_subgraph_index": "callee",
    "init_subgraph_index": "callee",
    "then_subgraph_index": "then",
    "else_subgraph_index": "otherwise",
    "cond_subgraph_index": "cond",
    "body_subgraph_index": "body",
}
DAMAGE = (struct.error, LookupError, ValueError, TypeError, OverflowError, AttributeError)
"""What flatbuffers raises when an offset leads nowhere."""


@dataclass(frozen=True)
class Operator:
    name: str
    """A builtin's name, or a custom operator's in quotes."""
    inputs: Sequence[int]
    """Places in the subgraph's tensors; -1 for an optional input that is left out."""
    outputs: Sequence[int]
    options: Mapping[str, Any]
    """By the schema's names. A custom operator has its bytes as `custom`."""
    intermediates: Sequence[int] = ()
    """Tensors that only give the scales of values inside it."""

    @property
    def callees(self) -> dict[str, int]:
        """The subgraphs that it calls, by the names that its converter knows them under."""
        return {_CALLEES[key]: at for key, at in self.options.items() if key in _CALLEES}


@dataclass(frozen=True)
class Subgraph:
    tensors: Sequence[Tensor]
    inputs: Sequence[int]
    outputs: Sequence[int]
    operators: Sequence[Operator]


@dataclass(frozen=True)
class Signature:
    subgraph: int
    inputs: Mapping[str, int]
    outputs: Mapping[str, int]


@dataclass(frozen=True)
class File:
    subgraphs: Sequence[Subgraph]
    signatures: Mapping[str, Signature]
    metadata: Mapping[str, str]


def parse(content: bytes) -> File:
    try:
        return _Parser(content).file()
    except Error:
        raise
    except DAMAGE as error:
        raise ModelError(f"the TFLite model is damaged or cut short: {error}") from error


def at(items: Sequence[T], place: int, what: str) -> T:
    if not 0 <= place < len(items):
        raise ModelError(f"there is no {what} {place}, only {len(items)} of them.")
    return items[place]


@functools.cache
def _fields(kind: Any) -> dict[str, str]:
    """Return the accessor for each of a table's fields."""
    helpers = r"_.*|GetRootAs.*|Init|.*(HasIdentifier|AsNumpy|Length|IsNone)"
    names = [name for name in vars(kind) if not re.fullmatch(helpers, name)]
    return {re.sub(r"(?<=.)(?=[A-Z])", "_", name).lower(): name for name in names}


def _union(kinds: Mapping[int, str], code: int, table: Any) -> Any:
    if not code or table is None or code not in kinds:
        return None
    member = getattr(tflite, kinds[code])()
    member.Init(table.Bytes, table.Pos)
    return member


class _Parser:
    def __init__(self, content: bytes) -> None:
        self._content = content
        self._model = tflite.Model.GetRootAs(content)
        # Tables may share their parts, so a small file can describe a huge one.
        self._budget = 4 * len(content) + 2**16
        self._expanded = self._nodes = 0

    def _spend(self, count: int) -> None:
        self._budget -= count
        if self._budget < 0:
            raise ModelError("the TFLite model is damaged: it lists more than its bytes can hold.")

    def _expand(self, count: int) -> None:
        self._expanded += count
        if self._expanded > MAX_SPARSE_ELEMENTS + 2 * len(self._content):
            raise ModelError(f"its packed weights expand to over {MAX_SPARSE_ELEMENTS} elements.")

    def _tables(self, table: Any, field: str) -> list[Any]:
        count = getattr(table, f"{field}Length")()
        self._spend(32 * count)
        return [getattr(table, field)(place) for place in range(count)]

    def _array(self, table: Any, field: str) -> Any:
        count = getattr(table, f"{field}Length")()
        self._spend(count)
        return getattr(table, f"{field}AsNumpy")() if count else np.empty(0, np.uint8)

    def _numbers(self, table: Any, field: str) -> tuple[Any, ...]:
        return tuple(self._array(table, field).tolist())

    def _text(self, raw: bytes | None) -> str:
        self._spend(len(raw or b"") // 4)
        return (raw or b"").decode(errors="replace")

    def _span(self, offset: int, size: int) -> Any:
        """Return bytes that follow the flatbuffer, as in a file over 2 GiB."""
        return np.frombuffer(self._content, np.uint8, size, offset)

    def _buffer(self, buffer: Any) -> Any:
        if buffer.Offset() > 1:
            return self._span(buffer.Offset(), buffer.Size())
        return buffer.DataAsNumpy() if buffer.DataLength() else None

    def file(self) -> File:
        model = self._model
        if model.Version() != 3:
            raise ModelError(f"the TFLite model has schema version {model.Version()}, not 3.")
        buffers = [self._buffer(buffer) for buffer in self._tables(model, "Buffers")] or [None]
        names = [self._name(code) for code in self._tables(model, "OperatorCodes")]
        subgraphs = [self._subgraph(g, buffers, names) for g in self._tables(model, "Subgraphs")]
        if not subgraphs or not subgraphs[0].outputs:
            raise ModelError("the TFLite model has no outputs.")
        signatures = {
            self._text(each.SignatureKey()): self._signature(each, subgraphs)
            for each in self._tables(model, "SignatureDefs")
        }
        description = self._text(model.Description())
        return File(subgraphs, signatures, {"description": description} if description else {})

    def _name(self, code: Any) -> str:
        number = max(code.BuiltinCode(), code.DeprecatedBuiltinCode())
        if number == tflite.BuiltinOperator.CUSTOM:
            return repr(self._text(code.CustomCode()))
        return _BUILTINS.get(number, f"builtin {number}")

    def _signature(self, table: Any, subgraphs: Sequence[Subgraph]) -> Signature:
        inputs, outputs = (
            {self._text(each.Name()): each.TensorIndex() for each in self._tables(table, field)}
            for field in ("Inputs", "Outputs")
        )
        tensors = at(subgraphs, table.SubgraphIndex(), "subgraph").tensors
        for place in (*inputs.values(), *outputs.values()):
            at(tensors, place, "tensor")
        return Signature(table.SubgraphIndex(), inputs, outputs)

    def _subgraph(self, table: Any, buffers: Sequence[Any], names: Sequence[str]) -> Subgraph:
        self._nodes += table.OperatorsLength()
        if self._nodes > MAX_NODES:
            raise ModelError(f"the model has more than {MAX_NODES} nodes, or is damaged.")
        tensors = [self._tensor(each, buffers) for each in self._tables(table, "Tensors")]

        def places(table: Any, field: str, optional: bool = False) -> list[int]:
            found: list[int] = self._array(table, field).tolist()
            for place in found:
                if place != -1 or not optional:
                    at(tensors, place, "tensor")
            return found

        operators = [
            Operator(
                at(names, each.OpcodeIndex(), "operator code"),
                places(each, "Inputs", optional=True),
                places(each, "Outputs"),
                self._options(each),
                places(each, "Intermediates"),
            )
            for each in self._tables(table, "Operators")
        ]
        return Subgraph(tensors, places(table, "Inputs"), places(table, "Outputs"), operators)

    def _options(self, operator: Any) -> dict[str, Any]:
        table = _union(
            _OPTIONS, operator.BuiltinOptionsType(), operator.BuiltinOptions()
        ) or _union(_MORE_OPTIONS, operator.BuiltinOptions2Type(), operator.BuiltinOptions2())
        if table is None:
            return {"custom": self._array(operator, "CustomOptions").tobytes()}
        return {key: self._option(table, field) for key, field in _fields(table.__class__).items()}

    def _option(self, table: Any, field: str) -> Any:
        if hasattr(table, f"{field}AsNumpy"):
            return self._array(table, field).tolist()
        if hasattr(table, f"{field}Length"):
            return None
        item = getattr(table, field)()
        return self._text(item) if isinstance(item, bytes) else item

    def _tensor(self, table: Any, buffers: Sequence[Any]) -> Tensor:
        name, steps = self._text(table.Name()), table.Quantization()
        numbers = self._numbers
        try:
            return make_tensor(
                name,
                TYPES.get(table.Type(), str(table.Type())),
                numbers(table, "Shape"),
                numbers(table, "ShapeSignature"),
                raw=at(buffers, table.Buffer(), "buffer"),
                is_variable=table.IsVariable(),
                scales=numbers(steps, "Scale") if steps else (),
                zero_points=numbers(steps, "ZeroPoint") if steps else (),
                axis=steps.QuantizedDimension() if steps else 0,
                in_blocks=bool(steps and steps.DetailsType()),
                sparsity=table.Sparsity() and self._sparsity(table.Sparsity()),
                expand=self._expand,
            )
        except ModelError as error:
            blame(error, f"tensor {name!r}")
            raise

    def _sparsity(self, table: Any) -> Sparsity:
        def indices(code: int, vector: Any) -> Any:
            return self._array(_union(_INDEX_VECTORS, code, vector), "Values").astype(np.int64)

        levels = [
            Level(each.DenseSize())
            if each.Format() == tflite.DimensionType.DENSE
            else Level(
                0,
                indices(each.ArraySegmentsType(), each.ArraySegments()),
                indices(each.ArrayIndicesType(), each.ArrayIndices()),
            )
            for each in self._tables(table, "DimMetadata")
        ]
        order, blocked = (self._array(table, f).tolist() for f in ("TraversalOrder", "BlockMap"))
        return Sparsity(order, blocked, levels)
