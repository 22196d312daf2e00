"""The kit's command-line options, as a pytest plugin."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("opsx", "the opsx conformance kit").addoption
    add("--opsx-backend", action="append", metavar="NAME", help="a backend or device to check")
    add("--opsx-op", action="append", metavar="NAME", help="check only these operators")
    add("--opsx-full", action="store_true", help="run every sample in every dtype")
    add("--opsx-seed", type=int, default=0, metavar="N", help="choose other data and cases")


def listed(config: pytest.Config, option: str) -> list[str]:
    """Return the names given to an option, which may be repeated or hold commas."""
    return [name for names in config.getoption(option) or () for name in names.split(",")]
