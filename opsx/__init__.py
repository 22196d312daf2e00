"""Neural-network operators and models on any OpenCL or OpenGL ES device."""

import typing as _typing

from opsx.core.device import Capabilities as Capabilities, Device as Device
from opsx.core.errors import (
    ArgumentError as ArgumentError,
    AxisError as AxisError,
    BoundsError as BoundsError,
    DeviceError as DeviceError,
    DTypeError as DTypeError,
    Error as Error,
    FallbackWarning as FallbackWarning,
    ModelError as ModelError,
    OutOfMemoryError as OutOfMemoryError,
    TraceError as TraceError,
    UnsupportedError as UnsupportedError,
)
from opsx.core.op import Op as Op
from opsx.core.spec import Quantization as Quantization, Status as Status, TensorSpec as TensorSpec

__version__ = "0.1.0"

if _typing.TYPE_CHECKING:
    # A decorator cannot add out=, window= and device= to a type, so scripts/stubs writes them out.
    from opsx._operators import *
    from opsx._runtime import *
else:
    from opsx._lazy import defer_runtime as _defer_runtime
    from opsx.ops.activations import *
    from opsx.ops.arithmetic import *
    from opsx.ops.attention import *
    from opsx.ops.comparison import *
    from opsx.ops.convolution import *
    from opsx.ops.creation import *
    from opsx.ops.detection import *
    from opsx.ops.einsum import *
    from opsx.ops.encoding import *
    from opsx.ops.fourier import *
    from opsx.ops.indexing import *
    from opsx.ops.layout import *
    from opsx.ops.linear import *
    from opsx.ops.logic import *
    from opsx.ops.normalization import *
    from opsx.ops.ordering import *
    from opsx.ops.pooling import *
    from opsx.ops.quantization import *
    from opsx.ops.random import *
    from opsx.ops.recurrent import *
    from opsx.ops.reductions import *
    from opsx.ops.requantization import *
    from opsx.ops.resizing import *
    from opsx.ops.rounding import *
    from opsx.ops.sampling import *
    from opsx.ops.searching import *
    from opsx.ops.selection import *
    from opsx.ops.slicing import *
    from opsx.ops.statistics import *
    from opsx.ops.transcendental import *
    from opsx.ops.transposed import *
    from opsx.ops.views import *

    _defer_runtime(globals())
