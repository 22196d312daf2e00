"""What a frontend makes of a model file: a graph whose shapes are not settled yet."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opsx.core.dtypes import INT64, DType
from opsx.core.spec import TensorSpec


@dataclass(frozen=True)
class Step:
    """One node of a model file.

    `run` takes an argument for each input name (None for an empty name) and returns a sequence
    with a result for each output name. It calls opsx's operators, so it works on traced values
    and on tensors alike; constants arrive as NumPy arrays. Steps are traced and compiled
    together. Where one must `read` a tensor, the model is cut and that step runs by itself.

    A result that is a NumPy array stays on the host. Shape arithmetic uses arrays of dtype object,
    which may hold `Size`s; see `shape_data`.

    A step with `subgraphs` gets, before its inputs, a function for each of them, from a sequence
    of that recipe's inputs to a list of its outputs.
    """

    label: str
    run: Callable[..., Sequence[Any]]
    inputs: Sequence[str]
    outputs: Sequence[str]
    subgraphs: Sequence["Recipe"] = ()
    random: bool = False
    """Whether it gives another result each time, and so must not be folded into a constant."""
    expands: bool = False
    """Whether it makes subgraphs as it runs, and so first gets what makes functions of them."""


@dataclass(frozen=True)
class Recipe:
    """Steps in an order in which they can run. A spec is None where the file gives none."""

    inputs: Mapping[str, TensorSpec | None]
    outputs: Sequence[tuple[str, TensorSpec | None]]
    steps: Sequence[Step]
    constants: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    metadata: Mapping[str, str] = field(default_factory=dict)
    titles: tuple[Sequence[str], Sequence[str]] | None = None
    """What the user calls the inputs and the outputs, if not by their names in the steps."""
    variables: Sequence[str] = ()
    """What lasts from run to run: the last inputs are their old values, the last outputs new."""
    setup: "Recipe | None" = None
    """Gives each of its `variables`, which are all those of the file, its first value."""
    signatures: Mapping[str, "Recipe"] = field(default_factory=dict)
    """Other ways into the same file, which share its variables."""


def shape_data(items: Any, dtype: DType = INT64) -> NDArray[Any]:
    """Return integers and `Size`s as an array of objects that stands for one of `dtype`."""
    objects = np.array(items, object)
    result = np.empty(objects.shape, np.dtype(object, metadata={"stands for": dtype}))
    result[...] = objects
    return result


def is_shape_data(item: Any) -> bool:
    return isinstance(item, np.ndarray) and item.dtype == object


def dtype_of(item: Any) -> DType:
    """Return the dtype of an array, or the one that shape data stands for: by default int64."""
    dtype: DType = item.dtype
    notes: Mapping[str, DType] = dtype.metadata or {}
    return notes.get("stands for", INT64) if dtype.kind == "O" else dtype
