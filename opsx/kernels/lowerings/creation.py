"""Lowerings of tensors that are made from numbers alone."""

from opsx.core.device import Capabilities
from opsx.core.spec import Signature
from opsx.kernels.expr import as_expr
from opsx.kernels.lowering import lowering
from opsx.kernels.rules import Map
from opsx.ops import creation


@lowering(creation._count)
def count(signature: Signature, _: Capabilities) -> Map:
    return Map(lambda at: as_expr(at[0], signature.outputs[0].dtype), cost=0)
