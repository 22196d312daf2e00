"""What a frontend makes of a model file: a graph whose shapes are not settled yet."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from opsx.core.spec import TensorSpec


@dataclass(frozen=True)
class Step:
    """One node of a model file.

    `run` takes an argument for each input name (None for an empty name) and returns a sequence
    with a result for each output name. It calls opsx's operators, so it works on traced values
    and on tensors alike; constants arrive as NumPy arrays. Steps are traced and compiled
    together. Where one must `read` a tensor, the model is cut and that step runs by itself.

    A result that is a NumPy array stays on the host. Shape arithmetic uses arrays of dtype object,
    which may hold `Size`s and stand for int64.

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


@dataclass(frozen=True)
class Recipe:
    """Steps in an order in which they can run. A spec is None where the file gives none."""

    inputs: Mapping[str, TensorSpec | None]
    outputs: Sequence[tuple[str, TensorSpec | None]]
    steps: Sequence[Step]
    constants: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    metadata: Mapping[str, str] = field(default_factory=dict)
