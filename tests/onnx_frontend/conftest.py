import pytest

from opsx.runtime import planner


@pytest.fixture
def blueprints(monkeypatch):
    """Every blueprint that is made during the test. Without a new one, nothing is compiled."""
    made, make = [], planner.Blueprint

    def record(*args, **kwargs):
        made.append(make(*args, **kwargs))
        return made[-1]

    monkeypatch.setattr(planner, "Blueprint", record)
    return made
