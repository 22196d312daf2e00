"""References for activation functions."""

import numpy as np

from opsx.backends.ref.numerics import Data
from opsx.ops import activations
from opsx.plugin import reference


@reference(activations.prelu)
def prelu(x: Data, alpha: Data) -> Data:
    return np.where(x < 0, alpha * x, x)
