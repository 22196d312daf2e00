"""The plugins in this repository, and the one that the guide builds."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import types
import venv
from pathlib import Path

import find_faces
import numpy as np
import pytest

import opsx
from opsx.runtime.registry import registry
from opsx.testing.cases import tables
from opsx.testing.runner import run_cases
from opsx.testing.selection import select
from tests.pages import ROOT, python_of

EXAMPLE = (ROOT / "plugins/opsx-example/opsx_example.py").read_text()
GUIDE = python_of("docs/plugins.md")
WGPU = {path.name: path.read_text() for path in (ROOT / "plugins/opsx-wgpu/opsx_wgpu").glob("*.py")}


@pytest.fixture
def load(add_plugin, monkeypatch):
    def load(name, source):
        module = types.ModuleType(name)
        monkeypatch.setitem(sys.modules, name, module)
        exec(source, vars(module))
        add_plugin(name, module)
        assert not [problem for problem in opsx.unavailable() if problem.name == name]
        return module

    return load


def assert_conforms(name, device, **options):
    device = registry().find(device)
    report = run_cases(select(tables()[name], device, **options), device)
    assert not report.failures, str(report)
    assert report.passed


@pytest.mark.parametrize("device", ["ref", "cl", "gles", "wgpu"])
def test_the_new_operators_conform_on_every_backend(device, load):
    load("example", EXAMPLE)
    load("mine", GUIDE)
    for name in "smoothstep", "swiglu", "differences":
        assert_conforms(name, device, most=2)


def test_the_examples_operator_gives_its_known_values(load):
    x = np.array([-1, 0.25, 0.5, 2, np.nan], np.float32)
    y = load("example", EXAMPLE).smoothstep(x, device="gles")
    np.testing.assert_array_equal(y, [0, 0.15625, 0.5, 1, np.nan])


def test_the_examples_override_runs_only_what_it_accepts(load):
    load("example", EXAMPLE)
    one, many = np.full(1, 7, np.int16), np.ones(3, np.int16)
    assert "accepts, with DriverFill" in opsx.explain(opsx.broadcast_to, one, (5, 3), device="cl")
    assert "passed over DriverFill" in opsx.explain(opsx.broadcast_to, many, (5, 3), device="cl")
    assert not opsx.configure(opsx.broadcast_to, one, (5, 3), device="cl").source
    np.testing.assert_array_equal(opsx.broadcast_to(one, (5, 3), device="cl"), np.full((5, 3), 7))
    assert_conforms("broadcast_to", "cl")


def test_the_guides_backend_runs_its_operator_and_falls_back_for_the_rest(load):
    load("mine", GUIDE)
    assert_conforms("negative", "toy")
    with pytest.warns(opsx.FallbackWarning, match="toy:0 cannot run abs"):
        y = abs(opsx.asarray([-1.0, 2.0], device="toy"))
    assert (y.device.id, y.numpy().tolist()) == ("toy:0", [1, 2])


def test_the_face_example_runs_on_wgpu():
    networks = find_faces.load_networks("wgpu", fallback=False)
    best = find_faces.find_faces(find_faces.open_photo(None), networks)[0]
    assert np.abs((best[:2] + best[2:4]) / 2 - (225, 125)).max() < 15


def imports(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


def test_plugins_import_only_the_public_api():
    def from_opsx(*sources):
        return {name for source in sources for name in imports(source) if re.match(r"opsx\b", name)}

    # Without `opsx` itself, the backend cannot name an operator.
    assert from_opsx(*WGPU.values()) == {"opsx.plugin", "opsx.plugin.language"}
    assert from_opsx(EXAMPLE, GUIDE) <= {"opsx", "opsx.plugin", "opsx.plugin.language"}


def test_both_plugins_install_into_a_clean_environment_and_are_found(tmp_path):
    venv.create(tmp_path / "venv")
    python = shutil.which(
        "python", path=tmp_path / "venv" / ("Scripts" if os.name == "nt" else "bin")
    )
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*command):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    packages = f"{ROOT}[testing]", ROOT / "plugins/opsx-example", ROOT / "plugins/opsx-wgpu"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", *packages)
    found = json.loads(run(Path(python).with_name("opsx"), "devices", "--json"))
    assert "wgpu:0" in [device["id"] for device in found["devices"]]
    options = "--opsx-backend=wgpu", "--opsx-cases=2", "-k", "smoothstep"
    assert " 1 passed" in run(python, "-m", "pytest", "--pyargs", "opsx.testing", *options)
