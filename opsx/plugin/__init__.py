"""All that a plugin needs. The built-in backends use nothing else."""

from opsx.core.device import AdoptedDevice, Buffer, Capabilities, Device, Unavailable
from opsx.core.errors import DeviceError, OutOfMemoryError
from opsx.core.forks import disable_in_forks
from opsx.core.implementation import Implementation, Reference, Routine, reference
from opsx.core.op import Array, Number, Op, Operand, Operands, op, primitive
from opsx.core.spec import Signature, Status
from opsx.kernels.driver import Kernel, KernelDevice, KernelLimitError, Launch, Parameter
from opsx.kernels.lowering import Lowering, Rewrite, lowering
from opsx.ops.checks import as_axes, as_axis, as_int, broadcast, require_kind
from opsx.runtime.discovery import implementations_in
from opsx.runtime.hookspecs import API_VERSION, hookimpl
from opsx.runtime.plan import precompile
from opsx.runtime.programs import build_together

__all__ = [
    "API_VERSION",
    "AdoptedDevice",
    "Array",
    "Buffer",
    "Capabilities",
    "Device",
    "DeviceError",
    "Implementation",
    "Kernel",
    "KernelDevice",
    "KernelLimitError",
    "Launch",
    "Lowering",
    "Number",
    "Op",
    "Operand",
    "Operands",
    "OutOfMemoryError",
    "Parameter",
    "Reference",
    "Rewrite",
    "Routine",
    "Signature",
    "Status",
    "Unavailable",
    "as_axes",
    "as_axis",
    "as_int",
    "broadcast",
    "build_together",
    "disable_in_forks",
    "hookimpl",
    "implementations_in",
    "lowering",
    "op",
    "precompile",
    "primitive",
    "reference",
    "require_kind",
]
