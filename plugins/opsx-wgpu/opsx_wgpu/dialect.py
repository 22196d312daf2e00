"""WGSL, with no optional feature."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from opsx.plugin import Parameter, ceil_div
from opsx.plugin.language import C_OPERATIONS, Access, Array, Dialect, DType, Outline

_TYPES = {"b": "bool", "i": "i32", "u": "u32", "f": "f32"}
_LITERAL = re.compile(r"\(?-?\d[\d.]*(e[-+]\d+)?[iuf]\)?")

_HELPERS = {
    "multiply_high": """\
fn multiply_high(a: u32, b: u32) -> u32 {
    let low = (a & 0xffffu) * (b & 0xffffu);
    let one = (a >> 16u) * (b & 0xffffu) + (low >> 16u);
    let two = (a & 0xffffu) * (b >> 16u) + (one & 0xffffu);
    return (a >> 16u) * (b >> 16u) + (one >> 16u) + (two >> 16u);
}""",
    **{f"late_{t}": f"fn late_{t}(x: {t}) -> {t} {{ return x; }}" for t in ("i32", "u32", "f32")},
}

_MAIN = """
@compute @workgroup_size({threads})
fn main(@builtin(local_invocation_index) thread: u32, @builtin(workgroup_id) group: vec3<u32>) {{"""


class WGSL(Dialect):
    # WGSL's own conversions leave infinities and the rounding of ties to the driver.
    converts_halves = False
    thread = "i32(thread)"
    group = "i32(group.x)"
    barrier = "workgroupBarrier();"
    buffer_barrier = "storageBarrier(); workgroupBarrier();"
    operations: ClassVar = C_OPERATIONS | {
        "select": "select({2}, {1}, {0})",
        # On Vulkan, wgpu makes `!=` false for NaN.
        "not_equal:float32": "(!({0} == {1}))",
        "shift_left:int32": "({0} << u32({1}))",
        "shift_right:int32": "({0} >> u32({1}))",
        "cast": "{type}({0})",
        "bitcast": "bitcast<{type}>({0})",
        "isnan": "((bitcast<u32>({0}) & 0x7fffffffu) > 0x7f800000u)",
        "rint": "round({0})",
        "multiply_high": "multiply_high({0}, {1})",
    }

    def type(self, dtype: DType, lanes: int = 1) -> str:
        return f"vec{lanes}<{_TYPES[dtype.kind]}>" if lanes > 1 else _TYPES[dtype.kind]

    def literal(self, number: Any, dtype: DType) -> str:
        text = super().literal(number, dtype)
        return re.sub(r"^(\(?-?\d+)(\)?)$", r"\1i\2", text)

    def operation(
        self, op: str, result: DType, lanes: int, types: Sequence[DType], args: Sequence[str]
    ) -> str:
        # The compiler evaluates an operation on literals itself, and rejects the shader if that
        # overflows or gives an infinity. A call puts it off until the shader runs.
        if all(_LITERAL.fullmatch(arg) or arg in ("true", "false") for arg in args):
            args = [*args[:-1], self._late(args[-1], types[-1])]
        return super().operation(op, result, lanes, types, args)

    def _late(self, text: str, dtype: DType) -> str:
        return text if dtype.kind == "b" else f"late_{self.type(dtype)}({text})"

    def number(self, parameter: Parameter, word: int, place: int) -> str:
        return f"numbers[{place // 4}].{'xyzw'[place % 4]}"

    def declare(self, dtype: DType, lanes: int, name: str, value: str, *, changes: bool) -> str:
        return f"{'var' if changes else 'let'} {name} = {value};"

    def loop(self, name: str, count: str, unroll: int) -> list[str]:
        return [f"for (var {name} = 0i; {name} < {count}; {name}++) {{"]

    def load(self, array: Array, access: Access, at: str) -> str:
        return f"atomicLoad(&{array.name}[{at}])" if array.atomic else f"{array.name}[{at}]"

    def store(self, array: Array, access: Access, at: str, value: str) -> str:
        if array.atomic:
            return f"atomicStore(&{array.name}[{at}], {value});"
        return f"{array.name}[{at}] = {value};"

    def atomic(self, op: str, array: Array, at: str, value: str) -> str:
        function = {"atomic_and": "atomicAnd", "atomic_or": "atomicOr"}[op]
        return f"{function}(&{array.name}[{at}], {value});"

    def kernel(self, outline: Outline) -> str:
        helpers = (source for name, source in _HELPERS.items() if f"{name}(" in outline.body)
        main = _MAIN.format(threads=outline.threads)
        return "\n".join([*self._declarations(outline), *helpers, main, outline.body, "}", ""])

    def _declarations(self, outline: Outline) -> Iterator[str]:
        vectors = (sum(parameter.words for parameter in outline.numbers) + 3) // 4
        yield f"@group(0) @binding(0) var<uniform> numbers: array<vec4<u32>, {vectors}>;"
        for binding, array in enumerate(outline.buffers, 1):
            yield (
                f"@group(0) @binding({binding}) "
                f"var<storage, read_write> {array.name}: array<{self._element(array)}>;"
            )
        for array in outline.local_arrays:
            space = "workgroup" if array.region.space == "shared" else "private"
            length = ceil_div(array.region.length, array.widths[0])
            yield f"var<{space}> {array.name}: array<{self._element(array)}, {length}>;"

    def _element(self, array: Array) -> str:
        element = self.type(array.region.element, array.widths[0])
        return f"atomic<{element}>" if array.atomic else element
