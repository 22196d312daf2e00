"""Opening a model file."""

import functools
import os
from pathlib import Path
from typing import Literal

from opsx.core.device import Device
from opsx.core.errors import DTypeError, ModelError
from opsx.ops.checks import require_choice
from opsx.runtime import devices
from opsx.runtime.blueprint import Options
from opsx.runtime.model import Model
from opsx.runtime.tuning import Budget


def load(
    model: str | os.PathLike[str] | bytes,
    *,
    device: str | Device | None = None,
    fallback: bool | None = None,
    precision: Literal["float32", "float16"] = "float32",
    tune: bool | float = False,
) -> Model:
    """Load an ONNX or TFLite model from a path or from bytes. Its content tells which it is.

    `device` and `fallback` default to those of `prefer`.

    With `precision="float16"`, kernels keep float32 weights and intermediate results in half the
    memory. Arithmetic, inputs and outputs stay float32, and `ref` is unaffected. A stored
    intermediate value past float16's range becomes infinite.

    With `tune`, compiling first searches for the best kernel parameters on this device, for 30
    seconds or that many. The winners are stored, and later loads use them by themselves.
    """
    require_choice("precision", precision, ("float32", "float16"))
    options = Options(precision == "float16", Budget(tune))
    preference = devices.preference()
    if device is not None:
        preference = preference.led_by(devices.registry().find(device))
    if fallback is not None:
        preference = preference._replace(fallback=fallback)
    if isinstance(model, bytes | bytearray | memoryview):
        content, folder = bytes(model), None
    elif not isinstance(model, str | os.PathLike):
        raise DTypeError(
            f"load takes a path or bytes, not {type(model).__name__}. "
            "For a parsed ONNX model, pass model.SerializeToString()."
        )
    else:
        try:
            content, folder = Path(model).read_bytes(), Path(model).parent
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise ModelError(f"cannot read {os.fspath(model)!r}: {cause}.") from error

    return _open(content, folder, {}, preference, options)


def _open(
    content: bytes,
    folder: Path | None,
    external: dict[str, bytes],
    preference: devices.Preference,
    options: Options,
) -> Model:
    from opsx.frontends import formats, onnx, tflite

    if tflite.recognises(content):
        recipe = tflite.read(content)
    else:
        formats.refuse_other_formats(content)
        recipe = onnx.read(content, folder, external)
    # A copy uses the tuning that is stored, and does not search again.
    reopen = functools.partial(_open, content, None, external, preference, Options(options.halves))
    return Model(recipe, preference, options, reopen=reopen)
