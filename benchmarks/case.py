"""What a benchmark case is made of."""

import functools
import math
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np


@dataclass(frozen=True)
class Input:
    """Uniform noise in [low, high)."""

    shape: tuple[int, ...]
    dtype: str = "float32"
    low: float = -1
    high: float = 1
    weight: bool = False
    """Whether a peer may prepare it ahead, as a constant."""
    distinct: bool = False
    """Whether no integer is twice in a row."""

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    def array(self, position: int) -> np.ndarray:
        """Return the data, which differs with the input's position among a case's."""
        if self.distinct:
            generator = np.random.default_rng(position)
            row = generator.permutation(int(self.high))[: self.shape[-1]]
            turns = generator.integers(0, self.high, (*self.shape[:-1], 1))
            return ((row + turns) % self.high).astype(self.dtype)
        count = math.prod(self.shape)
        noise = _noise(1 << (count - 1).bit_length(), self.dtype, self.low, self.high, position)
        return noise[:count].reshape(self.shape)


_PERIOD = 2**21 - 9
"""Noise is slow to draw, so it repeats. The period is a prime, which hides no wrong index."""


@functools.lru_cache(24)
def _noise(count: int, dtype: str, low: float, high: float, seed: int) -> np.ndarray:
    generator, drawn = np.random.default_rng(seed), min(count, _PERIOD)
    if np.dtype(dtype).kind != "f":
        return np.resize(generator.integers(low, high, drawn, dtype), count)
    return np.resize(
        (generator.random(drawn, np.float32) * (high - low) + low).astype(dtype), count
    )


@dataclass(frozen=True)
class Setup:
    """A form with untimed work: `make(*inputs)` returns the function to time on those inputs."""

    make: Callable[..., Callable[..., Any]]


@dataclass(frozen=True)
class Node:
    """A form for ONNX Runtime: one operator, on the case's inputs and then `constants`."""

    op_type: str
    constants: tuple[Any, ...] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict)
    outputs: int = 1
    """How many it must have. Only the first is used."""


def forms_of(*given: Any) -> dict[str, Any]:
    """Name the forms of opsx, PyTorch, NumPy, ONNX Runtime and tinygrad. None leaves one out."""
    names = "opsx", "torch", "numpy", "onnxruntime", "tinygrad"
    return {name: form for name, form in zip(names, given, strict=False) if form is not None}


@dataclass(frozen=True)
class Case:
    family: str
    name: str
    size: Literal["tiny", "small", "mid", "large"]
    inputs: tuple[Input, ...]
    forms: Mapping[str, Any]
    """For opsx and each peer that can do the work, a function of the inputs in its own arrays."""
    kind: str = "memory"
    """Chooses the rows of `targets.py`: "memory", "compute", "matmul", "chain", "eager", "plan"."""
    awkward: bool = False
    flops: float = 0
    error: float = 4
    """The greatest error of a float result, in units of eps times its magnitude."""
    summed: bool = False
    """Whether that magnitude is the result for the magnitudes of the inputs."""
    floor: float = 0
    """Added to that magnitude, for results that may cancel to nothing."""
    truth: Callable[..., Any] | None = None
    """The right result as a PyTorch function of the inputs, if the "torch" form is not."""
    judge: Callable[..., str | None] | None = None
    """For a random result: says what is wrong with `(result, *inputs)`, all PyTorch tensors."""
    peer_steps: int = 0
    """How far a peer's integers may be off, where its semantics are looser."""

    @property
    def title(self) -> str:
        first = self.inputs[0]
        return f"{self.name} {first.dtype} {'x'.join(map(str, first.shape))}"

    @property
    def keywords(self) -> str:
        """What `--only` searches."""
        return f"{self.title} {self.size} {self.kind} {self.family}{' awkward' * self.awkward}"


@dataclass(frozen=True)
class Scale:
    """The sizes that suit a device, and the source of this run's drawn shapes."""

    big: bool
    seed: int

    @property
    def matrices(self) -> dict[Any, tuple[int, int]]:
        if self.big:
            return {"mid": (2048, 2048), "large": (16384, 4096)}
        return {"mid": (1024, 1024), "large": (4096, 4096)}

    @property
    def batches(self) -> dict[Any, int]:
        """How many times a case of about a million elements is repeated along its first axis."""
        return {"mid": 4, "large": 32} if self.big else {"mid": 1, "large": 8}

    def prime(self, purpose: str, low: int, high: int) -> int:
        """Draw a prime between the bounds, each power of two being as likely as another."""
        generator = random.Random(f"{self.seed} {purpose}")
        return prime_below(round(low * (high / low) ** generator.random()))

    def drawn(self, purpose: str, low: int, high: int) -> tuple[int, int]:
        """Draw a large matrix whose sides are primes, with `low` to `high` columns."""
        columns = self.prime(purpose, low, high)
        return prime_below(math.prod(self.matrices["large"]) // columns), columns


def prime_below(limit: int) -> int:
    """Return the greatest prime that is at most `limit`."""
    return next(n for n in range(limit, 1, -1) if all(n % d for d in range(2, math.isqrt(n) + 1)))
