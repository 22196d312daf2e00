"""Device time per kernel."""

import json
import os
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Record:
    """One kernel, opaque routine or copy, as it ran once."""

    kind: str
    device: str
    operators: tuple[str, ...]
    result: str
    seconds: float
    nbytes: int
    """The size of all that it reads and writes. A look-up reads only a part of its table."""
    operations: int
    """Multiplications and additions, for products and convolutions; otherwise 0."""

    @property
    def name(self) -> str:
        return " + ".join(self.operators)

    @property
    def rate(self) -> str:
        """The arithmetic rate that it reached, or else the bandwidth."""
        amount, unit = (self.operations, "GFLOP/s") if self.operations else (self.nbytes, "GB/s")
        return f"{amount / max(self.seconds, 1e-9) / 1e9:,.1f} {unit}"


@dataclass
class Profile:
    """What ran inside `opsx.profile()`. Printing it gives a table, slowest first."""

    records: list[Record] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return sum(record.seconds for record in self.records)

    def summary(self) -> list[tuple[Record, int]]:
        """Return each distinct step at its mean time, with its count; the costliest first."""
        alike: dict[Any, list[Record]] = {}
        for record in self.records:
            alike.setdefault(replace(record, seconds=0), []).append(record)
        rows = [
            (replace(first, seconds=statistics.fmean(r.seconds for r in runs)), len(runs))
            for first, runs in alike.items()
        ]
        return sorted(rows, key=lambda row: -row[0].seconds * row[1])

    def __str__(self) -> str:
        total = self.seconds or 1
        lines = [f"{'share':>6} {'calls':>6} {'µs each':>10} {'rate':>18}  work"]
        lines += [
            f"{record.seconds * calls / total:6.1%} {calls:6} {record.seconds * 1e6:10.1f} "
            f"{record.rate:>18}  {record.kind}: {record.name} -> {record.result} on {record.device}"
            for record, calls in self.summary()
        ]
        return "\n".join([*lines, f"{self.seconds * 1e6:,.1f} µs in {len(self.records)} steps"])

    def trace(self) -> dict[str, Any]:
        """Return the records, end to end, in the Trace Event Format that Perfetto opens."""
        lanes = {
            name: at for at, name in enumerate(dict.fromkeys(r.device for r in self.records), 1)
        }
        events: list[dict[str, Any]] = [
            {"name": "thread_name", "ph": "M", "pid": 1, "tid": at, "args": {"name": name}}
            for name, at in lanes.items()
        ]
        clock = 0.0
        for record in self.records:
            details = {"result": record.result, "rate": record.rate, "bytes": record.nbytes}
            event = {"name": record.name, "cat": record.kind, "ph": "X", "args": details}
            place = {
                "pid": 1,
                "tid": lanes[record.device],
                "ts": clock,
                "dur": record.seconds * 1e6,
            }
            events.append(event | place)
            clock += record.seconds * 1e6
        return {"traceEvents": events, "displayTimeUnit": "ns"}

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """Write `trace` to a JSON file."""
        Path(path).write_text(json.dumps(self.trace()))


PROFILE: ContextVar[Profile | None] = ContextVar("opsx_profile", default=None)


@contextmanager
def profile() -> Iterator[Profile]:
    """Time each kernel that this thread or task runs inside, on the device's own clock.

    Kernels run one at a time meanwhile. Make a call once beforehand: some drivers finish
    compiling at a kernel's first launch.
    """
    token = PROFILE.set(recorded := Profile())
    try:
        yield recorded
    finally:
        PROFILE.reset(token)
