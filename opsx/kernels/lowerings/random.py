"""Lowerings of dropout and its random stream."""

from opsx.core.device import Capabilities
from opsx.core.dtypes import UINT32
from opsx.core.spec import Signature
from opsx.kernels.expr import Expr, constant, multiply_high, select, shuffle, to_words
from opsx.kernels.index import Coordinates, lane, ravel
from opsx.kernels.job import Reader
from opsx.kernels.lowering import lowering
from opsx.kernels.rules import Map, elementwise
from opsx.ops import random

_MULTIPLIERS = 0xD251_1F53, 0xCD9E_8D57
_KEY_STEPS = 0x9E37_79B9, 0xBB67_AE85


def _philox(counter: Expr, seed: Expr) -> list[Expr]:
    zero = constant(0, UINT32)
    words, key = [counter.bitcast(UINT32), zero, zero, zero], to_words(seed)
    for round_ in range(10):
        low_key, high_key = (k + step * round_ for k, step in zip(key, _KEY_STEPS, strict=True))
        words = [
            multiply_high(words[2], _MULTIPLIERS[1]) ^ words[1] ^ low_key,
            words[2] * _MULTIPLIERS[1],
            multiply_high(words[0], _MULTIPLIERS[0]) ^ words[3] ^ high_key,
            words[0] * _MULTIPLIERS[0],
        ]
    return words


@lowering(random._random_words)
def random_words(signature: Signature, _: Capabilities) -> Map:
    def compute(at: Coordinates, seed: Reader) -> Expr:
        place = ravel(at, signature.outputs[0].shape)
        if place.lanes >= 4 and place.is_run() and place[0].is_multiple_of(4):
            counters = place.lanes // 4
            words = _philox((place[0] // 4 + lane(counters)).expr, seed[()])
            return shuffle([(word, counter) for counter in range(counters) for word in words])
        a, b, c, d = _philox(place.expr >> 2, seed[()])
        odd, upper = (place.expr & 1) != 0, (place.expr & 2) != 0
        return select(upper, select(odd, d, c), select(odd, b, a))

    return Map(compute, cost=16, lanes=4)


@elementwise(random._kept)
def kept(words: Expr, threshold: Expr, some: Expr) -> Expr:
    return (words >= threshold) & some
