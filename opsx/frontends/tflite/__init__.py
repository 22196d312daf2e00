"""The TFLite frontend: a file in, a recipe out."""

from opsx.core.errors import UnsupportedError
from opsx.core.recipe import Recipe


def recognises(content: bytes) -> bool:
    return content[4:8] == b"TFL3"


def read(content: bytes) -> Recipe:
    """Return the recipe of a serialised model."""
    try:
        import tflite  # noqa: F401
    except ImportError as error:
        raise UnsupportedError(
            f"reading a TFLite model needs the tflite package ({error}). "
            "Install it with: pip install 'opsx[tflite]'"
        ) from error
    from opsx.frontends.tflite.file import parse
    from opsx.frontends.tflite.graphs import read_model

    return read_model(parse(content))
