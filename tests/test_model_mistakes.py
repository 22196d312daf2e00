"""What is given in place of a model, or of its input, is named along with the cure."""

import gzip
import io
import pickle
import re

import numpy as np
import pytest

import opsx
from tests.onnx_frontend.tools import parse


def saved(save):
    save(file := io.BytesIO(), np.zeros(3))
    return file.getvalue()


def negation(kind):
    return opsx.load(
        parse(f"m ({kind} x) => ({kind} y) {{ y = Neg(x) }}").SerializeToString(), device="ref"
    )


FILES = {
    "empty": b"",
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    "web page": b"\n<!DOCTYPE html>\n<html>",
    "zip archive": saved(np.savez),
    "gzip": gzip.compress(b"model", mtime=0),
    "pickle": pickle.dumps({}, protocol=2),
    "HDF5": b"\x89HDF\r\n\x1a\n",
    "safetensors": (10).to_bytes(8, "little") + b'{"w": {}} ',
    "GGUF": b"GGUF\3\0\0\0",
    "ONNX Runtime's own": b"\x14\0\0\0ORTM",
    "NumPy array": saved(np.save),
    "image": b"\x89PNG\r\n\x1a\n",
    "damaged": b"some notes",
}


@pytest.mark.parametrize("words", FILES)
def test_a_file_of_another_format_is_called_what_it_is(words):
    with pytest.raises(opsx.ModelError, match=f"no ONNX or TFLite model.*{words}"):
        opsx.load(FILES[words])


def test_a_producers_name_is_not_taken_for_another_format():
    model = parse("m (float[1] x) => (float[1] y) { y = Neg(x) }")
    model.producer_name = "ORTModule"
    assert model.SerializeToString()[4:8] == b"ORTM"
    assert list(opsx.load(model.SerializeToString(), device="ref").outputs) == ["y"]


@pytest.mark.parametrize("use", [opsx.Model.run, opsx.explain])
@pytest.mark.parametrize(
    "item", [None, "cat.jpg", np.ones(2, complex), [[1], [2, 3]], [1, 2**40], [0.5, 1]]
)
def test_a_feed_that_is_no_array_of_the_dtype_is_named(use, item):
    with pytest.raises(opsx.ArgumentError, match=r"^input 'x' (must be int32\[2\]|needs)"):
        use(negation("int32[2]"), {"x": item})


@pytest.mark.parametrize("use", [opsx.Model.run, opsx.Model.precompile, opsx.explain])
def test_a_bare_array_is_told_the_keys(use):
    with pytest.raises(opsx.DTypeError, match=r"dictionary with the keys \['x'\]"):
        use(negation("float[2]"), np.ones(2, np.float32))


def test_explain_takes_lists_as_run_does():
    assert "'x' int32[2]" in opsx.explain(negation("int32[2]"), {"x": [1, 2]})


@pytest.mark.parametrize("shape", [(3, 5, 7), (5, 7, 3), (2, 5, 7, 3), (2, 3, 5, 7)])
@pytest.mark.parametrize("sizes", ["n, 3, h, w", "n, 5, 7, 3"])
def test_the_advice_for_an_image_in_another_layout_works(sizes, shape):
    model, x = negation(f"float[{sizes}]"), np.zeros(shape, np.float32)
    try:
        model.run({"x": x})
    except opsx.ArgumentError as error:
        x = eval(re.search(r"(?:with|use) (.*)\.$", str(error))[1], {"np": np, "x": x})
    assert model.run({"x": x})["y"].shape[1:] in [(3, 5, 7), (5, 7, 3)]
