from opsx.kernels.math import exponential
from opsx.kernels.rules import elementwise
from opsx.ops import transcendental

FUNCTIONS = [elementwise(transcendental.exp, cost=16)(exponential.exp)]
