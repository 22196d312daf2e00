"""A run's results, as text and as JSON."""

import dataclasses
import statistics
from collections.abc import Sequence
from typing import Any

from benchmarks.measuring import Measurement
from benchmarks.targets import Target

_WIDTH = 56


def heading(peers: Sequence[str]) -> str:
    return f"{'case':{_WIDTH}}{'opsx µs':>9}{'limit':>6}" + "".join(f"{p[:8]:>9}" for p in peers)


def line(measurement: Measurement, peers: Sequence[str]) -> str:
    title = f"{measurement.case.title:{_WIDTH}}"
    if "opsx" in measurement.faults:
        return f"{title}FAILED: {_brief(measurement.faults['opsx'])}"
    cells = (_ratio(measurement.ratio([peer])) for peer in peers)
    speed = f"{measurement.seconds['opsx'] * 1e6:9.1f}{measurement.share_of_limit:6.0%}"
    return title + speed + "".join(cells)


def as_text(
    measurements: Sequence[Measurement], peers: Sequence[str], targets: Sequence[Target]
) -> str:
    def standing(each: Measurement) -> float:
        """Return the case's speed as a share of its hardest target of its own."""
        if "opsx" in each.faults:
            return 0
        own = [t for t in targets if not t.on_average and t.covers(each.case) and t.score(each)]
        rough = each.ratio(peers) or each.share_of_limit
        return min((target.credit(each) / target.ratio for target in own), default=rough)

    lines = [heading(peers), *(line(each, peers) for each in sorted(measurements, key=standing))]
    suite = [m for m in measurements if m.case.size != "tiny" and "opsx" not in m.faults]
    ratios = ([ratio for m in suite if (ratio := m.ratio([peer]))] for peer in peers)
    means = (_ratio(statistics.geometric_mean(some) if some else None) for some in ratios)
    lines += [f"{'geometric mean, without tiny cases':{_WIDTH + 15}}" + "".join(means), ""]
    for each in measurements:
        left_out = ((peer, fault) for peer, fault in each.faults.items() if peer != "opsx")
        lines += [f"No {peer} for {each.case.title}: {_brief(fault)}" for peer, fault in left_out]
    return "\n".join(lines + [str(target.judge(measurements)) for target in targets])


def as_data(measurements: Sequence[Measurement], targets: Sequence[Target]) -> dict[str, Any]:
    cases = [
        {"case": m.case.title, "family": m.case.family, "kind": m.case.kind, "size": m.case.size}
        | {"seconds": m.seconds, "limit": m.limit, "faults": m.faults}
        for m in measurements
    ]
    return {"cases": cases, "targets": [dataclasses.asdict(t.judge(measurements)) for t in targets]}


def _ratio(ratio: float | None) -> str:
    return f"{ratio:8.2f}x" if ratio else f"{'-':>9}"


def _brief(fault: str) -> str:
    return " ".join(fault.split())[:120]
