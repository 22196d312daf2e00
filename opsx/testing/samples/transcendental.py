"""Transcendental functions, over the whole range of each dtype."""

import math

import opsx
from opsx.testing import (
    FLOATS,
    TRANSCENDENTAL,
    Sample,
    Table,
    absolute,
    among,
    between,
    binary,
    call,
    data,
    extremes,
    magnitudes,
    unary,
)
from opsx.testing.values import Domain

_WIDE = magnitudes(2e-38, 3e38)
_NEAR_ONE = between(0.999, 1.001), between(-1.001, -0.999)
_NEAR_OVERFLOW = between(-90, 90), between(88, 89.5)
_RIGHT_ANGLES = among(*(n * math.pi / 2 for n in range(-5000, 5000)))


def _over(*domains: Domain) -> list[Sample]:
    return [
        *unary(),
        *(call(data(4099, values=domain)) for domain in (_WIDE, between(-12, 12), *domains)),
        call(data(4, dtype="int32")).fails(opsx.DTypeError),
    ]


_FAMILIES = {
    "exp expm1 sinh cosh": _over(*_NEAR_OVERFLOW),
    "log log1p log2 log10 asin acos acosh atanh": _over(*_NEAR_ONE),
    "sin cos tan": _over(_RIGHT_ANGLES, magnitudes(1, 1e9)),
    "sqrt rsqrt atan tanh asinh erf erfc": _over(),
}

_PAIRS = [
    *binary(),
    call(data(4099, values=_WIDE), data(4099, values=_WIDE)),
    call(data(3, 4), data(3)).fails(opsx.ArgumentError),
]

TABLES = [
    *(
        Table(getattr(opsx, name), samples, FLOATS, TRANSCENDENTAL, special=extremes)
        for names, samples in _FAMILIES.items()
        for name in names.split()
    ),
    Table(opsx.atan2, _PAIRS, FLOATS, TRANSCENDENTAL, special=extremes),
    Table(opsx.hypot, _PAIRS, FLOATS, TRANSCENDENTAL, special=extremes),
    # Its two terms, each under 1, cancel where the result is near 0.
    Table(opsx.logaddexp, _PAIRS, FLOATS, TRANSCENDENTAL + absolute(1e-6), special=extremes),
]
