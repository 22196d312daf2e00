"""Running cases on a device, and reporting those that fail."""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import opsx
from opsx.core.device import Device
from opsx.core.dtypes import as_dtype
from opsx.runtime.memory import pool
from opsx.runtime.programs import build_together
from opsx.runtime.registry import registry
from opsx.testing.cases import Case, tables
from opsx.testing.checks import DeclaredRefusalError, Trial

_BATCH = 48
"""Cases that are compiled as one program. A driver slows down on much larger ones."""

_SCRIPT = """\
from opsx.testing.runner import reproduce

reproduce({name!r}, {index}, {dtype!r}, {device!r}, seed={seed}{sizes})
"""


@dataclass(frozen=True)
class Failure:
    case: Case
    device: Device
    check: str
    error: Exception

    def __str__(self) -> str:
        kind = "" if type(self.error) is AssertionError else f"{type(self.error).__name__}: "
        return f"{self.case} on {self.device}, {self.check}: {kind}{self.error}"

    @property
    def script(self) -> str:
        """Python that fails in the same way."""
        case = self.case
        return _SCRIPT.format(
            name=case.table.op.name,
            index=case.index,
            dtype=str(case.dtype),
            device=self.device.id,
            seed=case.seed,
            sizes=f", sizes={dict(case.sizes)}" if case.sizes else "",
        )


@dataclass
class Report:
    passed: int = 0
    refused: int = 0
    """Cases that the device had declared it would refuse. They are not passes."""
    failures: list[Failure] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [f"{len(self.failures)} cases fail and {self.passed} pass."]
        lines += [str(failure)[:2000] for failure in self.failures[:12]]
        lines += [f"\nTo reproduce the first:\n\n{f.script}" for f in self.failures[:1]]
        return "\n".join(lines)


def run_cases(cases: Iterable[Case], device: Device) -> Report:
    """Put each case through every check, with fallback off."""
    report, waiting = Report(), list(cases)

    def passes(trial: Trial, name: str, check: Callable[[], None]) -> bool:
        try:
            check()
        except DeclaredRefusalError:
            report.refused += not trial.case.sample.raises
        except Exception as error:
            report.failures.append(Failure(trial.case, device, name, error))
        else:
            return True
        return False

    with opsx.prefer(device, fallback=False):
        for start in range(0, len(waiting), _BATCH):
            trials = [Trial(case, device) for case in waiting[start : start + _BATCH]]
            # A kernel that spoils the batch is compiled again alone, and fails its own case.
            with contextlib.suppress(opsx.DeviceError), build_together():
                trials = [trial for trial in trials if passes(trial, "validate", trial.prepare)]
            for trial in trials:
                if all(passes(trial, *check) for check in trial.checks().items()):
                    # Most bad input never reaches the device, so it earns no pass.
                    report.passed += not trial.case.sample.raises
                pool(device).empty()
    return report


def reproduce(
    name: str,
    index: int,
    dtype: str,
    device: str,
    *,
    seed: int = 0,
    sizes: dict[int, int] | None = None,
) -> None:
    """Check one sample of an operator, and raise its failure with the arguments attached."""
    case = Case(tables()[name], index, as_dtype(dtype), seed, tuple((sizes or {}).items()))
    for failure in run_cases([case], registry().find(device)).failures:
        fill = max(case.fills, key=failure.check.startswith)
        failure.error.add_note(f"{case}, {failure.check}. Arguments:\n{case.arguments(fill)}")
        raise failure.error
