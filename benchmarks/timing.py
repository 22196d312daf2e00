"""How everything is timed."""

import gc
import statistics
import time
from collections.abc import Callable
from typing import Any

_BATCH_SECONDS = 0.002


def seconds_per_call(
    call: Callable[[], object], wait: Callable[[], object], budget: float
) -> float:
    """Return the median over batches of calls, each batch ended by waiting for the device.

    A batch is long enough to hide that wait. Each result is dropped before the next call, so
    everyone pays for allocating it.
    """

    def batch(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            call()
        wait()
        return (time.perf_counter() - start) / count

    gc.disable()
    try:
        count = 1
        # Also the warm-up. It takes two long batches, since one may be a compilation or a hiccup.
        while any(batch(count) * count < _BATCH_SECONDS for _ in range(2)):
            count *= 2
        samples, end = [], time.perf_counter() + budget
        while len(samples) < 3 or time.perf_counter() < end:
            samples.append(batch(count))
    finally:
        gc.enable()
    return statistics.median(samples)


def rough_seconds(
    call: Callable[[], object], wait: Callable[[], object], budget: float, first: float
) -> float:
    """Like `seconds_per_call`, but a slow call gets the better of its `first` time and one more."""
    if first > budget:
        start = time.perf_counter()
        call()
        wait()
        if (second := time.perf_counter() - start) > budget:
            return min(first, second)
    return seconds_per_call(call, wait, budget)


def wait_for(device: Any) -> None:
    """Unlike `opsx.synchronize`, leave other devices alone: waking a second context is slow."""
    with device.lock:
        device.synchronize()


def settle() -> None:
    """Let the last library's threads stop spinning, or they slow the next one down."""
    for _ in range(40):
        used = time.process_time()
        time.sleep(0.005)
        if time.process_time() - used < 0.001:
            break
