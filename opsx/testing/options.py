"""The kit's command-line options, as a pytest plugin."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("opsx", "the opsx conformance kit").addoption
    add("--opsx-backend", action="append", metavar="NAME", help="a backend or device to check")
    add("--opsx-op", action="append", metavar="NAME", help="check only these operators")
    add("--opsx-full", action="store_true", help="run every sample in every dtype")
    add("--opsx-cases", type=int, metavar="N", help="run at most N cases of each operator")
    add("--opsx-fuzz", type=int, metavar="N", help="cases at random sizes for each operator")
    add("--opsx-seed", type=int, default=0, metavar="N", help="choose other data and cases")
    add("--opsx-shard", type=_shard, default=(1, 1), metavar="I/N", help="run one part of N")
    add("--opsx-max-elements", type=int, metavar="N", help="leave out samples with larger inputs")
    add("--opsx-save-kernels", metavar="DIR", help="write each distinct kernel's source there")


def _shard(text: str) -> tuple[int, int]:
    part, parts = map(int, text.split("/"))
    if not 1 <= part <= parts:
        raise ValueError(text)
    return part, parts


def listed(config: pytest.Config, option: str) -> list[str]:
    """Return the names given to an option, which may be repeated or hold commas."""
    return [name for names in config.getoption(option) or () for name in names.split(",")]


def pytest_configure(config: pytest.Config) -> None:
    # An xdist worker sees only a part of the run.
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Tally())


class _Tally:
    """Counts each device's cases, and fails a run in which a device passed none."""

    def __init__(self) -> None:
        self._counts: dict[str, list[int]] = {}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for name, value in report.user_properties if report.when == "call" else ():
            if name == "opsx" and isinstance(value, tuple | list):
                device, *counts = value
                totals = self._counts.get(device, [0, 0, 0])
                self._counts[device] = [a + b for a, b in zip(totals, counts, strict=True)]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if any(not passed for passed, _, _ in self._counts.values()):
            session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        for device, (passed, failed, refused) in self._counts.items():
            terminalreporter.line(
                f"{device}: {passed} cases passed, {failed} failed, {refused} refused as declared"
                + ("" if passed else "; a run with no passes fails")
            )
