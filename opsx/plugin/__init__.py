"""All that a plugin needs. The `cl` and `gles` backends use nothing else."""

from opsx.core.device import (
    SOFTWARE,
    WATCHDOG,
    AdoptedDevice,
    Buffer,
    Capabilities,
    Device,
    Kind,
    Unavailable,
)
from opsx.core.dtypes import DTYPES, DType
from opsx.core.errors import (
    ArgumentError,
    BoundsError,
    DeviceError,
    DTypeError,
    OutOfMemoryError,
    UnsupportedError,
)
from opsx.core.forks import disable_in_forks, new_lock
from opsx.core.implementation import Implementation, Reference, Routine, reference
from opsx.core.op import Array, Number, Op, Operand, Operands, op, primitive
from opsx.core.sizes import ceil_div
from opsx.core.spec import Shape, Signature, Status, TensorSpec
from opsx.kernels.driver import (
    START_UNIT,
    Kernel,
    KernelDevice,
    KernelLimitError,
    Launch,
    Parameter,
)
from opsx.kernels.lowering import Lowering, Rewrite, lowering
from opsx.ops.checks import as_axes, as_axis, as_int, broadcast, require_kind
from opsx.runtime.discovery import implementations_in
from opsx.runtime.hookspecs import API_VERSION, hookimpl
from opsx.runtime.plan import precompile
from opsx.runtime.programs import build_together

__all__ = [
    "API_VERSION",
    "DTYPES",
    "SOFTWARE",
    "START_UNIT",
    "WATCHDOG",
    "AdoptedDevice",
    "ArgumentError",
    "Array",
    "BoundsError",
    "Buffer",
    "Capabilities",
    "DType",
    "DTypeError",
    "Device",
    "DeviceError",
    "Implementation",
    "Kernel",
    "KernelDevice",
    "KernelLimitError",
    "Kind",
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
    "Shape",
    "Signature",
    "Status",
    "TensorSpec",
    "Unavailable",
    "UnsupportedError",
    "as_axes",
    "as_axis",
    "as_int",
    "broadcast",
    "build_together",
    "ceil_div",
    "disable_in_forks",
    "hookimpl",
    "implementations_in",
    "lowering",
    "new_lock",
    "op",
    "precompile",
    "primitive",
    "reference",
    "require_kind",
]
