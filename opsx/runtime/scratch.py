"""Memory planning: intermediate values whose lifetimes do not overlap share a buffer."""

import bisect
import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

K = TypeVar("K", bound=Hashable)


@dataclass(eq=False)
class Shared:
    nbytes: int
    lifetimes: list[tuple[int, int]] = field(default_factory=list)


def share_buffers(
    needs: Mapping[K, tuple[int, int, int]], existing: Sequence[Shared] = ()
) -> dict[K, Shared]:
    """Give each `(nbytes, first step, last step)` a buffer, which may be an `existing` one.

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
