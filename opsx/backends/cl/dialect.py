"""OpenCL C 1.2."""

import functools
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from opsx.backends.cl import dots
from opsx.plugin import START_UNIT, Capabilities, Parameter
from opsx.plugin.language import C_OPERATIONS, NAME, Access, Array, Dialect, DType, Outline

_TYPES = {"i1": "char", "i2": "short", "i4": "int", "i8": "long", "f4": "float", "f8": "double"}
_UINT64 = np.dtype("uint64")
_EXTREMES = ("larger", ">", "max"), ("smaller", "<", "min")
_WRAPPING = ("add", "subtract", "multiply", "shift_left")

_PREAMBLE = """\
#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
"""
# PoCL's vloadn and vstoren move a vector in pieces, at half the speed. And LLVM would merge a
# load with a selection into a masked load, which AMD's processors do not prefetch for.
_UNALIGNED = """\
#define UNALIGNED(type) struct __attribute__((packed, may_alias)) { type value; }
#ifdef __AVX512VL__
#define UNMASKED(load) ({ __typeof__((load) + 0) whole = load; __asm__("" : "+v"(whole)); whole; })
#else
#define UNMASKED(load) load
#endif
#ifdef __clang__
#define PREFETCH(place, ahead) __builtin_prefetch((const char *)(size_t)&(place) + ahead)
#else
#define PREFETCH(place, ahead) (void)0
#endif
"""
# A processor reads each line into its cache before it overwrites it, unless told not to.
_STREAMING = """\
#ifdef __x86_64__
#define STREAM(place, value) __builtin_nontemporal_store(value, &(place))
#define END_STREAMS __asm__ volatile("sfence" ::: "memory")
#else
#define STREAM(place, value) place = value
#define END_STREAMS
#endif
"""
_HELPERS = {
    "from_half": """\
float from_half(uint word) { ushort bits = word; return vload_half(0, (const half *)&bits); }""",
    "to_halves": """\
uint to_halves(float low, float high) {
    uint word;
    vstore_half2_rte((float2)(low, high), 0, (half *)&word);
    return word;
}""",
}


def _extreme(name: str, comparison: str, instruction: str) -> str:
    """Return a helper that LLVM cannot merge with a test for NaN, which doubles the work."""
    return f"""\
__attribute__((always_inline)) float16 {name}(float16 a, float16 b) {{
#ifdef __AVX512F__
    return __builtin_ia32_{instruction}ps512(a, b, 4);
#else
    return a {comparison} b ? a : b;
#endif
}}"""


def _x86_halves(n: int) -> dict[str, str]:
    """Return conversions by x86's instructions. PoCL's own go one lane at a time."""
    test = f"#ifdef {'__AVX512F__' if n == 16 else '__F16C__'}"
    return {
        "from_half": """\
__attribute__((always_inline)) float from_half(uint word) {
#ifdef __F16C__
    float4 x;
    __asm__("vcvtph2ps %1, %0" : "=v"(x) : "v"((uint4)(word, 0, 0, 0)));
    return x.s0;
#else
    ushort bits = word;
    return vload_half(0, (const half *)&bits);
#endif
}""",
        "from_half_vector": f"""\
__attribute__((always_inline)) float{n} from_half_vector(uint{n} words) {{
    ushort{n} bits = convert_ushort{n}(words);
{test}
    float{n} x;
    __asm__("vcvtph2ps %1, %0" : "=v"(x) : "v"(bits));
    return x;
#else
    return vload_half{n}(0, (const half *)&bits);
#endif
}}""",
        "to_half_vector": f"""\
__attribute__((always_inline)) uint{n} to_half_vector(float{n} x) {{
    ushort{n} bits;
{test}
    __asm__("vcvtps2ph $0, %1, %0" : "=v"(bits) : "v"(x));
#else
    vstore_half{n}_rte(x, 0, (half *)&bits);
#endif
    return convert_uint{n}(bits);
}}""",
    }


