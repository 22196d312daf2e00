"""The TFLite frontend: a file in, a recipe out."""

from opsx.core.recipe import Recipe
from opsx.frontends.extras import require


def recognises(content: bytes) -> bool:
    return content[4:8] == b"TFL3"


def read(content: bytes) -> Recipe:
    """Return the recipe of a serialised model."""
    require("tflite", "reading a TFLite model")
    from opsx.frontends.tflite.file import parse
    from opsx.frontends.tflite.graphs import read_model

    return read_model(parse(content))
