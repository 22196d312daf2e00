"""Matrix products, and the contraction that convolutions share with them."""

import math
from typing import Any

from opsx.core.device import Capabilities
from opsx.core.dtypes import FLOAT16, FLOAT32, DType
from opsx.core.op import Array, convert, op, primitive
from opsx.core.sizes import ceil_div
from opsx.core.spec import Shape, Signature
from opsx.kernels.expr import constant
from opsx.kernels.lowering import Rewrite, Rule, lowering
from opsx.kernels.rules import Map
from opsx.kernels.schedules.contract import Contract, cpu
from opsx.kernels.schedules.contract.product import Form, accumulator
from opsx.ops import linear, reductions
from opsx.ops.convolution import as_windows
from opsx.ops.layout import pad
from opsx.ops.views import _stored, reshape, transpose
from opsx.ops.windows import Window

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
) -> Array:
    """Multiply operands that are arranged as `Form` describes."""
    return primitive([a, b], shape, dtype, windows=windows, panel=panel, chunk=chunk, dense=dense)


@lowering(_contract)
def contraction(signature: Signature, _: Capabilities) -> Contract:
    given = signature.attributes
    form = Form(as_windows(given["windows"]), given["panel"], given["chunk"])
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
    if depth < 4 * _CHUNK:
        return 0
    per_unit = 1024 if capabilities.schedule == "gpu" else 16
    too_long = 4 * depth > capabilities.max_loop_iterations
    return _CHUNK if too_long or results <= per_unit * capabilities.compute_units else 0


def contract(
    a: Any,
    b: Any,
    shape: Shape,
    dtype: DType,
    capabilities: Capabilities,
    windows: tuple[Window, ...] = (),
    *,
    dense: bool = False,
) -> Any:
    """Return the contraction of `a` and `b`, of `shape`, packing `b` where that pays.

    With `dense`, `a` is first turned so that its channels are neighbours, unless they are.
    """
    panel = 0
    if has_wide_vectors(capabilities):
        reused = math.prod(shape[-2 - len(windows) : -1]) > _ROWS_WORTH_PACKING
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
        return _contract(a, b, shape, dtype, plain, panel, 0, dense)
    shape = (ceil_div(depth, chunk), *shape)
    parts = _contract(a, b, shape, accumulator(dtype), plain, panel, chunk, dense)
    return reductions.sum(parts, 0, dtype=dtype)


def zeros_if_empty(signature: Signature) -> Map | None:
    """Return the rule for a product with an empty operand, if this is one."""
    if any(spec.size == 0 for spec in signature.inputs):
        return Map(lambda *_: constant(0, signature.outputs[0].dtype), cost=0)
    return None


@lowering(linear._matmul)
def matmul(signature: Signature, capabilities: Capabilities) -> Rule:
    shape, dtype = signature.outputs[0].shape, signature.outputs[0].dtype

    def trace(a: Any, b: Any) -> Any:
        if math.prod(b.shape[:-2]) != 1:
            return contract(a, b, shape, dtype, capabilities)
        # One matrix serves the whole batch, which is then just more rows.
        a, b = reshape(a, (math.prod(a.shape[:-1]), a.shape[-1])), reshape(b, b.shape[-2:])
        return reshape(contract(a, b, (a.shape[0], shape[-1]), dtype, capabilities), shape)

    return zeros_if_empty(signature) or Rewrite(trace)
