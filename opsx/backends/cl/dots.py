"""Each vendor's instruction for the dot product of four bytes: who has it, and its spelling."""

from pathlib import Path
from typing import Any

from opsx.backends.cl import pocl

_ALL = ("dot_uu", "dot_us", "dot_ss")
_INTEGER_DOT_PRODUCT = "defined(__opencl_c_integer_dot_product_input_4x8bit_packed)"
_X86 = {8: "defined(__AVX2__)", 16: "defined(__AVX512BW__)"}
_VNNI_FLAGS = {8: "avx_vnni", 16: "avx512_vnni"}


def _host_flags() -> list[str]:
    try:
        with Path("/proc/cpuinfo").open() as lines:
            return next((line.split() for line in lines if line.startswith("flags")), [])
    except OSError:
        return []


def features(handle: Any, lanes: int) -> tuple[str, ...]:
    """Return a device's dot products, their family and kin. A CPU has `lanes` above 1."""
    extensions = handle.extensions.split()
    if lanes > 1:
        # PoCL may compile for an older processor than it runs on, so it cannot be asked.
        flags = _host_flags() if handle.platform.name == pocl.PLATFORM else []
        if lanes not in _X86 or "avx2" not in flags:
            return ()
        halves = ("half_vectors",) if "f16c" in flags else ()
        return "dot_us", "vnni" if _VNNI_FLAGS[lanes] in flags else "avx", *halves
    if handle.platform.name == "NVIDIA CUDA":
        version = handle.compute_capability_major_nv, handle.compute_capability_minor_nv
        tensor_cores = ("warp_product",) if version >= (8, 0) else ()
        return (*_ALL, "ptx", *tensor_cores) if version >= (6, 1) else ()
    if "cl_arm_integer_dot_product_int8" in extensions:
        return "dot_uu", "dot_ss", "arm_dot"
    return _ALL if "cl_khr_integer_dot_product" in extensions else ()


def _byte(word: str, at: int, sign: str) -> str:
    return f"({word} >> {8 * at} & 255)" if sign == "u" else f"({word} << {24 - 8 * at} >> 24)"


def _x86_ways(features: frozenset[str], lanes: int) -> list[tuple[str, str]]:
    if lanes not in _X86:
        return []
    # vpmaddubsw would be quicker than vpmaddwd, but it saturates.
    bits = 32 * lanes
    pairs = (
        f"typedef short Shorts __attribute__((vector_size({4 * lanes})));\n"
        "    Shorts x = __builtin_astype(b, Shorts), even = x << 8 >> 8, odd = x >> 8;\n"
        "    return c"
    )
    for left, right in ("a", "even"), ("a >> 8", "odd"):
        product = (
            f"__builtin_ia32_pmaddwd{bits}(__builtin_astype({left} & 0xFF00FF, Shorts), {right})"
        )
        pairs += f"\n        + as_int{lanes}({product})"
    ways = [(_X86[lanes], f"{pairs};")]
    if "vnni" in features:
        prefix, register = ("", "v") if lanes == 16 else ("%{vex%} ", "x")
        operands = f'"+{register}"(c) : "{register}"(a), "{register}"(b)'
        assembly = f'__asm__("{prefix}vpdpbusd %2, %1, %0" : {operands});\n    return c;'
        ways.insert(0, (f"{_X86[lanes]} && __clang_major__ >= 12", assembly))
    return ways


def _ways(signs: str, features: frozenset[str], lanes: int) -> list[tuple[str, str]]:
    """Return bodies for the function, the best first, each with what the compiler must offer."""
    if "vnni" in features or "avx" in features:
        return _x86_ways(features, lanes)
    if "ptx" in features:
        instruction = f"dp4a.{signs[0]}32.{signs[1]}32 %0, %1, %2, %0;"
        return [("1", f'asm("{instruction}" : "+r"(c) : "r"(a), "r"(b));\n    return c;')]
    if "arm_dot" in features:
        cast = "as_uchar4" if signs == "uu" else "as_char4"
        body = f"return as_int(as_uint(c) + as_uint(arm_dot({cast}(a), {cast}(b))));"
        pragma = "#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable"
        return [(f"defined(cl_arm_integer_dot_product_int8)\n{pragma}", body)]
    function = f"dot_4x8packed_{signs}_{'uint' if signs == 'uu' else 'int'}"
    body = f"return as_int(as_uint(c) + as_uint({function}(as_uint(a), as_uint(b))));"
    return [(_INTEGER_DOT_PRODUCT, body)]


def _warp_product(signs: str) -> str:
    instruction = f"mma.sync.aligned.m16n8k32.row.col.s32.{signs[0]}8.{signs[1]}8.s32"
    return f"""\
__attribute__((always_inline)) int4 warp_product_{signs}(int4 a, int2 b, int4 c) {{
    int x = c.x, y = c.y, z = c.z, w = c.w;
    asm volatile("{instruction} "
        "{{%0, %1, %2, %3}}, {{%4, %5, %6, %7}}, {{%8, %9}}, {{%0, %1, %2, %3}};"
        : "+r"(x), "+r"(y), "+r"(z), "+r"(w)
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
    return (int4)(x, y, z, w);
}}"""


def helpers(features: frozenset[str], lanes: int) -> dict[str, str]:
    """Return the source of each dot product that the device has, for vectors of `lanes`."""
    sources, type = {}, f"int{lanes}" if lanes > 1 else "int"
    for name in (name for name in _ALL if name in features):
        signs = name.removeprefix("dot_")
        terms = " + ".join(
            f"{_byte('a', n, signs[0])} * {_byte('b', n, signs[1])}" for n in range(4)
        )
        plain = f"return as_{type}(as_u{type}(c) + as_u{type}({terms}));"
        ways = [*_ways(signs, features, lanes), ("1", plain)]
        head = f"__attribute__((always_inline)) {type} {name}({type} a, {type} b, {type} c)"
        branches = (f"if {test}\n{head} {{\n    {body}\n}}\n" for test, body in ways)
        sources[name] = f"#{'#el'.join(branches)}#endif"
    if "warp_product" in features:
        sources |= {f"warp_product_{s}": _warp_product(s) for s in ("uu", "us", "su", "ss")}
    return sources
