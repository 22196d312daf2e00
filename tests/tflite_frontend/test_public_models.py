"""Public models agree with LiteRT, on real inputs and on noise."""

import face_mesh
import numpy as np
import pytest
from models import fetch, random_feeds
from PIL import Image

import opsx
from tests.tflite_frontend.real_inputs import photo, spoken_vowel
from tests.tflite_frontend.tools import Peer, assert_close, up_to_softmax


class Checked:
    """A model that compares each of its runs with LiteRT, starting with one on noise."""

    def __init__(self, name, *, reference=True, **tolerances):
        self.model, self.peer = opsx.load(fetch(name)), Peer(fetch(name).read_bytes(), reference)
        self.inputs, self.tolerances = self.model.inputs, tolerances
        self.run(random_feeds(name))

    def run(self, feeds):
        assert_close(results := self.model.run(feeds), self.peer.run(feeds), **self.tolerances)
        return results

    def __call__(self, x):
        [result] = self.run(dict.fromkeys(self.inputs, x)).values()
        return result


def test_the_mesh_follows_the_astronaut_as_she_tilts(any_backend):
    networks = Checked("blazeface_short"), Checked("face_landmark")
    upright = face_mesh.open_photo(None).crop((100, 0, 356, 256))
    points = face_mesh.find_mesh(upright, *networks)
    assert np.abs(points[1] - (124, 130)).max() < 6
    tilted = face_mesh.find_mesh(upright.rotate(20, Image.Resampling.BICUBIC), *networks)
    turned = ((points - 128) @ [1, 1j]) * np.exp(np.radians(-20) * 1j)
    assert np.abs((tilted - 128) @ [1, 1j] - turned).mean() < 2


def test_the_segmenter_finds_the_astronaut(any_backend):
    # Only LiteRT's default kernels have the custom operator.
    mask = Checked("selfie_segmentation", reference=False)(photo(256) / 255)[0, ..., 0]
    assert mask[60, 112] > 0.9
    assert mask[20, 20] < 0.1


def test_the_wake_word_network_tells_a_person_from_a_cup(any_backend):
    # Its last step is a softmax in 256ths.
    model = Checked("vww_mobilenetv1_int8", tolerance=1 / 256)
    assert model(photo(96)).argmax() != model(photo(96, "coffee")).argmax()


def test_the_keyword_spotter_is_within_a_step_on_a_voice(any_backend):
    assert np.ptp(Checked("kws_mobilenetv2_int8", steps=1)(spoken_vowel()).astype(int)) > 50


def test_an_integer_model_is_exact_up_to_its_softmax(any_backend):
    content = up_to_softmax(fetch("kws_mobilenetv2_int8").read_bytes())
    model, peer = opsx.load(content), Peer(content)
    for x in spoken_vowel(), *random_feeds("kws_mobilenetv2_int8", 1).values():
        feeds = dict.fromkeys(model.inputs, x)
        assert_close(model.run(feeds), peer.run(feeds))


def test_integer_models_keep_every_activation_narrow():
    model = opsx.load(fetch("vww_mobilenetv1_int8"), device="gles+gpu")
    kernels = [
        line
        for line in opsx.explain(model, random_feeds("vww_mobilenetv1_int8")).splitlines()
        if "->" in line
    ]
    assert sum("rescale" in line and "convolve" in line for line in kernels) == 27
    # A uint32 is a word of four bytes, packed for a product.
    assert all("-> int8" in line or "-> uint32" in line for line in kernels[:-1])


def test_the_mesh_example_prints_and_draws(tmp_path, capsys):
    face_mesh.main(["--device=ref", f"--output={tmp_path}/out.png"])
    assert "Drew 468 points" in capsys.readouterr().out
    assert (np.asarray(Image.open(tmp_path / "out.png")) == (0, 255, 0)).all(-1).sum() > 400


def test_the_mesh_example_says_when_there_is_no_face(tmp_path):
    Image.new("RGB", (9, 40)).save(tmp_path / "in.png")
    with pytest.raises(SystemExit, match="found no face"):
        face_mesh.main([f"{tmp_path}/in.png", "--device=ref"])
