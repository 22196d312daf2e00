"""Intermediate tensors share memory closely, and never while both are needed."""

import itertools
import random

import numpy as np
import pytest

from opsx.core.dtypes import row_major
from opsx.runtime.report import report
from opsx.runtime.scratch import pack
from tests.onnx_frontend.tools import load, noise


@pytest.mark.parametrize("seed", range(20))
def test_needs_that_are_alive_together_get_different_bytes(seed):
    draw = random.Random(seed)
    needs = {
        at: (draw.choice([0, 1, 256, draw.randrange(10**4)]), at, at + draw.choice([0, 1, 2, 9]))
        for at in range(40)
    }
    spans = pack(needs, 256)
    for at, span in spans.items():
        assert span.start % 256 == len(span) % 256 == 0
        assert len(span) >= max(needs[at][0], 1)
    for early, late in itertools.combinations(needs, 2):
        if late <= needs[early][2]:
            assert spans[early].stop <= spans[late].start or spans[late].stop <= spans[early].start


def test_a_chain_takes_the_least_memory():
    sizes = [64, 48, *random.Random(0).choices(range(1, 16), k=40)]
    spans = set(pack({at: (256 * n, at, at + 1) for at, n in enumerate(sizes)}, 256).values())
    assert max(span.stop for span in spans) == 256 * (64 + 48)


NARROWING = """
m (float[N, 8] x, float[8, 256] wide, float[256, 64] narrow, float[64, 64] square)
=> (float[N, 64] y) {
    large = MatMul(x, wide)
    a = MatMul(large, narrow)
    b = MatMul(a, square)
    c = MatMul(b, square)
    d = MatMul(c, square)
    e = MatMul(d, square)
    y = Sum(a, b, c, e)
}"""
"""One large tensor, and then four small ones that are alive together."""


@pytest.mark.parametrize("device", ["cl", "cl+gpu", "gles", "gles+gpu+floor"])
def test_tensors_that_are_packed_into_one_buffer_stay_right_at_many_sizes(device):
    model, judge = load(NARROWING, device=device), load(NARROWING, device="ref")
    weights = {"wide": noise(8, 256), "narrow": noise(256, 64), "square": noise(64, 64) / 8}
    for rows in [*range(1001, 1041, 2), 1001]:
        feeds = {"x": noise(rows, 8, seed=rows), **weights}
        np.testing.assert_allclose(model.run(feeds)["y"], judge.run(feeds)["y"], atol=0.01)
        (executable,) = model.parts(feeds)
        assert report(executable).scratch_bytes <= 1.25 * rows * (256 + 64) * 4
        assert len(executable.scratch) == 1


def test_a_device_may_state_a_finer_alignment_than_starts_can_count(gles_like):
    text = NARROWING.replace("256", "250").replace("64", "60")
    feeds = {"x": noise(1001, 8), "wide": noise(8, 250), "narrow": noise(250, 60)}
    feeds["square"] = noise(60, 60) / 8
    model, judge = load(text, device=gles_like(part_alignment=16)), load(text, device="ref")
    np.testing.assert_allclose(model.run(feeds)["y"], judge.run(feeds)["y"], atol=0.01)


@pytest.mark.parametrize("shape", [(70, 100), (33, 9, 20), (5, 3), (200, 1, 64)])
def test_a_row_major_copy_has_the_same_elements(shape):
    whole = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    for view in (whole, whole.T, whole.T[..., ::-1], np.broadcast_to(whole[:1], shape)):
        assert row_major(view).flags.c_contiguous
        np.testing.assert_array_equal(row_major(view), view, strict=True)
