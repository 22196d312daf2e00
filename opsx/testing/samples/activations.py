"""Activations, but for PReLU."""

import opsx
from opsx.testing import (
    COMPOSITE,
    FLOATS,
    NUMBERS,
    REDUCTIONS,
    Sample,
    Table,
    absolute,
    among,
    between,
    call,
    data,
    magnitudes,
    unary,
)


def _samples(*variants: Sample) -> list[Sample]:
    return [
        *unary(),
        # In rows of one element, the tails are judged by their own size.
        call(data(1031, 1, values=between(-8, 8))),
        call(data(1031, 1, values=magnitudes(1e-30, 1))),
        call(data(1031, values=between(-120, 120))),
        call(data(1031, values=magnitudes(1, 1e37))),
        *variants,
        call(data(4, dtype="int32")).fails(opsx.DTypeError),
    ]


_X = data(7, 37)

_SOFTMAXES = [
    *(call(data(*shape), axis) for shape, axis in REDUCTIONS if isinstance(axis, int)),
    call(data(2, 0)),
    call(data(7, 37, values=between(90, 110))),
    call(data(7, 37, values=between(-1e4, 1e4))),
    call(data(7, 37, values=among(float("-inf"), -1, 2))),
    call(data(3, 4), 2).fails(opsx.AxisError),
    call(data(4, dtype="int32")).fails(opsx.DTypeError),
]

_VARIANTS = {
    opsx.leaky_relu: [call(_X, 0.2), call(_X, -2)],
    opsx.elu: [call(_X, 2.5)],
    opsx.celu: [call(_X, 2.5), call(_X, -2), call(_X, 0).fails(opsx.ArgumentError)],
    opsx.selu: [call(_X, 2, 3)],
    opsx.gelu: [
        call(data(1031), "tanh"),
        call(data(1031, 1, values=between(-5, 5)), "tanh"),
        call(data(1031, values=magnitudes(1, 1e37)), "tanh"),
        call(_X, "fast").fails(opsx.ArgumentError),
    ],
    opsx.softplus: [call(_X, 2, 1), call(_X, -0.5), call(_X, 0).fails(opsx.ArgumentError)],
    **{getattr(opsx, n): [] for n in ("sigmoid", "log_sigmoid", "silu", "softsign", "mish")},
    opsx.hard_swish: [],
}

# The bound of the sum inside, whose terms come to about 1 where the result is near 0.
_WITH_SUM = COMPOSITE + absolute(1e-6)

TABLES = [
    *(Table(op, _samples(*variants), FLOATS, COMPOSITE) for op, variants in _VARIANTS.items()),
    Table(opsx.relu, unary(), NUMBERS),
    Table(opsx.relu6, [*unary(), call(data(1031, values=between(-9, 9)))], NUMBERS),
    Table(opsx.hard_sigmoid, _samples(call(_X, 0.2, 0.6)), FLOATS, _WITH_SUM),
    Table(opsx.softmax, _SOFTMAXES, FLOATS, COMPOSITE),
    Table(opsx.log_softmax, _SOFTMAXES, FLOATS, _WITH_SUM),
]
