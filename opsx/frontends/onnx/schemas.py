"""What ONNX's own schemas say of an operator, and the check of a node against that."""

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import onnx

from opsx.core.errors import ModelError


@dataclass(frozen=True, eq=False)
class Schema:
    """A copy of the parts of an `OpSchema` that each node needs, since reading one is slow."""

    source: onnx.defs.OpSchema
    opset: int
    types: Mapping[str, int]
    defaults: Mapping[str, onnx.AttributeProto]
    required: Collection[str]
    optional_inputs: Collection[int]
    inputs: range
    outputs: range

    def check(
        self, inputs: Sequence[str], outputs: Sequence[str], attributes: Mapping[str, Any]
    ) -> None:
        for kind, names, counts in (
            ("inputs", inputs, self.inputs),
            ("outputs", outputs, self.outputs),
        ):
            if len(names) not in counts:
                raise ModelError(f"it has {len(names)} {kind}, not {counts[0]} to {counts[-1]}.")
        for place, name in enumerate(inputs):
            if not name and place not in self.optional_inputs:
                raise ModelError(f"its input {place} is missing.")
        for name in self.required:
            if name not in attributes:
                raise ModelError(f"its attribute {name} is missing.")
        for name, attribute in attributes.items():
            if name not in self.types:
                raise ModelError(f"opset {self.opset} gives it no attribute {name!r}.")
            if attribute.type != self.types[name]:
                wanted = onnx.AttributeProto.AttributeType.Name(self.types[name])
                raise ModelError(f"its attribute {name} must be of the type {wanted}.")

    def body(self, node: onnx.NodeProto, types: Sequence[onnx.TypeProto]) -> onnx.FunctionProto:
        """Return the function by which ONNX defines `node`, for inputs of these types."""
        source: Any = self.source
        versions = _function_versions(source)
        version = max((v for v in versions if v <= self.opset), default=min(versions))
        if source.has_function:
            content = source.get_function_with_opset_version(version)
        else:
            content = source.get_context_dependent_function_with_opset_version(
                version, node.SerializeToString(), [each.SerializeToString() for each in types]
            )
        if not content:
            raise ModelError("ONNX does not define it for these inputs and attributes.")
        function: onnx.FunctionProto = onnx.FunctionProto.FromString(content)
        return function

    def lasts_until(self, opset: int) -> bool:
        """Tell whether the operator is unchanged in a later `opset`."""
        later = onnx.defs.get_schema(self.source.name, opset, self.source.domain)
        return bool(later.since_version == self.source.since_version)

    @property
    def has_body(self) -> bool:
        return bool(_function_versions(self.source))


def _function_versions(source: Any) -> list[int]:
    return [*source.function_opset_versions, *source.context_dependent_function_opset_versions]


@functools.lru_cache(1024)
def find_schema(domain: str, name: str, opset: int) -> Schema | None:
    try:
        source: Any = onnx.defs.get_schema(name, opset, domain)
    except (onnx.defs.SchemaError, TypeError):
        return None
    attributes = source.attributes.items()
    optional = onnx.defs.OpSchema.FormalParameterOption.Optional
    return Schema(
        source,
        opset,
        {key: int(item.type.value) for key, item in attributes},
        {key: item.default_value for key, item in attributes if item.default_value.name},
        [key for key, item in attributes if item.required],
        {place for place, item in enumerate(source.inputs) if item.option == optional},
        range(source.min_input, source.max_input + 1),
        range(source.min_output, source.max_output + 1),
    )
