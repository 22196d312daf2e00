"""References for convolutions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from opsx.backends.ref.linear import matmul
from opsx.backends.ref.numerics import Data
from opsx.ops import convolution
from opsx.ops.windows import as_windows
from opsx.plugin import DType, reference


@reference(convolution._convolve)
def convolve(
    x: Data,
    weight: Data,
    fill: Any = 0,
    *,
    windows: Sequence[Sequence[int]],
    groups: int,
    dtype: DType,
) -> Any:
    axes = as_windows(windows)
    lengths = [axis.count(n) for axis, n in zip(axes, x.shape[2:], strict=True)]
    widths = [(0, 0), (0, 0), *((axis.before, axis.after) for axis in axes)]
    padded = np.pad(x, widths, constant_values=fill)
    (outputs, channels), batch = weight.shape[:2], len(x)
    total: Any = 0
    for tap in np.ndindex(weight.shape[2:]):
        seen = (
            slice(t * axis.dilation, t * axis.dilation + (n - 1) * axis.stride + 1, axis.stride)
            for t, axis, n in zip(tap, axes, lengths, strict=True)
        )
        columns = padded[:, :, *seen].reshape(batch, groups, channels, math.prod(lengths))
        rows = weight[:, :, *tap].reshape(groups, outputs // groups, channels)
        total += matmul.function(rows, columns, dtype)
    return total.reshape(batch, outputs, *lengths)
