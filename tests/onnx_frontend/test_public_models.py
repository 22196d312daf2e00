"""Public models agree with ONNX Runtime, on real inputs and at several sizes."""

import find_faces
import numpy as np
import pytest
from models import fetch
from PIL import Image
from skimage import data

import opsx
from opsx.core.trace import Trace, tracing
from opsx.runtime.arguments import named_axes
from opsx.runtime.constants import evaluate
from opsx.runtime.planner import Feed
from opsx.runtime.report import report
from tests.onnx_frontend.tools import assert_agrees, peer

# "The quick brown fox jumps over the lazy dog." in BERT's vocabulary.
WORDS = [1996, 4248, 2829, 4419, 14523, 2058, 1996, 13971, 3899, 1012]


def open_both(name):
    return opsx.load(fetch(name)), peer(fetch(name))


def page(box, size):
    image = Image.fromarray(data.page()).convert("RGB").crop(box).resize(size)
    return (np.asarray(image, np.float32).transpose(2, 0, 1)[None] - 127.5) / 127.5


def sentences(*lengths):
    ids = np.zeros((len(lengths), max(lengths) + 2), np.int64)
    for row, length in zip(ids, lengths, strict=True):
        row[: length + 2] = [101, *np.resize(WORDS, length), 102]
    return {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": 0 * ids}


def test_the_text_detector_finds_the_lines_of_a_page(any_backend):
    model, session = open_both("ppocr_det")
    for size in (192, 96), (256, 128):
        [text] = assert_agrees(model, session, {"x": page((0, 0, *size), size)})
        assert 0.05 < (text > 0.5).mean() < 0.8


def test_the_text_recogniser_reads_a_heading(any_backend):
    model, session = open_both("ppocr_rec")
    letters = ["", *model.metadata["character"].splitlines(), " "]
    for width, text in (160, "Region-based"), (304, "Region-basedsegmentation"):
        [scores] = assert_agrees(
            model, session, {"x": page((0, 8, width - 12, 38), (width * 3 // 2, 48))}
        )
        best = scores[0].argmax(-1)
        read = "".join(letters[at] for at in best[np.diff(best, prepend=0) != 0])
        assert read.replace(" ", "") == text


def test_minilm_embeds_padded_batches_of_any_length(any_backend):
    model, session = open_both("minilm_l6")
    for lengths in (11, 4), (21, 29, 7), (15, 15):
        assert_agrees(model, session, sentences(*lengths))


@pytest.mark.parametrize(
    ("name", "shape", "others"),
    [
        ("minilm_l6", (2, 12), [(3, 31), (9, 500)]),
        ("ppocr_det", (2, 3, 96, 192), [(3, 3, 640, 480), (2, 3, 64, 64)]),
        ("ppocr_rec", (2, 3, 48, 320), [(6, 3, 48, 101)]),
    ],
)
def test_one_trace_holds_for_other_sizes(name, shape, others):
    model, trace = opsx.load(fetch(name), device="ref"), Trace(evaluate)

    def feeds(shape):
        return [Feed(shape, spec.dtype, named_axes(spec)) for spec in model.inputs.values()]

    with tracing(trace):
        model._runner([feed.value(trace.sizes) for feed in feeds(shape)])
    for other in others:
        assert trace.sizes.evaluate([size for feed in feeds(other) for size in feed.sizes()])


@pytest.mark.parametrize(("rate", "samples"), [(16000, 576), (8000, 288)])
def test_the_voice_detector_carries_its_state(any_backend, rate, samples):
    model, session = open_both("silero_vad")
    time = np.arange(4 * samples) / rate
    # A vowel: the harmonics of a gliding pitch, shaped by two formants.
    pitch, harmonics = 120 * time + 100 * time**2, np.arange(1, 25)[:, None]
    gains = sum(1 / (1 + ((120 * harmonics - peak) / 120) ** 2) for peak in (700, 1200))
    sound = (0.1 * gains * np.sin(2 * np.pi * harmonics * pitch)).sum(0).astype(np.float32)
    state = np.zeros((2, 1, 128), np.float32)
    for chunk in sound.reshape(4, 1, samples):
        feeds = {"input": chunk, "state": state, "sr": np.array(rate)}
        _, state = assert_agrees(model, session, feeds)
    assert np.abs(state).max() > 0.1


class Checked:
    """A model that compares each of its runs with ONNX Runtime."""

    def __init__(self, name):
        self.model, self.session = open_both(name)
        self.inputs, self.runs = self.model.inputs, 0

    def run(self, feeds):
        self.runs += 1
        return dict(enumerate(assert_agrees(self.model, self.session, feeds)))


def test_the_face_example_finds_the_astronaut(any_backend, blueprints):
    networks = {name: find_faces.Network(Checked(f"mtcnn_{name}")) for name in find_faces.NETWORKS}
    photo = find_faces.open_photo(None)
    best = find_faces.find_faces(photo, networks)[0]
    assert np.abs((best[:2] + best[2:4]) / 2 - (225, 125)).max() < 15
    assert best[4] > 0.99
    assert networks["pnet"].model.runs == 10
    # One for each network, and a few more where the smallest levels need other kernels.
    assert len(blueprints) <= 6


def test_the_face_example_prints_and_draws(tmp_path, capsys):
    find_faces.open_photo(None).crop((130, 30, 320, 220)).save(tmp_path / "in.png")
    find_faces.main([f"{tmp_path}/in.png", "--device=ref", f"--output={tmp_path}/out.png"])
    printed = capsys.readouterr().out
    assert "Device: ref:0" in printed
    assert "Found 1." in printed
    assert (np.asarray(Image.open(tmp_path / "out.png")) == (0, 255, 0)).all(-1).sum() > 400


def test_the_face_example_copes_with_a_photo_smaller_than_a_face():
    assert (
        find_faces.find_faces(Image.new("RGB", (9, 40)), find_faces.load_networks("ref")).size == 0
    )


def test_the_face_example_names_a_file_that_is_no_photo():
    with pytest.raises(SystemExit, match=r"cannot identify image file .*test_public_models"):
        find_faces.main([__file__])


@pytest.mark.parametrize("device", ["cl", "gles"])
def test_float16_precision_halves_the_weights_and_keeps_the_answer(device):
    feeds = {"x": page((0, 8, 148, 38), (240, 48))}
    half, full = (
        opsx.load(fetch("ppocr_rec"), device=device, fallback=False, precision=precision)
        for precision in ("float16", "float32")
    )
    [result], [truth] = half.run(feeds).values(), peer(fetch("ppocr_rec")).run(None, feeds)
    assert np.vdot(result, truth) / np.linalg.norm(result) / np.linalg.norm(truth) > 0.999
    weights = [report(model.parts(feeds)[0]).weight_bytes for model in (half, full)]
    assert weights[0] < 0.55 * weights[1]


def test_explain_shows_a_models_kernels_and_where_it_is_cut():
    story = opsx.explain(opsx.load(fetch("mtcnn_onet"), device="gles"))
    assert "on gles:0" in story
    assert "conv2d + " in story
    assert "Peak memory" in story
    feeds = {"input": np.zeros((1, 576), np.float32), "sr": np.array(16000)}
    assert "The host reads" in opsx.explain(opsx.load(fetch("silero_vad"), device="ref"), feeds)


def test_the_text_detector_keeps_its_bound_in_float16():
    # Its activations fit float16, but would not once Winograd's transform had magnified them.
    feeds = {"x": page((0, 0, 256, 128), (256, 128))}
    model = opsx.load(fetch("ppocr_det"), device="cl", fallback=False, precision="float16")
    [actual], [expected] = model.run(feeds).values(), peer(fetch("ppocr_det")).run(None, feeds)
    assert (
        np.vdot(actual, expected) >= 0.999 * np.linalg.norm(actual) * np.linalg.norm(expected) > 0
    )
