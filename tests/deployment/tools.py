"""Small models, and new processes to try things in."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
WEIGHT = np.arange(64, dtype=np.float32).reshape(8, 8) % 5 - 2


def noise(*shape, seed=0):
    """Return small whole numbers, whose sums are exact in any order."""
    return np.random.default_rng(seed).integers(-3, 4, shape, np.int8).astype(np.float32)


def parse(text):
    import onnx

    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 18, "local": 1]>\n{text}')


def layer_proto():
    """Return an ONNX model that computes `layer`."""
    import onnx

    model = parse("m (float[n,8] x) => (float[n,8] y) { p = MatMul(x, w) y = Relu(p) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(WEIGHT, "w"))
    return model


def layer_file():
    return layer_proto().SerializeToString()


def layer(x):
    return np.maximum(x @ WEIGHT, 0)


def start(code, *arguments, folder=None, **environment):
    """Start Python on `code`, which is saved as a script if there is a `folder`."""
    code = (
        "import os, sys, numpy as np, opsx\nfrom tests.deployment.tools import *\n"
        + textwrap.dedent(code)
    )
    if folder:
        (folder / "script.py").write_text(code)
    path = os.pathsep.join([str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])])
    return subprocess.Popen(
        [sys.executable, *([folder / "script.py"] if folder else ["-c", code]), *arguments],
        env={
            name: str(text)
            for name, text in (os.environ | {"PYTHONPATH": path} | environment).items()
            if text is not None
        },
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, *, quiet=False):
    """Return the output of a process that must succeed, and if `quiet`, without a complaint."""
    try:
        output, errors = process.communicate(timeout=240)
    finally:
        process.kill()
    assert process.returncode == 0, errors
    assert not (quiet and errors), errors
    return output.strip()


def in_new_process(code, device, *, quiet=False, **options):
    return finish(start(code, OPSX_DEVICE=device, **options), quiet=quiet)
