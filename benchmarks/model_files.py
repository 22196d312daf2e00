"""The models that are benchmarked, as files with inputs."""

import functools
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import platformdirs

from examples import models

BUILT = ("resnet18", "resnet50", "mobilenet_v2", "minilm")
QUANTIZED = ("resnet18_int8",)
PUBLISHED = ("ppocr_det", "ppocr_rec")
TFLITE = tuple(name for name, x in models.MODELS.items() if x.member.endswith(".tflite"))
"""These are made for one input at a time."""


def prepare(name: str, batch: int) -> tuple[Path, dict[str, np.ndarray]]:
    """Return a model's file, which is exported or fetched once, and inputs for it."""
    if name in PUBLISHED + TFLITE:
        feeds = models.random_feeds(name)
        return models.fetch(name), {key: np.repeat(x, batch, 0) for key, x in feeds.items()}
    folder = platformdirs.user_cache_path("opsx-benchmarks", ensure_exists=True)
    path, inputs = folder / f"{name}-{batch}.onnx", folder / f"{name}-{batch}.npz"
    if not inputs.exists():
        (_quantize if name in QUANTIZED else _export)(name, batch, path, inputs)
    return path, dict(np.load(inputs))


def _quantize(name: str, batch: int, path: Path, inputs: Path) -> None:
    """Put ONNX Runtime's QuantizeLinear and DequantizeLinear pairs into a network, by channel."""
    from onnxruntime.quantization import QuantFormat, quantize_static

    source, feeds = prepare(name.removesuffix("_int8"), batch)
    reader = SimpleNamespace(get_next=functools.partial(next, iter([feeds]), None))
    quantize_static(source, path, reader, QuantFormat.QDQ, per_channel=True)
    np.savez(inputs, **feeds)


def _export(name: str, batch: int, path: Path, inputs: Path) -> None:
    import torch

    from benchmarks import networks

    network, tensors = networks.build(name, batch)
    names = [f"x{at}" for at in range(len(tensors))]
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(network, tensors, path, input_names=names, opset_version=17, dynamo=False)
    np.savez(inputs, **{name: x.numpy() for name, x in zip(names, tensors, strict=True)})
