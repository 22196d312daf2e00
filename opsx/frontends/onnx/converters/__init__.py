"""The converters, one module per family. Importing a module registers its converters."""

from opsx.frontends.onnx.converter import CONVERTERS
from opsx.frontends.onnx.converters import (  # noqa: F401
    control,
    creation,
    elementwise,
    indexing,
    layout,
    linear,
    normalization,
    quantized,
    reductions,
    signal,
    spatial,
)

__all__ = ["CONVERTERS"]
