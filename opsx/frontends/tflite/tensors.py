"""What a file says of a tensor, checked, and its weights as an array."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opsx.core.dtypes import FLOAT32, FLOAT64, INT8, INT32, LIMITS, UINT64, DType
from opsx.core.errors import ModelError
from opsx.core.spec import MAX_RANK, Quantization, TensorSpec

_PLAIN = "BOOL FLOAT16 FLOAT32 FLOAT64 INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64"
DTYPES = {
    **{name: np.dtype(name.lower()) for name in _PLAIN.split()},
    "INT4": INT8,
    # Both parts in one element, so that the operators that only move elements work on it.
    "COMPLEX64": UINT64,
    # A variable's handle is settled at load; its value is never used.
    "RESOURCE": INT32,
}


@dataclass(frozen=True, eq=False)
class Tensor:
    name: str
    type: str
    shape: tuple[int, ...]
    spec: TensorSpec
    """With None for the sizes that may vary."""
    data: NDArray[Any] | None = None
    is_variable: bool = False
    missing: str | None = None
    """What opsx lacks to hold it."""

    @property
    def dtype(self) -> DType:
        return self.spec.dtype

    @property
    def is_quantized(self) -> bool:
        return self.spec.quantization is not None

    @property
    def scale(self) -> NDArray[np.float32]:
        """One scale, or a vector of them. Kernels take an array of one element as an argument."""
        return np.asarray(self._quantization.scale, FLOAT32)

    @property
    def step(self) -> NDArray[np.float64]:
        """The same in float64, in which LiteRT works out the multipliers of integer kernels."""
        return np.asarray(self._quantization.scale, FLOAT64)

    @property
    def zero(self) -> NDArray[np.int32]:
        return np.asarray(self._quantization.zero_point, INT32)

    @property
    def axis(self) -> int | None:
        return self._quantization.axis

    @property
    def _quantization(self) -> Quantization:
        return self.spec.quantization or Quantization(1.0)


@dataclass(frozen=True)
class Level:
    """One level of a sparse tensor's tree: `size` children each, or those in its segment."""

    size: int
    segments: Any = None
    indices: Any = None


@dataclass(frozen=True)
class Sparsity:
    order: Sequence[int]
    """The axis of each level. Those past the tensor's own lie within a block."""
    blocked: Sequence[int]
    """The tensor's axis for each axis of a block."""
    levels: Sequence[Level]


def make_tensor(
    name: str,
    type: str,
    shape: tuple[int, ...],
    signature: tuple[int, ...],
    *,
    raw: Any,
    is_variable: bool,
    scales: tuple[float, ...],
    zero_points: tuple[int, ...],
    axis: int,
    in_blocks: bool,
    sparsity: Sparsity | None,
    expand: Callable[[int], None],
) -> Tensor:
    """Check a tensor. `expand` is told of the elements that it is about to allocate."""
    if len(shape) > MAX_RANK or min(shape, default=0) < 0:
        raise ModelError(f"its shape {shape[: MAX_RANK + 1]} has over 8 axes or a negative size.")
    if type not in DTYPES or in_blocks:
        missing = "blockwise quantization" if in_blocks else f"the data type {type}"
        return Tensor(name, type, shape, TensorSpec(shape, FLOAT32), missing=missing)
    dtype, quantization = DTYPES[type], None
    # Other tensors may carry scales too, which no operator uses: a bias's follows from the rest.
    if dtype.kind in "iu" and dtype.itemsize <= 2 and any(scales):
        quantization = _quantization(shape, dtype, scales, zero_points, axis)
    sizes = signature if len(signature) == len(shape) else shape
    spec = TensorSpec([None if size < 0 else size for size in sizes], dtype, quantization)
    data = None if raw is None else _weights(raw, type, shape, sparsity, expand)
    return Tensor(name, type, shape, spec, data, is_variable)


def _quantization(
    shape: Sequence[int],
    dtype: DType,
    scales: tuple[float, ...],
    zero_points: tuple[int, ...],
    axis: int,
) -> Quantization:
    low, high = LIMITS[dtype]
    zero_points = zero_points or (0,)
    # A channel whose weights are all zero may have the scale 0.
    if not all(0 <= scale < math.inf for scale in scales):
        raise ModelError(f"its scales must be positive and finite, not {scales[:8]}.")
    if not all(low <= zero <= high for zero in zero_points):
        raise ModelError(f"its zero points {zero_points[:8]} do not fit {dtype}.")
    if len(zero_points) not in (1, len(scales)):
        raise ModelError(f"it has {len(scales)} scales, but {len(zero_points)} zero points.")
    if len(scales) == 1:
        return Quantization(scales[0], zero_points[0])
    if not 0 <= axis < len(shape) or shape[axis] != len(scales):
        raise ModelError(f"its {len(scales)} scales do not fit axis {axis} of {shape}.")
    return Quantization(scales, zero_points * (len(scales) // len(zero_points)), axis)


def _weights(
    raw: Any,
    type: str,
    shape: tuple[int, ...],
    sparsity: Sparsity | None,
    expand: Callable[[int], None],
) -> NDArray[Any]:
    dtype, count, places = DTYPES[type], math.prod(shape), None
    if sparsity:
        expand(count)
        places = _sparse_places(shape, sparsity, len(raw) * 2)
        count = len(places)
    needed = (count + 1) // 2 if type == "INT4" else count * dtype.itemsize
    # Some writers pad their buffers.
    if not needed <= len(raw) < needed + 64:
        raise ModelError(f"it has {len(raw)} bytes, but {type} of shape {shape} takes {needed}.")
    values: NDArray[Any]
    if type == "INT4":
        expand(count)
        values = (np.stack([raw << 4, raw], -1).view(INT8) >> 4).reshape(-1)[:count]
    elif type == "BOOL":
        expand(count)
        values = raw[:count] != 0
    else:
        values = raw[:needed].view(dtype)
    if places is not None:
        values, stored = np.zeros(math.prod(shape), dtype), values
        values[places] = stored
    return values.reshape(shape)


def _sparse_places(shape: Sequence[int], sparsity: Sparsity, most: int) -> NDArray[np.int64]:
    """Return the row-major place of each stored value, of which there are at most `most`."""
    damaged = ModelError(f"its sparse indices do not fit its shape {shape} and its values.")
    order, blocked, levels = sparsity.order, sparsity.blocked, sparsity.levels
    if len(levels) != len(shape) + len(blocked) or sorted(order) != list(range(len(levels))):
        raise damaged
    sizes, strides = list(shape), [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    for inner, axis in enumerate(blocked, len(shape)):
        block = levels[order.index(inner)].size
        if not 0 <= axis < len(shape) or block < 1 or sizes[axis] % block:
            raise damaged
        sizes.append(block)
        strides.append(strides[axis])
        sizes[axis], strides[axis] = sizes[axis] // block, strides[axis] * block

    places = np.zeros(1, np.int64)
    for depth, (axis, level) in enumerate(zip(order, levels, strict=True)):
        if level.segments is None:
            # Each node has a value, or a segment in a later level.
            later = (len(each.segments) for each in levels[depth:] if each.segments is not None)
            if level.size != sizes[axis] or len(places) * level.size > next(later, most):
                raise damaged
            places = (places[:, None] + np.arange(level.size) * strides[axis]).reshape(-1)
            continue
        counts, indices = np.diff(level.segments), level.indices
        fits = len(counts) == len(places) and counts.sum() == len(indices)
        if not fits or np.any(counts < 0) or np.any((indices < 0) | (indices >= sizes[axis])):
            raise damaged
        places = np.repeat(places, counts) + indices * strides[axis]
    return places
