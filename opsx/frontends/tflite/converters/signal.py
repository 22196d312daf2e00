"""Fourier transforms. A complex number is a uint64: the bits of its two parts, the real lowest."""

from typing import Any

from opsx.core.dtypes import FLOAT32, UINT32, UINT64
from opsx.core.errors import UnsupportedError
from opsx.frontends.arguments import Numbers
from opsx.frontends.shapes import cast
from opsx.frontends.tflite.converter import Node, converts
from opsx.ops import fourier, selection, transcendental

_OWN = {"RFFT2D", "REAL", "IMAG", "COMPLEX_ABS"}
_LAYOUT = "RESHAPE SQUEEZE EXPAND_DIMS TRANSPOSE SLICE STRIDED_SLICE GATHER CONCATENATION PACK"


def check_complex(name: str, node: Node) -> None:
    """Refuse complex numbers for an operator that would take them for integers."""
    types = {tensor.type for tensor in (*node.inputs, *node.outputs) if tensor}
    if "COMPLEX64" in types and name not in _OWN and name not in _LAYOUT.split():
        raise UnsupportedError(f"{name} of COMPLEX64")


@converts("RFFT2D")
def rfft2d(x: Any, lengths: Numbers) -> Any:
    height, width = lengths
    y = fourier.dft(x[..., None], width, -2, onesided=True)
    y = y[..., :1, :, :] if height == 1 else fourier.dft(y, height, -3)
    bits = cast(selection.bitcast(y, UINT32), UINT64)
    return bits[..., 0] | (bits[..., 1] << 32)


@converts("REAL")
def real(z: Any) -> Any:
    return selection.bitcast(cast(z, UINT32), FLOAT32)


@converts("IMAG")
def imag(z: Any) -> Any:
    return real(z >> 32)


@converts("COMPLEX_ABS")
def complex_abs(z: Any) -> Any:
    return transcendental.hypot(real(z), imag(z))
