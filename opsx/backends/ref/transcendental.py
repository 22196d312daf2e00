import numpy as np

from opsx.backends.ref.numerics import wide
from opsx.ops import transcendental
from opsx.plugin import Reference

FUNCTIONS = [Reference(transcendental.exp, lambda x: np.exp(wide(x)))]