class OpenCL(Dialect):
    has_int64 = True
    addresses_bytes = True
    keeps_nan = True
    unrolls = True
    joins_conditions = True
    thread = "(int)get_local_id(0)"
    group = "(int)get_group_id(0)"
    barrier = "barrier(CLK_LOCAL_MEM_FENCE);"
    buffer_barrier = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);"
    operations: ClassVar = C_OPERATIONS | {
        "abs": "fabs({0})",
        "cast": "convert_{type}({0})",
        "bitcast": "as_{type}({0})",
        "isnan": "({0} != {0})",
        "multiply_high": "mul_hi({0}, {1})",
    }

    def __init__(self, capabilities: Capabilities) -> None:
        super().__init__(capabilities)
        # A CPU has vector registers; a GPU is scalar, and only its memory accesses are wide.
        if capabilities.lockstep == 1:
            self.native_lanes = min(max(capabilities.vector_bytes // 4, 4), 16)
        self.has_exp = self.native_lanes == 1
        self._helpers = _HELPERS | dots.helpers(capabilities.features, self.native_lanes)
        if self.native_lanes > 1:
            self._helpers |= _x86_halves(self.native_lanes)
        if self.native_lanes == 16:
            self.extreme_lanes = 16
            self._helpers |= {each[0]: _extreme(*each) for each in _EXTREMES}

    def type(self, dtype: DType, lanes: int = 1) -> str:
        return _type(dtype, lanes)

    def operation(
        self, op: str, result: DType, lanes: int, types: Sequence[DType], args: Sequence[str]
    ) -> str:
        last = types[-1]
        if op in _WRAPPING and last.kind == "i":
            # Signed overflow is undefined in C.
            unsigned = np.dtype(f"u{last.itemsize}")
            args = [f"as_{self.type(unsigned, lanes)}({arg})" for arg in args]
            return (
                f"as_{self.type(last, lanes)}{super().operation(op, unsigned, lanes, types, args)}"
            )
        if op not in self.operations:
            return f"{op}({', '.join(args)})"
        if op == "multiply_high" and self.native_lanes > 1:
            # PoCL's own mul_hi multiplies in 16-bit halves.
            product = " * ".join(f"convert_{self.type(_UINT64, lanes)}({arg})" for arg in args)
            return f"convert_{self.type(result, lanes)}({product} >> 32)"
        if lanes == 1:
            return super().operation(op, result, lanes, types, args)
        # A vector's conditions are as wide as its elements, and here they are kept at 32 bits.
        if op == "select" and last.itemsize == 8:
            args = [f"convert_long{lanes}({args[0]})", *args[1:]]
        text = super().operation(op, result, lanes, types, args)
        return f"convert_int{lanes}{text}" if result.kind == "b" and last.itemsize == 8 else text

    def literal(self, number: Any, dtype: DType) -> str:
        return str(int(number)) if dtype.kind == "b" else super().literal(number, dtype)

    def vector(self, dtype: DType, lanes: int, items: Sequence[str]) -> str:
        # True is 1 in a scalar but -1 in a vector.
        sign = "-" if dtype.kind == "b" else ""
        return f"({sign}({self.type(dtype, lanes)})({', '.join(items)}))"

    def component(self, vector: str, dtype: DType, lane: int) -> str:
        return f"(-{vector}.s{lane:x})" if dtype.kind == "b" else f"{vector}.s{lane:x}"

    def loop(self, name: str, count: str, unroll: int) -> list[str]:
        return [f"#pragma unroll {unroll}"] * bool(unroll) + super().loop(name, count, unroll)

    def number(self, parameter: Parameter, word: int, place: int) -> str:
        return f"{parameter.name}.s{word}" if parameter.words > 1 else parameter.name

    def _pointer(self, array: Array, access: Access) -> str:
        width = access.width if access.aligned else 1
        if width == 1 and access.element == array.region.element:
            return array.name
        return f"(({_qualifiers(array)} {self.type(access.element, width)} *){array.name})"

    def _place(self, array: Array, access: Access, at: str) -> str:
        pointer = self._pointer(array, access)
        loose = f"({_qualifiers(array)} UNALIGNED({self.type(access.element, access.width)}) *)"
        if not access.aligned:
            return f"({loose}({pointer} + ({at})))->value"
        # An input may be a NumPy array's memory, which is aligned to 16 bytes and no more.
        wide = self.native_lanes > 1 and access.width * access.element.itemsize > 16
        if wide and array.region.space == "buffer":
            return f"({loose}{array.name})[{at}].value"
        return f"{pointer}[{at}]"

    def load(self, array: Array, access: Access, at: str) -> str:
        text = place = self._place(array, access, at)
        element, nbytes = access.element, access.width * access.element.itemsize
        loose = not access.aligned and array.region.space == "buffer"
        if element.itemsize < 4:
            text = f"convert_{self.type(np.dtype(f'{element.kind}4'), access.width)}({text})"
        elif loose and nbytes in (32, 64):
            text = f"UNMASKED({text})"
        if array.region.uncached and nbytes >= 32:
            # A processor's own prefetching stops at the end of each page.
            return f"((PREFETCH({place}, 2048), {text}))"
        return text

    def load_in_loop(self, array: Array, access: Access, start: str, step: str) -> str:
        if self.native_lanes == 1 or self._pointer(array, access) != array.name:
            return super().load_in_loop(array, access, start, step)
        # Given one base, LLVM adds up the indices of a tile's rows in vector registers, and spills.
        return f"({array.name} + {start})[{step}]"

    def prefetch(self, array: Array, access: Access, at: str) -> str:
        return f"PREFETCH({self._place(array, access, at)}, 0);" if self.native_lanes > 1 else ""

    def store(self, array: Array, access: Access, at: str, value: str) -> str:
        if access.element.itemsize < 4:
            value = f"convert_{self.type(access.element, access.width)}({value})"
        whole_lines = access.aligned and access.width * access.element.itemsize >= 64
        if array.region.uncached and whole_lines and not array.read:
            return f"STREAM({self._pointer(array, access)}[{at}], {value});"
        return f"{self._place(array, access, at)} = {value};"

    def atomic(self, op: str, array: Array, at: str, value: str) -> str:
        return f"{op}(&{array.name}[{at}], {value});"

    def kernel(self, outline: Outline) -> str:
        parameters = [f"{'uint2' if p.words > 1 else 'uint'} {p.name}" for p in outline.numbers]
        for array in outline.buffers:
            element, restrict = self.type(array.region.element), "restrict " * (not array.written)
            parameters.append(f"{_qualifiers(array)} {element} *{restrict}{array.name}")
        # Sub-buffers would need no parameters, but NVIDIA's driver crashes on releasing them.
        movable = outline.buffers if self.capabilities.part_alignment else ()
        parameters += [f"uint {array.name}_start" for array in movable]
        moves = (
            f"    {array.name} += (size_t){array.name}_start"
            f" * {START_UNIT // array.region.element.itemsize};\n"
            for array in movable
        )
        helpers = (
            f"#ifndef OPSX_{name.upper()}\n#define OPSX_{name.upper()}\n{text}\n#endif\n"
            for name, text in self._helpers.items()
            if name in outline.operations
        )
        arrays = (
            f"    {_SPACES[array.region.space]} {self.type(array.region.element)} {array.name}"
            f"[{array.region.length}] __attribute__((aligned("
            f"{max(array.widths, default=1) * array.region.element.itemsize})));\n"
            for array in outline.local_arrays
        )
        signature = ",\n    ".join(parameters)
        streams = any(array.region.uncached for array in outline.buffers)
        body = outline.body + "\n    END_STREAMS;" * ("STREAM(" in outline.body)
        return (
            f"{_PREAMBLE}{_UNALIGNED * (self.native_lanes > 1)}{_STREAMING * streams}"
            f"{''.join(helpers)}\n"
            f"__kernel __attribute__((reqd_work_group_size({outline.threads}, 1, 1)))\n"
            f"void {NAME}(\n    {signature})\n{{\n{''.join([*arrays, *moves])}{body}\n}}\n"
        )


_SPACES = {"buffer": "__global", "shared": "__local", "private": "__private"}


@functools.cache
def _type(dtype: DType, lanes: int) -> str:
    code = "i4" if dtype.kind == "b" else f"{dtype.kind.replace('u', 'i')}{dtype.itemsize}"
    return "u" * (dtype.kind == "u") + _TYPES[code] + (str(lanes) if lanes > 1 else "")


def _qualifiers(array: Array) -> str:
    return _SPACES[array.region.space] + ("" if array.written else " const")
