"""References for dropout and its random stream."""

import math

import numpy as np

from opsx.backends.ref.numerics import Data
from opsx.ops import random
from opsx.plugin import Reference, Shape, ceil_div, reference

_WORD = 0xFFFF_FFFF


@reference(random._random_words)
def random_words(seed: Data, shape: Shape) -> Data:
    """Philox4x32-10 (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3", 2011)."""
    count = math.prod(shape)
    high_key, low_key = divmod(int(seed), 2**32)
    a: Data = np.arange(ceil_div(count, 4), dtype=np.uint64)
    b = c = d = np.zeros_like(a)
    for _ in range(10):
        first, second = a * 0xD251_1F53, c * 0xCD9E_8D57
        a, c = (second >> 32) ^ b ^ low_key, (first >> 32) ^ d ^ high_key
        b, d = second & _WORD, first & _WORD
        low_key, high_key = (low_key + 0x9E37_79B9) & _WORD, (high_key + 0xBB67_AE85) & _WORD
    return np.stack([a, b, c, d], axis=1).reshape(-1)[:count].reshape(shape)


kept = Reference(random._kept, lambda words, threshold, some: (words >= threshold) & some)
