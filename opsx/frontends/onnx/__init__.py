"""The ONNX frontend: a file in, a recipe out."""

from pathlib import Path

from opsx.core.errors import UnsupportedError
from opsx.core.recipe import Recipe


def read(
    content: bytes, folder: Path | None = None, external: dict[str, bytes] | None = None
) -> Recipe:
    """Return the recipe of a serialised model, whose external data is in `folder`.

    `external` holds data files by the model's names for them. Those that are read are added.
    """
    try:
        import onnx  # noqa: F401
    except ImportError as error:
        raise UnsupportedError(
            f"reading an ONNX model needs the onnx package ({error}). "
            "Install it with: pip install 'opsx[onnx]'"
        ) from error
    from opsx.frontends.onnx.graphs import read_model

    return read_model(content, folder, external)
