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

    def array(self, position: int) -> np.ndarray:
        """Return the data, which differs with the input's position among a case's."""
        count = math.prod(self.shape)
        noise = _noise(1 << (count - 1).bit_length(), self.dtype, self.low, self.high, position)
        return noise[:count].reshape(self.shape)


@functools.lru_cache(24)
def _noise(count: int, dtype: str, low: float, high: float, seed: int) -> np.ndarray:
    generator = np.random.default_rng(seed)
    if np.dtype(dtype).kind != "f":
        return generator.integers(low, high, count, dtype)
    noise = generator.random(count, np.float32)
    noise *= high - low
    noise += low
    return noise.astype(dtype, copy=False)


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


@dataclass(frozen=True)
class Case:
    name: str
    size: Literal["tiny", "mid", "large"]
    inputs: tuple[Input, ...]
    forms: Mapping[str, Any]
    """For opsx and each peer that can do the work, a function of the inputs in its own arrays."""
    kind: str = "memory"
    """Chooses the rows of `targets.py`: "memory", "matmul", "convolution", "eager" or "plan"."""
    awkward: bool = False
    flops: float = 0
    error: float = 4
    """The greatest error of a float result, in units of eps times its magnitude."""
    summed: bool = False
    """Whether that magnitude is the result for the magnitudes of the inputs."""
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
