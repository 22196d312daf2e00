"""The models that are benchmarked, as files with inputs."""

import warnings
from pathlib import Path

import numpy as np
import platformdirs

from examples import models

BUILT = ("resnet18", "resnet50", "mobilenet_v2", "minilm")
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
        _export(name, batch, path, inputs)
    return path, dict(np.load(inputs))


def _export(name: str, batch: int, path: Path, inputs: Path) -> None:
    import torch

    from benchmarks import networks

    network, tensors = networks.build(name, batch)
    names = [f"x{at}" for at in range(len(tensors))]
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(network, tensors, path, input_names=names, opset_version=17, dynamo=False)
    np.savez(inputs, **{name: x.numpy() for name, x in zip(names, tensors, strict=True)})
