"""Files that are often taken for a model that opsx reads."""

import re

from opsx.core.errors import ModelError

_EXPORT = "Export the model to ONNX or TFLite."
_OTHERS = {
    rb"\Z": "empty. Download or export it again.",
    rb"version https://git-lfs": "a Git LFS pointer. Fetch the file itself with `git lfs pull`.",
    rb"(?i)\s{0,8}<(!doctype )?html": "a web page. Download the file by its raw link.",
    rb"(\0\0)?PK\x03\x04": (
        "a zip archive. Unpack a MediaPipe .task file, which holds TFLite models; "
        "export a PyTorch or Keras model to ONNX or TFLite."
    ),
    rb"\x1f\x8b": "compressed with gzip. Unpack it.",
    rb"\x80[\x02-\x05]": f"a pickle, as PyTorch saves. {_EXPORT}",
    rb"\x89HDF": f"an HDF5 file, as Keras saves. {_EXPORT}",
    rb'....\0\0\0\0\{"': f"a safetensors file, which holds only weights. {_EXPORT}",
    rb"GGUF": f"a GGUF file. {_EXPORT}",
    rb"..\0\0ORTM": "in ONNX Runtime's own format. Use the .onnx file that it was made from.",
    rb"\x93NUMPY": "a NumPy array.",
    rb"\xff\xd8\xff|\x89PNG": "an image.",
}
"""How each starts, which no ONNX model does."""


def refuse_other_formats(content: bytes) -> None:
    for start, kind in _OTHERS.items():
        if re.match(start, content, re.DOTALL):
            raise ModelError(f"this is no ONNX or TFLite model: it is {kind}")
