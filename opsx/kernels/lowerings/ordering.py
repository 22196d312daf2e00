"""Lowerings of running totals and sorting."""

import numpy as np

from opsx.core.device import Capabilities
from opsx.core.dtypes import FLOAT32, INT32, UINT32, UINT64
from opsx.core.spec import Signature
from opsx.kernels.expr import (
    Expr,
    computed_as,
    from_words,
    isnan,
    maximum,
    minimum,
    select,
    to_words,
)
from opsx.kernels.lowering import lowering
from opsx.kernels.schedules.scan import Scan
from opsx.kernels.schedules.sort import Sort, sort_refusal
from opsx.ops import ordering

_ONE = 0x3F80_0000
_SIGN_AND_FRACTION = 0x807F_FFFF


def _scaled(x: Expr, exponent: Expr | int = 0) -> Expr:
    """Return `x * 2**exponent` as a uint64: a float32 in [1, 2) if it can be, and an exponent.

    A plain product of later elements might overflow where no running product does, and then give
    NaN after a zero.
    """
    bits = x.bitcast(UINT32)
    own = ((bits >> 23) & 255).bitcast(INT32)
    normal = (own != 0) & (own != 255)
    exponent = minimum(maximum(own - 127 + exponent, -(2**29)), 2**29)
    fraction = select(normal, (bits & _SIGN_AND_FRACTION) | _ONE, bits)
    return from_words([fraction, select(normal, exponent, 0).bitcast(UINT32)], UINT64)


def _parts(scaled: Expr) -> tuple[Expr, Expr]:
    fraction, exponent = to_words(scaled)
    return fraction.bitcast(FLOAT32), exponent.bitcast(INT32)


def _scaled_product(a: Expr, b: Expr) -> Expr:
    (x, m), (y, n) = _parts(a), _parts(b)
    return _scaled(x * y, m + n)


def _unscaled(scaled: Expr) -> Expr:
    fraction, exponent = _parts(scaled)
    return fraction * (minimum(maximum(exponent + 127, 0), 255) << 23).bitcast(FLOAT32)


@lowering(ordering._scan)
def scan(signature: Signature, capabilities: Capabilities) -> Scan:
    attributes, dtype = signature.attributes, computed_as(signature.inputs[0].dtype)
    walk = attributes["axis"], attributes["exclusive"], attributes["reverse"]
    if attributes["combine"] == "add":
        return Scan(*walk, 0, dtype, Expr.__add__)
    # On a CPU one product at a time is quicker than vectors of scaled ones.
    length = signature.inputs[0].shape[attributes["axis"]]
    if dtype == FLOAT32 and (
        capabilities.lockstep > 1 or length > capabilities.max_loop_iterations // 16
    ):
        return Scan(*walk, _ONE, UINT64, _scaled_product, _scaled, _unscaled)
    return Scan(*walk, 1, dtype, Expr.__mul__, in_order=dtype.kind == "f")


def _rising_key(x: Expr) -> Expr:
    """Return an unsigned integer that sorts as `x` does."""
    size = max(x.dtype.itemsize, 4)
    unsigned, sign = np.dtype(f"u{size}"), 1 << (8 * size - 1)
    if x.dtype.kind != "f":
        return x.astype(unsigned) ^ (sign if x.dtype.kind == "i" else 0)
    bits = x.bitcast(unsigned)
    # Negating gives both zeros the same key.
    return select(isnan(x), 2 * sign - 1, select(bits >= sign, -bits, bits | sign))


@lowering(ordering._order)
def order(signature: Signature, capabilities: Capabilities) -> Sort | str:
    axis, descending = signature.attributes["axis"], signature.attributes["descending"]
    if reason := sort_refusal(signature.inputs[0], signature.outputs[0], axis, capabilities):
        return reason
    return Sort(axis, (lambda x: ~_rising_key(x)) if descending else _rising_key)
