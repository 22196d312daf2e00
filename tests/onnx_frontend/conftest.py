import pytest

from opsx.runtime import planner
from opsx.runtime.steps import KernelStep


@pytest.fixture
def blueprints(monkeypatch):
    """The blueprints with kernels that the test makes. Without a new one, nothing is compiled."""
    made, make = [], planner.Blueprint

    def record(*args, **kwargs):
        blueprint = make(*args, **kwargs)
        if any(isinstance(step, KernelStep) for step in blueprint.steps):
            made.append(blueprint)
        return blueprint

    monkeypatch.setattr(planner, "Blueprint", record)
    return made
