"""Einsum, attention, recurrent layers and Fourier transforms agree with their peers."""

import numpy as np
import pytest
from onnx_node import run_node
from oracle import check_oracle, in_torch

import opsx


def test_einsum_matches_numpy():
    check_oracle(opsx.einsum, lambda equation, operands: np.einsum(equation, *operands))


def test_attention_matches_torch():
    @in_torch
    def attend(torch, query, key, value, mask=None, *, causal=False, scale=None, softcap=None):
        if softcap:
            scores = query @ key.mT / query.shape[-1] ** 0.5
            mask = mask + softcap * torch.tanh(scores / softcap) - scores
        return torch.nn.functional.scaled_dot_product_attention(
            query, key, value, mask, is_causal=causal, scale=scale, enable_gqa=query.ndim == 4
        )

    check_oracle(opsx.attention, attend)


@pytest.mark.parametrize("name", ["rnn", "gru", "lstm"])
def test_recurrent_layers_match_onnx_runtime(name):
    def layer(x, w, r, bias=None, *, batch_first=False, activations=(), **options):
        extras = ["lengths", "initial_h", *(["initial_c", "peepholes"] if name == "lstm" else [])]
        inputs = [x, w, r, bias, *(options.pop(extra, None) for extra in extras)]
        if batch_first:
            inputs[0], inputs[5] = x.swapaxes(0, 1), inputs[5].swapaxes(0, 1)
        functions = [(item,) if isinstance(item, str) else item for item in activations]
        lists = {
            "activations": [f[0].title().replace("_", "") for f in functions],
            "activation_alpha": [f[1] for f in functions if f[1:]],
            "activation_beta": [f[2] for f in functions if f[2:]],
        }
        options |= {key: items for key, items in lists.items() if items}
        y, *last = run_node(
            name.upper(), inputs, 2 + (name == "lstm"), hidden_size=r.shape[2], **options
        )
        if batch_first:
            return y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in last)
        return y, *last

    dtypes = [np.dtype("float32")]
    check_oracle(getattr(opsx, name), layer, dtypes=dtypes, accepts=lambda x, *_, **__: x.size)


def test_dft_matches_numpy():
    def transform(x, length=None, axis=-2, *, inverse=False, onesided=False):
        signal, axis = x @ [1, 1j][: x.shape[-1]], axis % x.ndim
        if inverse and onesided:
            return np.fft.irfft(signal, length, axis)[..., None]
        if onesided:
            z = np.fft.rfft(signal.real, length, axis)
        else:
            z = (np.fft.ifft if inverse else np.fft.fft)(signal, length, axis)
        return np.stack([z.real, z.imag], -1)

    check_oracle(opsx.dft, transform)
