"""`opsx run`, and the options and inputs that all commands on a model share."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opsx
from opsx.cli.inputs import gather

X = np.linspace(-1, 1, 12, dtype=np.float32).reshape(2, 6)
Y = np.tanh(np.exp(np.tanh(3 * X)))
PAIR = "g (float[n, m] a, float[n, m] b) => (float[n, m] y) { y = Sub(a, b) }"
LOOK_UP = """g (int64[1, 9] input_ids) => (float[1, 9] y) <float[3] table = {1, 2, 3}> {
    y = Gather(table, input_ids) }"""


@pytest.mark.parametrize("source", ["x.npy", "x=x.npy", "named.npz", "x=unnamed.npz", "wide.npy"])
def test_a_file_goes_in_and_a_file_comes_out(cli, source):
    np.save("x.npy", X)
    np.save("wide.npy", X.astype(np.float64))
    np.savez("named.npz", x=X)
    np.savez("unnamed.npz", X)
    printed = cli(f"run -d gles --no-fallback -i {source} -o out.npz")
    assert_allclose(np.load("out.npz")["y"], Y, 1e-5)
    assert "float32[2, 6]" in printed
    assert ("converted from float64" in printed) == (source == "wide.npy")


@pytest.mark.parametrize("command", ["run -o out.npy", "profile --trace out.npy"])
def test_a_file_is_overwritten_only_when_asked(cli, command):
    Path("out.npy").write_text("precious")
    assert "--force" in cli(f"{command} -d ref", code=2)
    assert Path("out.npy").read_text() == "precious"
    cli(f"{command} -d ref --force")
    assert Path("out.npy").read_bytes() != b"precious"


def test_random_inputs_follow_the_seed(cli):
    first, again, other = (cli(f"run -d ref --json --seed {n}")["outputs"] for n in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    "options", ["-s 2,3", "-s a=2x3", "-s (2,3)", "-s b=[2,3]", "-s n=2 -s m=3", "-i b=b.npy"]
)
def test_a_size_that_is_given_once_serves_every_input(cli, save, options):
    save(PAIR)
    np.save("b.npy", np.zeros((2, 3), np.float32))
    assert cli(f"run -d ref --json {options}")["outputs"][0]["shape"] == [2, 3]


def test_random_integers_suit_their_inputs():
    specs = {
        name: opsx.TensorSpec((1, 500), "int64")
        for name in ("input_ids", "attention_mask", "token_type_ids", "position_ids", "rate")
    }
    specs["image"] = opsx.TensorSpec((1, 5000), "int8", opsx.Quantization(0.1, -3))
    feeds, random = gather(specs, ["rate=16000"], [], 0)
    ranges = [(x.min(), x.max()) for x in feeds.values()]
    assert ranges == [(0, 99), (1, 1), (0, 1), (0, 499), (16000, 16000), (-128, 127)]
    assert "rate" not in random


def test_a_random_index_out_of_range_comes_with_the_cure(cli, save):
    save(LOOK_UP)
    assert "NAME=LOW:HIGH" in cli("run -d ref", code=2)
    assert cli("run -d ref --json -i input_ids=0:2")["outputs"][0]["max"] == 3


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "--shape a=1,N"),
        ("-s 2", "fits no input"),
        ("-s c=2,3", "The names are"),
        ("-s 2,3 -i 1", "NAME=1"),
        ("-s 2,3 -i a=2:1", "lower first"),
        ("-s 2,3 -i a=1e99", "do not fit float32"),
        ("-s 2,3 -i a=1 -i a=2", "twice"),
        ("-s 99999999999,99999999999", "cannot make"),
        ("-i c=absent.npy", "The inputs are ['a', 'b']"),
        ("-i a=model.onnx", "no .npy or .npz"),
        ("-i a=words.npy", "input 'a' must be float32[n, m]"),
        ("-i a=pickled.npy", "no .npy or .npz"),
        ("-i a=flat.npy -s b=2,3", "must be float32[n, m]"),
        ("-s 2,3 -o out.txt", ".npz"),
        ("-s 2,3 -o absent/out.npz", "no folder"),
        ("-s 2,3 -d tpu", "no device 'tpu'"),
        ("-s 2,3 --signature main", "none of the signatures"),
    ],
)
def test_a_mistake_gets_one_message_and_code_2(cli, save, options, words):
    save(PAIR)
    np.save("flat.npy", np.zeros(3, np.float32))
    np.save("words.npy", np.array(["cat"]))
    np.save("pickled.npy", np.array([{}]))
    assert words in cli(f"run -d ref {options}", code=2)


@pytest.mark.parametrize("command", ["run", "explain", "check", "bench", "profile", "tune"])
def test_a_file_that_is_no_model_is_an_error_in_json_too(cli, command):
    Path("notes.txt").write_text("not a model")
    for model in ("notes.txt", "absent.onnx"):
        assert cli(f"{command} --json", code=2, model=model)["exit_code"] == 2


def test_a_refusal_is_a_warning_or_without_fallback_code_3(cli, save):
    save("g (double[5] x) => (double[5] y) { y = Softsign(x) }")
    assert "warning: gles:0 cannot run" in cli("run -d gles")
    assert "float64" in cli("run -d gles --no-fallback", code=3)
    assert "Fallback: gles:0 cannot run" in cli("explain -d gles")


def test_a_name_from_the_file_reaches_neither_the_terminal_nor_a_path(cli, save):
    save(output="../[bold]\x1b[2J")
    for command in ("run -o out.npz", "check --all"):
        printed = cli(f"{command} -d gles")
        assert r"../[bold]\x1b[2J" in printed
        assert "\x1b" not in printed
    assert list(np.load("out.npz")) == ["output_0"]


def test_an_output_may_have_the_name_of_a_numpy_parameter(cli, save):
    save(output="file")
    cli("run -d ref -i 0 -o out.npz")
    assert_array_equal(np.load("out.npz")["file"].shape, (1, 6))


def test_the_environment_sets_the_device_and_verbose_logs_the_placement(cli, monkeypatch):
    monkeypatch.setenv("OPSX_DEVICE", "ref")
    assert "placed tanh on ref:0" in cli("run -vv")
    assert "placed" not in cli("run")


def test_devices_may_be_listed_with_commas(cli):
    assert cli("run -d ref,gles --json")["device"] == "ref:0"
    rows = cli("bench -d ref,gles --seconds 0 --json")["devices"]
    assert [row["device"] for row in rows] == ["ref:0", "gles:0"]
    (row,) = cli("ops -d ref,gles --json", model="relu")
    assert list(row["refusals"]) == ["ref:0", "gles:0"]


def test_a_misspelt_operator_gets_the_nearest_names(cli):
    assert "conv2d" in cli("ops -d ref", code=2, model="Conv")


def test_a_progress_bar_shows_only_at_a_terminal(cli, monkeypatch):
    assert "Loading" not in cli("run -d ref")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert "Loading" in cli("run -d ref")
