"""Fourier transforms and filter banks. ONNX defines the windows as functions."""

from typing import Any

import numpy as np

from opsx.core.dtypes import FLOAT32, INT32, DType
from opsx.core.errors import ArgumentError
from opsx.frontends.arguments import Scalar
from opsx.frontends.limits import MAX_HOST_NUMBERS
from opsx.frontends.onnx.converter import converts
from opsx.frontends.shapes import cast
from opsx.ops import arithmetic, creation, fourier, indexing, layout, selection, views
from opsx.ops.checks import as_int


@converts("DFT")
def dft(x: Any, length: Scalar = None, axis: Scalar = None, *, inverse: int, onesided: int) -> Any:
    axis = -2 if axis is None else axis
    return fourier.dft(x, length, axis, inverse=bool(inverse), onesided=bool(onesided))


@converts("STFT")
def stft(x: Any, step: Scalar, window: Any = None, length: Scalar = None, *, onesided: int) -> Any:
    x = layout.expand_dims(x, -1) if x.ndim == 2 else x
    if length is None:
        length = x.shape[1] if window is None else window.size
    count = (x.shape[1] - length) // as_int(step, "frame_step", least=1) + 1
    starts = views.reshape(creation.arange(count, dtype=INT32) * step, (count, 1))
    frames = indexing.gather(x, starts + creation.arange(length, dtype=INT32), 1)
    if window is not None:
        frames = frames * views.reshape(window, (length, 1))
    return fourier.dft(frames, onesided=bool(onesided))


@converts("MelWeightMatrix")
def mel_weight_matrix(
    bands: Scalar,
    length: Scalar,
    rate: Scalar,
    low: Scalar,
    high: Scalar,
    *,
    output_datatype: DType,
) -> Any:
    if not (0 < bands <= MAX_HOST_NUMBERS and 0 <= low <= high <= rate):
        raise ArgumentError(f"{bands} bands from {low} to {high} Hz do not fit the rate {rate}.")
    mels = np.linspace(np.log1p(low / 700), np.log1p(high / 700), bands + 2, endpoint=False)
    edges = ((int(length) + 1) * 700 * np.expm1(mels) // int(rate)).astype(FLOAT32)
    left, centre, right = edges[:-2], edges[1:-1], edges[2:]
    bins = layout.expand_dims(creation.arange(length // 2 + 1, dtype=FLOAT32), 1)
    rising = arithmetic.subtract(bins, left) / np.maximum(centre - left, 1)
    falling = arithmetic.subtract(right, bins) / np.maximum(right - centre, 1)
    triangles = arithmetic.maximum(arithmetic.minimum(rising, falling), 0)
    return cast(selection.where(bins == centre, 1, triangles), output_datatype)
