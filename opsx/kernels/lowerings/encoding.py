"""Lowerings of one-hot encoding."""

from typing import Any

from opsx.core.device import Capabilities
from opsx.core.dtypes import INT32, INT64, UINT32, UINT64
from opsx.core.spec import Signature
from opsx.kernels.expr import Expr, select
from opsx.kernels.index import Coordinates
from opsx.kernels.job import Reader
from opsx.kernels.lowering import lowering
from opsx.kernels.rules import Map
from opsx.kernels.schedules.scatter import Scatter
from opsx.ops import encoding


def _hot_place(index: Expr, depth: int) -> Expr:
    """Return an index of any integer dtype as an int32, or -1 if it is outside `[0, depth)`."""
    unsigned = index.astype(UINT64 if index.dtype in (INT64, UINT64) else UINT32)
    return select(unsigned < depth, index.astype(INT32), -1)


@lowering(encoding._one_hot)
def one_hot(signature: Signature, _: Capabilities) -> Map:
    axis = signature.attributes["axis"]
    depth = signature.outputs[0].shape[axis]

    def compute(at: Coordinates, indices: Reader, on: Reader, off: Reader) -> Expr:
        hot = _hot_place(indices[at[:axis] + at[axis + 1 :]], depth)
        return select(hot == at[axis], on[()], off[()])

    return Map(compute, cost=2, rereads=True)


@lowering(encoding._set_hot)
def set_hot(signature: Signature, _: Capabilities) -> Scatter:
    axis = signature.attributes["axis"]

    def update(at: Coordinates, indices: Reader, on: Reader) -> Any:
        hot = _hot_place(indices[at], signature.outputs[0].shape[axis])
        return (*at[:axis], hot, *at[axis:]), on[()], hot >= 0

    return Scatter(signature.inputs[1].shape, update)
