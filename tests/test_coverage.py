"""`opsx ops`, and the page that it writes."""

import json
from pathlib import Path

from typer.testing import CliRunner

from opsx.cli import app

PAGE = Path(__file__).parents[1] / "docs/coverage.md"


def ops(*arguments):
    return CliRunner().invoke(app, ["ops", *arguments], env={"COLUMNS": "200"})


def test_the_coverage_page_is_current():
    devices = [f"--device={name}" for name in ("ref", "cl", "gles", "wgpu")]
    assert ops("--markdown", *devices).output == PAGE.read_text(), "run the command that it names"


def test_the_table_says_which_dtypes_a_device_refuses():
    heading, row = ops("prelu", "--device=ref", "--device=gles").output.splitlines()
    assert heading.split() == ["Operator", "Dtypes", "ref:0", "gles:0"]
    assert row.split() == ["prelu", "floats", "all", "not", "float64"]


def test_json_gives_the_reason_for_each_refusal():
    (row,) = json.loads(ops("prelu", "--device=gles", "--json").output)
    assert row["dtypes"] == ["float16", "float32", "float64"]
    assert list(row["refusals"]["gles:0"]) == ["float64"]
    assert "astype" in row["refusals"]["gles:0"]["float64"]


def test_an_unknown_operator_or_device_is_a_usage_error():
    for arguments, message in (["prelux"], "no operator 'prelux'"), (["--device=x"], "no device"):
        result = ops(*arguments)
        assert result.exit_code == 2
        assert message in result.output
