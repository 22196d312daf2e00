"""Matrix products, and the contraction that convolutions share with them."""

import math
from typing import Any

from opsx.core.device import Capabilities
from opsx.core.dtypes import FLOAT16, FLOAT32, INT8, INT32, UINT8, UINT32, DType
from opsx.core.op import Array, convert, op, primitive
from opsx.core.sizes import ceil_div, typical
from opsx.core.spec import Shape, Signature
from opsx.core.trace import active
from opsx.kernels.dots import TOP_BITS, has_dot, other_sign
from opsx.kernels.expr import constant
from opsx.kernels.index import divides
from opsx.kernels.lowering import Rewrite, Rule, lowering
from opsx.kernels.rules import Map
from opsx.kernels.schedules.contract import Contract, cpu
from opsx.kernels.schedules.contract.product import Form, accumulator, is_padded
from opsx.ops import linear, reductions
from opsx.ops.layout import pad
from opsx.ops.linear import _words
from opsx.ops.views import _stored, reshape, transpose
from opsx.ops.windows import Window, as_windows

_ROWS_WORTH_PACKING = 12
_CHUNK = 4096
"""The depth of a partial sum. No device's limit on loop iterations is near it."""


@op
def _contract(
    a: Array,
    b: Array,
    shape: Shape,
    dtype: DType,
    windows: Any,
    panel: int,
    chunk: int,
    dense: bool,
    packed: Any,
    fill: Array | None = None,
) -> Array:
    """Multiply operands that are arranged as `Form` describes."""
    form = {"windows": windows, "panel": panel, "chunk": chunk, "packed": packed}
    return primitive([a, b] if fill is None else [a, b, fill], shape, dtype, dense=dense, **form)


@lowering(_contract)
def contraction(signature: Signature, _: Capabilities) -> Contract:
    given = signature.attributes
    form = Form(as_windows(given["windows"]), given["panel"], given["chunk"], given["packed"])
    return Contract(form, dense=(0,) if given["dense"] else ())


def has_wide_vectors(capabilities: Capabilities) -> bool:
    return capabilities.schedule == "cpu" and capabilities.lockstep == 1


def _panels(b: Any, width: int) -> Any:
    """Rearrange (..., depth, columns) as (..., panels, depth, width)."""
    *batch, depth, columns = b.shape
    panels = ceil_div(columns, width)
    b = pad(b, [(0, 0)] * (b.ndim - 1) + [(0, panels * width - columns)])
    b = reshape(b, (*batch, depth, panels, width))
    return transpose(b, (*range(len(batch)), -2, -3, -1))


def _widened(x: Any) -> Any:
    """Convert a float16 operand that is read many times once, as a CPU does that slowly."""
    return convert(x, FLOAT32) if x.dtype == FLOAT16 and not x.known else x


