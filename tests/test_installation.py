"""The wheel and the git URL, installed in clean environments outside the checkout.

They need a package index, and pyright needs npm. The git URL installs the last commit.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import venv

import numpy as np
import onnx
import pytest

import opsx
from tests.onnx_frontend.tools import parse
from tests.pages import ROOT
from tests.tflite_frontend.tools import Graph, Operator, Tensor, build

pytestmark = pytest.mark.slow

X = np.float32([-1, 2, -3, 4])
OPERATOR = """
import numpy as np, opsx
assert "site-packages" in opsx.__file__
y = opsx.prelu(opsx.asarray(np.float32([-4, 4])), 0.25)
print(y.device, *y.numpy())
"""
TYPED = """\
import numpy as np

import opsx

x = np.ones((2, 3), np.float32)
t: opsx.Tensor = opsx.asarray(x, device="gles")
opsx.prelu(t, 0.5, out=t, window=np.s_[0:1, :])
opsx.mean(x, axis=1, keepdims=True, device=opsx.devices()[0])
plan: opsx.Plan = opsx.configure(opsx.prelu, opsx.TensorSpec((2, 3), "float32"), 0.5)
opsx.load("net.onnx").run({"x": x})
opsx.prelu(x, out=t)  # wrong
opsx.mean(x, axes=1, device="cl")  # wrong
opsx.mean(x, keepdims="yes", out=x)  # wrong
opsx.relu(x, device=0)  # wrong
opsx.nothing  # wrong
"""


class Installation:
    def __init__(self, folder, requirement):
        self.folder = folder
        venv.create(folder / "venv", with_pip=True)
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("PYTHON", "OPSX", "PYTEST"))
        }
        self.run("pip", "install", "--quiet", requirement)
        onnx.save(parse("g (float[4] x) => (float[4] y) { y = Relu(x) }"), folder / "relu.onnx")
        relu = Operator("RELU", [Tensor((4,))], Tensor((4,)))
        (folder / "relu.tflite").write_bytes(build(Graph([relu])))
        np.save(folder / "x.npy", X)

    def run(self, program, *arguments, code=0, **variables):
        command = [self.folder / "venv/bin" / program, *arguments]
        options = {"cwd": self.folder, "env": self.environment | variables, "text": True}
        done = subprocess.run(command, capture_output=True, **options)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    def run_model(self, name, **options):
        arguments = "run", name, "--input=x.npy", "--output=y.npy", "--force", "--json"
        return json.loads(self.run("opsx", *arguments, **options))


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory):
    """The wheel alone, and then the extras by the commands that opsx gives for them."""
    folder = tmp_path_factory.mktemp("wheel")
    pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder]
    subprocess.run([*pip, ROOT], check=True)
    (wheel,) = folder.glob("opsx-*.whl")
    installation = Installation(folder, wheel)
    for name in ("relu.onnx", "relu.tflite"):
        advice = installation.run_model(name, code=3)["error"]
        installation.run(*shlex.split(advice.partition("Install it with: ")[2]))
    installation.run("pip", "install", "--quiet", f"{wheel}[testing]")
    return installation


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    # An older pip refuses a URL without a host here.
    url = ROOT.as_uri().replace("file://", "git+file://localhost")
    requirement = f"opsx[onnx,tflite,testing] @ {url}"
    return Installation(tmp_path_factory.mktemp("git"), requirement)


@pytest.fixture(params=["from_wheel", "from_git"])
def installed(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("backend", ["cl", "ref"])
def test_an_operator_and_both_kinds_of_model_run_with_and_without_drivers(installed, backend):
    empty = installed.folder / "no-drivers"
    empty.mkdir(exist_ok=True)
    loaders = ("OCL_ICD_VENDORS", "__EGL_VENDOR_LIBRARY_DIRS") if backend == "ref" else ()
    hidden = dict.fromkeys(loaders, str(empty))
    device, *result = installed.run("python", "-c", OPERATOR, **hidden).split()
    assert (device, result) == (f"{backend}:0", ["-1.0", "4.0"])
    for name in ("relu.onnx", "relu.tflite"):
        assert installed.run_model(name, **hidden)["device"] == device
        assert np.load(installed.folder / "y.npy").tolist() == [0, 2, 0, 4]


def test_the_conformance_kit_runs(installed):
    share = "--opsx-backend=gles", "--opsx-cases=1", "-k", "prelu or matmul or softmax"
    assert " passed" in installed.run("pytest", "-q", "--pyargs", "opsx.testing", *share)


@pytest.mark.parametrize("checker", ["mypy", "pyright"])
def test_a_strict_type_checker_sees_every_name_and_each_real_signature(from_wheel, checker):
    folder = from_wheel.folder
    names = "".join(f"_{name} = opsx.{name}\n" for name in opsx.__all__)
    (folder / "user.py").write_text(TYPED + names)
    (folder / "pyrightconfig.json").write_text('{"typeCheckingMode": "strict"}')
    python = folder / "venv/bin/python"
    command = {
        "mypy": [sys.executable, "-m", "mypy", "--strict", "--python-executable", python],
        "pyright": ["npx", "--yes", "pyright", "--pythonpath", python],
    }[checker]
    options = {"cwd": folder, "env": from_wheel.environment, "text": True}
    report = subprocess.run([*command, "user.py"], capture_output=True, **options).stdout
    wrong = {at for at, line in enumerate(TYPED.splitlines(), 1) if line.endswith("# wrong")}
    assert {*map(int, re.findall(r"user\.py:(\d+)\S*[ -]+error", report))} == wrong, report
