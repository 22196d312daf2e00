"""What `import opsx` costs, and what it shows to `help` and to type checkers."""

import pydoc
import runpy
import subprocess
import sys

import opsx
from tests.pages import ROOT

HEAVY = {
    *("opsx.runtime", "opsx.kernels", "opsx.backends", "opsx.frontends", "opsx.cli"),
    *("pluggy", "pyopencl", "moderngl", "platformdirs", "typer", "rich", "onnx", "tflite"),
    *("logging", "json", "hashlib", "statistics", "importlib.metadata"),
}


def printed(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True, cwd=ROOT).split()


def test_importing_loads_nothing_heavy():
    code = "import sys, numpy; old = {*sys.modules}; import opsx; print(*{*sys.modules} - old)"
    assert not HEAVY.intersection(printed(code))


def test_a_first_call_loads_the_runtime_and_leaves_no_hook_behind():
    code = "import opsx; print(opsx.negative(1.0, device='ref').item(), *vars(opsx))"
    result, *names = printed(code)
    assert (result, "Tensor" in names, "__getattr__" in names) == ("-1.0", True, False)


def test_every_name_is_there_before_the_runtime_is():
    assert set(printed("from opsx import *; print(*globals())")) >= {"load", "prelu", "Error"}
    assert "load" in printed("import opsx; print(*dir(opsx))")
    assert printed("import opsx; print(hasattr(opsx, 'nothing'))") == ["False"]


def test_help_shows_an_operators_signature_and_meaning():
    text = pydoc.render_doc(opsx.prelu, renderer=pydoc.plaintext)
    assert "prelu(x, alpha, *, out=None, window=None, device=None)" in text
    assert "Scale the negative values" in text


def test_the_stub_of_the_operators_is_current():
    script = runpy.run_path(ROOT / "scripts/stubs")
    assert script["TARGET"].read_text() == script["text"](), "run scripts/stubs"
