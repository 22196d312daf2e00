"""Which cases a run checks. Compiling is most of its cost, so kernels are what is rationed."""

import dataclasses
import itertools
import math
import random

from opsx.core.device import Device
from opsx.core.dtypes import FLOAT32
from opsx.testing.cases import Case, every_case
from opsx.testing.table import Table


def select(
    table: Table,
    device: Device,
    *,
    seed: int = 0,
    full: bool = False,
    most: int | None = None,
    max_elements: float = math.inf,
) -> list[Case]:
    """Return each sample in one dtype, or with `full` in all; and no more than `most` cases.

    The choice depends on the seed and the device, so several devices cover more between them.
    """
    rng = random.Random(f"{table.op.name} {device.id} {seed}")
    cases = [
        case for case in every_case(table, seed) if sum(map(math.prod, case.shapes)) <= max_elements
    ]
    by_sample = [list(group) for _, group in itertools.groupby(cases, lambda case: case.index)]
    once = [_one_dtype(group, device, rng) for group in by_sample]
    chosen = cases if full else once
    if most is not None:
        # The first sample is the typical one, and bad input compiles nothing.
        first, *rest = [case for case in chosen if not case.sample.raises] or [None]
        kept = {id(case) for case in [first, *rng.sample(rest, min(len(rest), max(most - 1, 0)))]}
        chosen = [case for case in chosen if id(case) in kept or case.sample.raises]

    # A plan and a window each need kernels of their own, so only some cases get them.
    good = [case for case in chosen if not case.sample.raises]
    if full:
        plans = once
        windows = [*(by_sample[0] if by_sample else ()), *rng.sample(good, min(len(good), 3))]
    else:
        count = min(len(good), 1 + len(good) // 5)
        plans, windows = rng.sample(good, count), rng.sample(good, count)
    return [
        dataclasses.replace(
            case,
            plan=any(case is other for other in plans),
            window=any(case is other for other in windows),
        )
        for case in chosen
    ]


def _one_dtype(cases: list[Case], device: Device, rng: random.Random) -> Case:
    """Choose among one sample's cases: float32 half of the time, and always for the first."""
    held = [case for case in cases if case.dtype in device.capabilities.dtypes] or cases
    usual = [case for case in held if case.dtype == FLOAT32]
    return rng.choice(usual if usual and (held[0].index == 0 or rng.random() < 0.5) else held)
