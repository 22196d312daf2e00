"""Memory planning: intermediate values whose lifetimes do not overlap share memory."""

import bisect
import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar

from opsx.core.sizes import ceil_div

K = TypeVar("K", bound=Hashable)
Need: TypeAlias = tuple[int, int, int]
"""Some bytes, and the first and the last step that use them."""


@dataclass(eq=False)
class Shared:
    nbytes: int
    lifetimes: list[tuple[int, int]] = field(default_factory=list)


def share_buffers(needs: Mapping[K, Need], existing: Sequence[Shared] = ()) -> dict[K, Shared]:
    """Give each need a buffer, which may be an `existing` one.

    Largest first, each takes the smallest buffer that is free throughout its life, so no buffer
    ever has to grow.
    """
    buffers: list[Shared] = []
    chosen = {}
    for key, (nbytes, first, last) in sorted(needs.items(), key=lambda need: -need[1][0]):
        for buffer in (*(b for b in existing if b.nbytes >= nbytes), *reversed(buffers)):
            at = bisect.bisect(buffer.lifetimes, (last, math.inf))
            if at == 0 or buffer.lifetimes[at - 1][1] < first:
                break
        else:
            at, buffer = 0, Shared(nbytes)
            buffers.append(buffer)
        buffer.lifetimes.insert(at, (first, last))
        chosen[key] = buffer
    return chosen


def crowds(needs: Iterable[Need]) -> Counter[int]:
    """Return the bytes that are in use at each step."""
    total: Counter[int] = Counter()
    for nbytes, first, last in needs:
        total.update(dict.fromkeys(range(first, last + 1), nbytes))
    return total


def pack(needs: Mapping[K, Need], alignment: int) -> dict[K, range]:
    """Give each need a span of one buffer that is free throughout its life."""
    crowd = crowds(needs.values())
    lives = {key: range(first, last + 1) for key, (_, first, last) in needs.items()}
    rivals = _rivals(lives)
    spans: dict[K, range] = {}
    # Those that are alive at the most crowded steps go first, since they decide the buffer's size.
    busiest = {key: max(crowd[step] for step in life) for key, life in lives.items()}
    for key in sorted(needs, key=lambda key: (-busiest[key], lives[key].start)):
        nbytes = max(ceil_div(needs[key][0], alignment), 1) * alignment
        spans[key] = _lowest_gap(nbytes, [spans[other] for other in rivals[key] if other in spans])
    return spans


def _rivals(lives: Mapping[K, range]) -> dict[K, list[K]]:
    """Return, for each, the others that are alive at some step of its life."""
    rivals: dict[K, list[K]] = {}
    alive: list[K] = []
    for key in sorted(lives, key=lambda key: lives[key].start):
        rivals[key] = [other for other in alive if lives[key].start in lives[other]]
        for other in rivals[key]:
            rivals[other].append(key)
        alive = [*rivals[key], key]
    return rivals


def _lowest_gap(nbytes: int, taken: Iterable[range]) -> range:
    start = 0
    for span in sorted(taken, key=lambda span: span.start):
        if span.start >= start + nbytes:
            break
        start = max(start, span.stop)
    return range(start, start + nbytes)