def _chunk(capabilities: Capabilities, results: int, depth: int) -> int:
    """Return the depth of partial sums, if it is too long for one thread or one group; or 0."""
    if depth > max(capabilities.max_loop_iterations // 4, _CHUNK):
        return _CHUNK
    if depth < 4 * _CHUNK:
        return 0
    per_unit = 1024 if capabilities.schedule == "gpu" else 16
    return _CHUNK if results <= per_unit * capabilities.compute_units else 0


def contract(
    a: Any,
    b: Any,
    shape: Shape,
    dtype: DType,
    capabilities: Capabilities,
    windows: tuple[Window, ...] = (),
    *,
    dense: bool = False,
    packed: tuple[DType, DType] | None = None,
    fill: Any = None,
) -> Any:
    """Return the contraction of `a` and `b`, of `shape`, packing `b` where that pays.

    With `dense`, `a` is first turned so that its channels are neighbours, unless they are.
    """
    panel = 0
    if has_wide_vectors(capabilities):
        reused = typical(math.prod(shape[-2 - len(windows) : -1])) > _ROWS_WORTH_PACKING
        if reused or b.known or windows:
            panel = cpu.panel_width(capabilities, accumulator(dtype), shape[-1])
        if panel > 1 and _widened(a) is not a:
            a = _stored(_widened(a))
    elif math.prod(window.size for window in windows) > 1:
        b = _stored(b)
    depth = b.shape[-2]
    if panel:
        b = _stored(_panels(_widened(b), panel))
    chunk, plain = _chunk(capabilities, math.prod(shape), depth), tuple(map(tuple, windows))
    if not chunk:
        return _contract(a, b, shape, dtype, plain, panel, 0, dense, packed, fill)
    shape = (ceil_div(depth, chunk), *shape)
    parts = _contract(a, b, shape, accumulator(dtype), plain, panel, chunk, dense, packed, fill)
    return reductions.sum(parts, 0, dtype=dtype)


def are_bytes(a: Any, b: Any, dtype: DType) -> bool:
    """Tell whether the product of `a` and `b`, giving `dtype`, is one for `contract_bytes`."""
    return {a.dtype, b.dtype} <= {INT8, UINT8} and accumulator(dtype) == INT32


def _words_of_columns(b: Any, taps: int) -> Any:
    """Pack (..., taps * channels, columns) along the channels of each tap."""
    *batch, depth, columns = b.shape
    turn = (*range(len(batch) + 1), -1, -2)
    words = _words(transpose(reshape(b, (*batch, taps, depth // taps, columns)), turn))
    return reshape(transpose(words, turn), (*batch, taps * words.shape[-1], columns))


def contract_bytes(
    a: Any,
    b: Any,
    shape: Shape,
    dtype: DType,
    capabilities: Capabilities,
    windows: tuple[Window, ...] = (),
    fill: Any = None,
) -> Any:
    """Like `contract`, for 8-bit operands, which it multiplies four at a time. `fill` pads `a`."""
    left, words, excess = a.dtype, _words(a), None
    repeated = convert(convert(active().capture(0 if fill is None else fill), left), UINT8)
    fill = convert(repeated, UINT32) * 0x0101_0101
    if (
        b.known
        and not has_dot(capabilities, left, b.dtype)
        and has_dot(capabilities, other_sign(left), b.dtype)
    ):
        # Under the other sign each element is off by 128, whose share of the sums is a constant.
        excess = reductions.sum(b, -2, dtype=INT32) * (128 if left == INT8 else -128)
        excess = reshape(excess, (*b.shape[:-2], *[1] * (len(windows) + 1), b.shape[-1]))
        left, words, fill = other_sign(left), _words(a, TOP_BITS), fill ^ TOP_BITS
    if not any(map(is_padded, windows)):
        fill = None
    elif has_wide_vectors(capabilities):
        widths = [*[(0, 0)] * (a.ndim - len(windows) - 1), *(w[3:] for w in windows), (0, 0)]
        words = _stored(pad(words, widths, constant_values=fill))
        windows, fill = tuple(Window(*window[:3]) for window in windows), None
    if not divides(4, a.shape[-1]) and words.node.op is not _stored:
        words = _stored(words)
    right = _words_of_columns(b, math.prod(window.size for window in windows))
    packed = left, b.dtype
    sums = contract(
        words, right, shape, INT32, capabilities, windows, dense=True, packed=packed, fill=fill
    )
    return convert(sums if excess is None else sums - excess, dtype)


def zeros_if_empty(signature: Signature) -> Map | None:
    """Return the rule for a product with an empty operand, if this is one."""
    if any(spec.size == 0 for spec in signature.inputs):
        return Map(lambda *_: constant(0, signature.outputs[0].dtype), cost=0)
    return None


@lowering(linear._matmul)
def matmul(signature: Signature, capabilities: Capabilities) -> Rule:
    shape, dtype = signature.outputs[0].shape, signature.outputs[0].dtype

    def trace(a: Any, b: Any) -> Any:
        multiply = contract_bytes if are_bytes(a, b, dtype) else contract
        if math.prod(b.shape[:-2]) != 1:
            return multiply(a, b, shape, dtype, capabilities)
        # One matrix serves the whole batch, which is then just more rows.
        a, b = reshape(a, (math.prod(a.shape[:-1]), a.shape[-1])), reshape(b, b.shape[-2:])
        return reshape(multiply(a, b, (a.shape[0], shape[-1]), dtype, capabilities), shape)

    return zeros_if_empty(signature) or Rewrite(trace)
