"""The kit's tests: one for each operator and device."""

from typing import Any

import pytest

import opsx
from opsx.runtime.registry import registry
from opsx.testing.cases import every_case, some_cases, tables
from opsx.testing.options import listed
from opsx.testing.tolerances import Result, mismatch


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    metafunc.parametrize("name", listed(metafunc.config, "--opsx-op") or sorted(registry().ops))
    metafunc.parametrize("backend", listed(metafunc.config, "--opsx-backend") or ["ref"])


def test_operator(name: str, backend: str, pytestconfig: pytest.Config) -> None:
    assert name in tables(), f"{name} has no table of samples"
    device, problems = registry().find(backend), []
    choose = every_case if pytestconfig.getoption("--opsx-full") else some_cases
    for case in choose(tables()[name], pytestconfig.getoption("--opsx-seed")):
        op = case.table.op
        if case.dtype not in device.capabilities.dtypes:
            continue
        for fill in case.fills:
            results: list[Any] = []
            if case.sample.raises:
                args, kwargs = case.arguments(fill)
                with pytest.raises(case.sample.raises):
                    op(*args, **kwargs, device=device)
                continue
            try:
                for place in "ref", device:
                    args, kwargs = case.arguments(fill)
                    with opsx.prefer(place, fallback=False):
                        result = op(*args, **kwargs)
                    results.append(result if isinstance(result, tuple) else (result,))
            except opsx.Error as error:
                if "no float64" not in str(error):
                    problems.append(f"{case}, {fill} values: {error}")
                break
            for at, (expected, actual) in enumerate(zip(*results, strict=True)):
                wanted = Result(op, args, kwargs, expected, at)
                if problem := mismatch(actual, wanted, case.tolerance):
                    problems.append(f"{case}, {fill} values, output {at}: {problem}")
    if problems:
        pytest.fail("\n".join(problems), pytrace=False)
