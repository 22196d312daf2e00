"""The ONNX frontend: a file in, a recipe out."""

from pathlib import Path

from opsx.core.recipe import Recipe
from opsx.frontends.extras import require


def read(
    content: bytes, folder: Path | None = None, external: dict[str, bytes] | None = None
) -> Recipe:
    """Return the recipe of a serialised model, whose external data is in `folder`.

    `external` holds data files by the model's names for them. Those that are read are added.
    """
    require("onnx", "reading an ONNX model")
    from opsx.frontends.onnx.graphs import read_model

    return read_model(content, folder, external)
