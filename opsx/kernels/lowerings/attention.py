"""Lowerings of attention."""

from opsx.core.device import Capabilities
from opsx.core.dtypes import FLOAT32
from opsx.core.spec import Signature
from opsx.kernels.lowering import Rule, lowering
from opsx.kernels.schedules.attention.cpu import VectorAttention
from opsx.kernels.schedules.attention.gpu import TiledAttention
from opsx.kernels.schedules.attention.problem import Problem
from opsx.ops import attention

_LARGEST_HEAD = 256


@lowering(attention._attend)
def attend(signature: Signature, capabilities: Capabilities) -> Rule | str:
    if signature.outputs[0].dtype != FLOAT32:
        return "it computes only in float32."
    if not all(0 < x.shape[-1] <= _LARGEST_HEAD for x in signature.inputs[:3]):
        return f"it takes heads of sizes from 1 to {_LARGEST_HEAD}."
    problem = Problem.of(signature)
    if 4 + problem.has_mask > capabilities.max_buffers:
        return "with a mask it needs 5 buffers."
    if capabilities.schedule == "gpu":
        return TiledAttention.plan(problem, capabilities)
    return VectorAttention.plan(problem, capabilities)
