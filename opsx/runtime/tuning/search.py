"""The search: slowest work first, one choice at a time, and only clear wins are kept."""

import logging
import statistics
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opsx.kernels.choices import Choices, Tunable
from opsx.kernels.driver import KernelDevice, KernelLimitError
from opsx.runtime import programs
from opsx.runtime.tuning.store import Store
from opsx.runtime.tuning.trial import Rig

_CLEAR_WIN = 0.93
"""A variant must take at most this share of the time, so that noise cannot make it the winner."""

_log = logging.getLogger("opsx")


def search(
    device: KernelDevice, store: Store, work: Sequence[Tunable], deadline: float
) -> Mapping[str, Mapping[str, str]]:
    """Tune what the store does not know, until `deadline` on the monotonic clock."""
    untried = [each for each in work if each.key not in store.entries]
    defaults = {each.key: each.emit(Choices()) for each in untried}
    _compile(device, defaults.values())
    times = {}
    for each in untried:
        if time.monotonic() < deadline and defaults[each.key]:
            rig = Rig(device, defaults[each.key])
            launches = rig.bind(defaults[each.key])
            times[each.key] = min(rig.seconds(launches) for _ in range(3))
    found: dict[str, Any] = {}
    try:
        for each in sorted(untried, key=lambda each: -times.get(each.key, 0)):
            if each.key in times and time.monotonic() < deadline:
                entry, finished = _tune(device, each, deadline)
                if finished or entry["picks"]:
                    found[each.key] = entry
                _log.info("tuned %s: %s", each.description, entry["picks"] or "the defaults")
    finally:
        if found:
            store.add(found)
    return store.picks(work)


def _compile(device: KernelDevice, variants: Any) -> None:
    with programs.build_together():
        programs.build(programs.program(device, c.kernel) for calls in variants for c in calls)


def _tune(device: KernelDevice, work: Tunable, deadline: float) -> tuple[dict[str, Any], bool]:
    """Return the entry for the store, and whether every option was tried."""
    calls = work.emit(choices := Choices())
    rig = Rig(device, calls)
    default = best = rig.bind(calls)
    expected, picks, finished = rig.result(default), dict[str, str](), True
    for name, options in choices.offered.items():
        trials = {option: work.emit(Choices(picks | {name: option})) for option in options[1:]}
        _compile(device, trials.values())
        for option, calls in trials.items():
            if time.monotonic() >= deadline:
                finished = False
                break
            try:
                launches = rig.bind(calls)
            except KernelLimitError:
                continue
            if not _agrees(rig.result(launches), expected):
                _log.warning("%s gives other results with %s %s", work.description, name, option)
            elif _beats(rig, launches, best, rounds=3) and _beats(rig, launches, best, rounds=9):
                best, picks[name] = launches, option
        if not finished:
            break
    before, after = _medians(rig, default, best, rounds=9)
    if after > _CLEAR_WIN * before:
        picks, after = {}, before
    figures = {"default_us": round(before * 1e6, 1), "tuned_us": round(after * 1e6, 1)}
    return {"work": work.description, "picks": picks, **figures}, finished


def _agrees(result: Any, expected: Any) -> bool:
    if expected.dtype.kind != "f":
        return np.array_equal(result, expected)
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0).astype(np.float64)
    share = max(1e-4, 2 * float(np.finfo(expected.dtype).eps))
    return np.allclose(result, expected, 0, share * largest, equal_nan=True)


def _medians(rig: Rig, first: Any, second: Any, rounds: int) -> tuple[float, float]:
    """Time two variants in turns, so that a change in the device's speed touches both."""
    a, b = zip(*((rig.seconds(first), rig.seconds(second)) for _ in range(rounds)), strict=True)
    return statistics.median(a), statistics.median(b)


def _beats(rig: Rig, challenger: Any, holder: Any, rounds: int) -> bool:
    new, old = _medians(rig, challenger, holder, rounds)
    return new <= _CLEAR_WIN * old
