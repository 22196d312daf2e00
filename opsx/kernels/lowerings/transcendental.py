"""Lowerings of the transcendental functions."""

from opsx.kernels.math import exponential, hyperbolic, trigonometry
from opsx.kernels.rules import elementwise
from opsx.ops import transcendental

_COSTS = [
    (exponential, 4, "sqrt rsqrt"),
    (exponential, 16, "exp expm1 log log1p log2 log10"),
    (hyperbolic, 16, "tanh erf"),
    (hyperbolic, 24, "erfc sinh cosh asinh acosh atanh"),
    (trigonometry, 24, "sin cos tan asin acos atan atan2"),
]

FUNCTIONS = [
    elementwise(getattr(transcendental, name), cost)(getattr(module, name))
    for module, cost, names in _COSTS
    for name in names.split()
]
