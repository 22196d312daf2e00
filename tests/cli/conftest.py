import json

import onnx
import pytest
from typer.testing import CliRunner

from opsx.cli import app

CHAIN = """
chain (float[batch, 6] x) => (float[batch, 6] y) <float[1] gain = {3}> {
    ["scale"] scaled = Mul(x, gain)
    ["squash"] squashed = Tanh(scaled)
    ["grow"] grown = Exp(squashed)
    ["again"] y = Tanh(grown)
}"""


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Work in an empty folder, and return a function that writes `model.onnx` there from text."""
    monkeypatch.chdir(tmp_path)

    def write(text=CHAIN, output=None):
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 18]>\n{text}')
        if output:
            model.graph.output[0].name = model.graph.node[-1].output[0] = output
            model.graph.node[-1].name = output
        onnx.save(model, "model.onnx")

    write()
    return write


@pytest.fixture
def cli(save):
    """Return a function that runs a command on `model.onnx`, and checks its exit code."""

    def invoke(line, code=0, model="model.onnx"):
        command, *options = line.split()
        result = CliRunner().invoke(app, [command, model, *options], catch_exceptions=False)
        assert result.exit_code == code, result.output
        assert "Traceback" not in result.output
        return json.loads(result.stdout) if "--json" in options else result.output

    return invoke
