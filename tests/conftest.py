"""Fixtures that name devices. A backend that is missing fails its tests; it never skips them."""

import copy
import dataclasses
import types

import pytest

import opsx
from opsx.plugin import API_VERSION, hookimpl
from opsx.runtime import planner
from opsx.runtime.registry import registry
from opsx.runtime.steps import KernelStep
from opsx.testing.options import listed


def pytest_generate_tests(metafunc):
    """Run a test that takes `any_backend` on the built-in ones, or those of `--opsx-backend`."""
    if "any_backend" in metafunc.fixturenames:
        names = listed(metafunc.config, "--opsx-backend") or ["ref", "cl", "gles"]
        metafunc.parametrize("any_backend", names, indirect=True)


@pytest.fixture
def any_backend(request):
    """Each backend's device in turn, preferred and with fallback off."""
    with opsx.prefer(request.param, fallback=False):
        yield registry().find(request.param)


@pytest.fixture(scope="session")
def cl_on_cpu():
    """The OpenCL device that is the host's processor, even where "cl" means a GPU."""
    return next(
        device for device in opsx.devices() if (device.backend, device.kind) == ("cl", "cpu")
    )


@pytest.fixture
def gles_like():
    """Return a function that gives `gles` with GPU-shaped kernels, and these capabilities."""

    def make(**capabilities):
        device = copy.copy(registry().find("gles+gpu"))
        device.capabilities = dataclasses.replace(device.capabilities, **capabilities)
        return device

    return make


@pytest.fixture
def make_plugin():
    """Return a function that makes a plugin module of hooks, given as keywords."""

    def make(version=API_VERSION, **hooks):
        plugin = types.ModuleType("a_plugin")
        plugin.OPSX_API_VERSION = version
        vars(plugin).update({name: hookimpl(hook) for name, hook in hooks.items()})
        return plugin

    return make


@pytest.fixture
def add_plugin(monkeypatch):
    """Return a function that loads a plugin module for the length of one test."""
    shared, names = registry(), []
    shared.devices()
    for name, state in vars(shared).items():
        if isinstance(state, dict | list):
            monkeypatch.setattr(shared, name, copy.copy(state))

    def add(name, plugin):
        names.append(name)
        shared.add(name, lambda: plugin)

    yield add
    for name in names:
        shared._manager.unregister(name=name)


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
