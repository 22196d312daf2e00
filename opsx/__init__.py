"""Neural-network operators and models on any OpenCL or OpenGL ES device."""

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
from opsx.core.operators import OPERATORS as _OPERATORS
from opsx.core.spec import Quantization as Quantization, Status as Status, TensorSpec as TensorSpec
from opsx.interop import adopt as adopt, unwrap as unwrap, wrap as wrap
from opsx.loading import load as load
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
from opsx.runtime.devices import (
    devices as devices,
    prefer as prefer,
    synchronize as synchronize,
    unavailable as unavailable,
)
from opsx.runtime.explain import explain as explain
from opsx.runtime.jit import jit as jit
from opsx.runtime.memory import memory_pool as memory_pool
from opsx.runtime.model import Model as Model
from opsx.runtime.plan import Plan as Plan, configure as configure, validate as validate
from opsx.runtime.profiling import Profile as Profile, profile as profile
from opsx.runtime.tensor import Tensor as Tensor, asarray as asarray

__version__ = "0.1.0"

_OPERATORS.update({name: item for name, item in globals().items() if isinstance(item, Op)})
