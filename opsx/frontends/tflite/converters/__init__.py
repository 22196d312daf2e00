"""The converters, one module per family. Importing a module registers its converters."""

from opsx.frontends.tflite.converters import (  # noqa: F401
    activations,
    control,
    creation,
    detection,
    elementwise,
    indexing,
    integer_recurrent,
    layout,
    linear,
    quantized,
    recurrent,
    reductions,
    signal,
    spatial,
)
