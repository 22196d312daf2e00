"""The README and the manual: their code runs, their links lead somewhere, their names exist."""

import operator
import re
import runpy
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

import opsx
from tests.onnx_frontend.tools import noise, parse
from tests.pages import PAGES, ROOT, prose_of, python_of, text_of
from tests.tflite_frontend.tools import Graph, Operator, Tensor, build

IMAGE = 1, 3, 32, 32

USUAL_CONTEXT = "import numpy as np, opsx", f"x = np.ones({IMAGE}, np.float32)"
CONTEXTS = {
    "docs/conformance.md": ["from opsx.testing import *"],
    "docs/kernels.md": [
        f"from opsx{part} import *" for part in ("", ".plugin", ".plugin.language")
    ],
    "docs/onnx.md": [
        "import onnx",
        "from opsx.frontends.onnx.converters.creation import Any, Scalar, converts",
        "model_proto = onnx.load('net.onnx')",
    ],
    "docs/quantization.md": [
        "model, floats = opsx.load('int8.tflite'), x",
        "x_scale, weight_scales, y_scale, x_zero, y_zero = 0.5, np.full(4, 0.1), 2.0, 3, -1",
    ],
    "docs/tflite.md": ["from opsx.frontends.tflite.converter import converts"],
}
"""What a page's excerpts take for granted. A page that imports opsx itself gets nothing."""


@pytest.fixture
def models(tmp_path, monkeypatch):
    """Work in a folder that holds the small models that the pages name."""
    monkeypatch.chdir(tmp_path)
    model = parse("""net (float[batch, 3, height, width] x) => (float[batch, 4, 1, 1] y) {
        features = Conv(x, weight)
        active = Relu(features)
        y = GlobalAveragePool(active)
    }""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(noise(4, 3, 3, 3), "weight"))
    onnx.save(model, "net.onnx")
    for name, kind in ("net", {}), ("int8", {"dtype": "int8", "scale": 0.5}):
        relu = Operator("RELU", [Tensor(IMAGE, name="input", **kind)], Tensor(IMAGE, **kind))
        Path(f"{name}.tflite").write_bytes(build(Graph([relu])))


@pytest.mark.usefixtures("models")
@pytest.mark.parametrize("page", [page for page in PAGES if python_of(page)])
def test_a_pages_code_runs(page):
    program = python_of(page)
    if not re.search(r"^import opsx$", program, re.M):
        program = "; ".join([*USUAL_CONTEXT, *CONTEXTS.get(page, ())]) + program
    # In a process of its own, since pages set memory limits and adopt contexts for good.
    Path("page.py").write_text(program, encoding="utf-8")
    done = subprocess.run([sys.executable, "page.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    """Return the file and the anchor of each relative link."""
    prose = re.sub(r"`[^`\n]*`", "", prose_of(page))
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose)
    return [((ROOT / page).parent / (path or Path(page).name), anchor) for path, anchor in found]


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_links_lead_somewhere(page):
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert not broken


def test_the_readme_links_to_every_page():
    linked = {path for path, _ in links("README.md")}
    assert {ROOT / page for page in PAGES} - linked == {ROOT / "README.md"}


def test_the_api_page_is_current():
    page = runpy.run_path(ROOT / "scripts/api_page.py")["page"]()
    assert text_of("docs/api.md") == f"{page}\n", "run the command that it names"


def test_every_name_that_replaces_one_of_arms_exists():
    cells = re.findall(r"^\|.*\|(.*)\|$", text_of("docs/migrating.md"), re.M)
    names = {name for cell in cells for name in re.findall(r"`([\w.]+)`", cell)}
    assert len(names) > 100
    operator.attrgetter(*names)(opsx)
