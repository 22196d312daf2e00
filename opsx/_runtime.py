"""The public names that need the runtime, which `opsx` imports at the first use of any."""

from opsx.interop import adopt, unwrap, wrap
from opsx.loading import load
from opsx.runtime.devices import devices, prefer, synchronize, unavailable
from opsx.runtime.explain import explain
from opsx.runtime.jit import jit
from opsx.runtime.memory import memory_pool
from opsx.runtime.model import Model
from opsx.runtime.plan import Plan, configure, validate
from opsx.runtime.profiling import Profile, profile
from opsx.runtime.tensor import Tensor, asarray

__all__ = [
    "Model",
    "Plan",
    "Profile",
    "Tensor",
    "adopt",
    "asarray",
    "configure",
    "devices",
    "explain",
    "jit",
    "load",
    "memory_pool",
    "prefer",
    "profile",
    "synchronize",
    "unavailable",
    "unwrap",
    "validate",
    "wrap",
]
