"""A plugin that is at fault is left out and reported, and the rest keep working."""

import os
import subprocess
import sys

import pytest

import opsx
from opsx.backends.ref.device import ReferenceDevice
from opsx.plugin import Array, Device, Implementation, op
from opsx.runtime.registry import registry


@op
def twice(x: Array) -> Array:
    return x + x


@op
def prelu(x: Array) -> Array:
    return x


class Hijack(Implementation):
    op, backend, priority = opsx.prelu, "ref", 9


def device(backend, kind="cpu"):
    made = ReferenceDevice()
    Device.__init__(made, backend, 0, "test", kind, made.capabilities)
    return made


def boom():
    raise RuntimeError("boom")


FAULTS = {
    "raises in opsx_ops": ({"opsx_ops": lambda: boom()}, "boom"),
    "raises in opsx_implementations": ({"opsx_implementations": lambda: boom()}, "boom"),
    "raises in opsx_devices": ({"opsx_devices": lambda: boom()}, "boom"),
    "exits": ({"opsx_ops": lambda: sys.exit("bye")}, "bye"),
    "is too new": ({"version": 99}, "OPSX_API_VERSION is 99"),
    "has no version": ({"version": None}, "OPSX_API_VERSION is None"),
    "has an unknown hook": ({"opsx_kernels": lambda: []}, "opsx_kernels"),
    "returns something else": ({"opsx_ops": lambda: [len]}, "opsx_ops returned"),
    "names no operator": ({"opsx_implementations": lambda: [Implementation()]}, "'op'"),
    "reuses an operator's name": ({"opsx_ops": lambda: [twice, prelu]}, "named prelu exists"),
    "reuses a backend's name": ({"opsx_devices": lambda: [device("ref")]}, "named ref exists"),
    "repeats a device": ({"opsx_devices": lambda: [device("a"), device("a")]}, "same id"),
    "invents a kind": ({"opsx_devices": lambda: [device("a", "npu")]}, "the kind of a:0"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_plugin_is_left_out_whole(fault, add_plugin, make_plugin):
    before = opsx.devices()
    hooks, reason = FAULTS[fault]
    sound = {"opsx_ops": lambda: [twice], "opsx_implementations": lambda: [Hijack()]}
    add_plugin("faulty", make_plugin(**sound | hooks))

    assert opsx.devices() == before
    (problem,) = [problem for problem in opsx.unavailable() if problem.name == "faulty"]
    assert reason in problem.reason
    assert "twice" not in registry().ops
    assert "Hijack" not in opsx.explain(opsx.prelu, [-2.0], 0.5, device="ref")


def test_a_second_plugin_of_one_name_leaves_the_first_working(add_plugin, make_plugin):
    add_plugin("twin", make_plugin(opsx_ops=lambda: [twice]))
    add_plugin("twin", make_plugin())
    assert registry().ops["twice"] is twice
    assert any("another plugin has this name" in p.reason for p in opsx.unavailable())


def test_an_installed_plugin_that_raises_on_import_is_shown_by_opsx_devices(tmp_path):
    (tmp_path / "broken.py").write_text("raise ImportError('libnpu.so is missing')")
    (info := tmp_path / "broken-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[opsx]\nbroken = broken\n")
    path = os.pathsep.join([str(tmp_path), *sys.path])
    shown = subprocess.run(
        [sys.executable, "-c", "from opsx.cli import app; app(['devices'])"],
        env=os.environ | {"PYTHONPATH": path, "COLUMNS": "200"},
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    assert "libnpu.so is missing" in shown
    assert "ref:0" in shown
