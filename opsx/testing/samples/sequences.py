"""Einstein summation, attention, recurrent layers and Fourier transforms."""

from typing import Any

import opsx
from opsx.testing import (
    COMPOSITE,
    DOT,
    FLOATS,
    Sample,
    Table,
    absolute,
    among,
    between,
    call,
    data,
    of_largest,
)

_EQUATIONS = [
    call("ij,jk->ik", [data(7, 37), data(37, 5)]),
    call("bhqd,bhkd->bhqk", [data(2, 3, 5, 8), data(2, 3, 7, 8)]),
    call("ij,jk,kl,l", [data(3, 4), data(4, 5), data(5, 2), data(2)]),
    call("...ii->...i", [data(2, 3, 5, 5)]),
    call("iji,i->j", [data(3, 4, 3), data(3)]),
    call("iii", [data(3, 3, 3)]),
    call("i, j -> ji", [data(5), data(7)]),
    call("bA", [data(5, 7)]),
    call("...ij,...jk->...ik", [data(2, 1, 3, 4), data(5, 4, 2)]),
    call("ij,ij->i", [data(3, 1), data(3, 4)]),
    call("abc,cd->d", [data(2, 3, 4), data(4, 5)]),
    call(",i->i", [data(), data(3)]),
    call("ij,jk->ik", [data(3, 0), data(0, 2)]),
    call("ij,jk->ik", [data(3, 4), data(5, 2)]).fails(opsx.ArgumentError),
    call("ij->ik", [data(3, 4)]).fails(opsx.ArgumentError),
    call("ijk", [data(3, 4)]).fails(opsx.ArgumentError),
    call("i.j", [data(3, 4)]).fails(opsx.ArgumentError),
]

_HEADS = data(2, 4, 5, 8), data(2, 4, 7, 8), data(2, 4, 7, 3)
_ADDED = among(0.0, 0.0, 1.5, -2.0, -float("inf"))

_ATTENTION = [
    call(*_HEADS),
    call(*[data(1, 3, 128, 32)] * 3, data(1, 1, 1, 128, values=_ADDED)),
    call(*_HEADS, causal=True, scale=0.25),
    call(*[data(1, 2, 67, 16)] * 3, causal=True),
    call(*_HEADS, data(5, 7, dtype="bool")),
    call(*_HEADS, data(2, 1, 5, 1, dtype="bool")),
    call(*_HEADS, data(2, 4, 5, 7, values=_ADDED), softcap=2.0),
    call(data(2, 6, 5, 8), data(2, 2, 7, 8), data(2, 2, 7, 4)),
    call(data(2, 6, 1, 64), data(1, 1, 1031, 64), data(1, 1, 1031, 64)),
    call(data(37, 7), data(131, 7), data(131, 5)),
    call(data(2, 3, 8), data(2, 0, 8), data(2, 0, 4)),
    call(data(2, 4, 5, 8), data(2, 3, 7, 8), data(2, 3, 7, 8)).fails(opsx.ArgumentError),
    call(*_HEADS, data(5, 6)).fails(opsx.ArgumentError),
    call(*_HEADS, softcap=0.0).fails(opsx.ArgumentError),
]


def _layers(gates: int, functions: list[Any], *variants: dict[str, Any]) -> list[Sample]:
    def layer(directions: int = 1, steps: int = 4, **kwargs: Any) -> Sample:
        shapes = (directions, gates * 5, 7), (directions, gates * 5, 5), (directions, gates * 10)
        weights = [data(*shape, values=between(-0.5, 0.5)) for shape in shapes]
        return call(data(steps, 3, 7), *weights, **kwargs)

    lengths = data(3, dtype="int32", values=lambda *_: [4, 1, 3])
    usual = ["sigmoid", "tanh", "tanh"][: len(functions)]
    return [
        layer(),
        layer(2, direction="bidirectional", lengths=lengths, initial_h=data(2, 3, 5)),
        layer(direction="reverse", clip=0.5),
        layer(2, direction="bidirectional", activations=[*functions, *usual]),
        layer(batch_first=True, initial_h=data(4, 1, 5)),
        call(data(1, 1, 2), data(1, gates * 3, 2), data(1, gates * 3, 3)),
        *(layer(**variant) for variant in variants),
        layer(steps=0),
        layer(direction="bidirectional").fails(opsx.ArgumentError),
        layer(activations=["swish"] * len(functions)).fails(opsx.ArgumentError),
    ]


_RNN = _layers(1, [("leaky_relu", 0.1)], {"activations": ["relu"]}, {"activations": ["softplus"]})
_GRU = _layers(3, [("hard_sigmoid", 0.25, 0.5), "softsign"], {"linear_before_reset": True})
_LSTM = _layers(
    4,
    ["sigmoid", ("scaled_tanh", 1.5, 0.5), ("elu", 0.5)],
    {"initial_c": data(1, 3, 5), "peepholes": data(1, 15)},
    {"input_forget": True},
)

_TRANSFORMS = [
    call(data(3, 10, 2)),
    call(data(2, 7, 3, 1), axis=1),
    call(data(2, 256, 2), inverse=True),
    call(data(2, 400, 1), onesided=True),
    call(data(2, 67, 2)),
    call(data(1, 2 * 131, 1), inverse=True),
    call(data(1, 8192, 2)),
    call(data(3, 10, 2), 7),
    call(data(3, 10, 1), 16),
    call(data(3, 6, 2), inverse=True, onesided=True),
    call(data(3, 6, 2), 9, inverse=True, onesided=True),
    call(data(1, 1)),
    call(data(3, 10, 3)).fails(opsx.ArgumentError),
    call(data(3, 10, 2), 0).fails(opsx.ArgumentError),
]

# Their inner sums are of terms near 1, however small the result is.
_CHAINED = COMPOSITE + absolute(3e-6)

TABLES = [
    Table(opsx.einsum, _EQUATIONS, (*FLOATS, "int32"), DOT, special=None),
    Table(opsx.attention, _ATTENTION, FLOATS, _CHAINED, special=None),
    Table(opsx.rnn, _RNN, FLOATS, _CHAINED, special=None),
    Table(opsx.gru, _GRU, FLOATS, _CHAINED, special=None),
    Table(opsx.lstm, _LSTM, FLOATS, _CHAINED, special=None),
    Table(opsx.dft, _TRANSFORMS, FLOATS, COMPOSITE + of_largest(1e-6, None), special=None),
]
