import gc

import pytest

import opsx
from opsx.runtime.registry import registry
from opsx.testing.options import listed


def pytest_generate_tests(metafunc):
    """Run a test that takes `device` on `cl` and `gles`, or on those of `--opsx-backend`."""
    if "device" in metafunc.fixturenames:
        names = listed(metafunc.config, "--opsx-backend") or ["cl", "gles"]
        metafunc.parametrize("device", names, indirect=True)


@pytest.fixture
def device(request):
    with opsx.prefer(request.param, fallback=False):
        yield registry().find(request.param)


@pytest.fixture
def pool(device):
    """The device's pool, with nothing idle. Its limit is put back afterwards."""
    gc.collect()
    pool = opsx.memory_pool(device)
    pool.empty()
    limit = pool.limit
    yield pool
    pool.limit = limit
