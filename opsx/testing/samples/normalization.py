"""Normalisation layers, and the reductions that are composed of others."""

import math

import opsx
from opsx.testing import (
    COMPOSITE,
    DTYPES,
    FLOATS,
    Table,
    absolute,
    among,
    between,
    call,
    data,
    reducing,
)

# The bound of a mean of standard normal values, (4 + 2 log2 n) eps, reaches the result unscaled.
_CENTRED = COMPOSITE + absolute(4e-6)
# A mean of 1,000 scales that bound too. A one-pass variance misses it a hundredfold.
_FAR = between(998, 1002)
_FAR_CENTRED = COMPOSITE + absolute(2e-3)

_IMAGES = (2, 6, 5, 7), (3, 6, 67), (1, 6, 3, 4, 5), (0, 6, 5), (2, 6, 0), (1, 6, 131, 97)
_ROWS = (7, 37), (2, 3, 256), (1031,), (0, 5), (3, 0), (1031, 7), (2, 70_001)
_CHANNEL, _VARIANCE = data(6), data(6, values=between(0.1, 3))

_BATCH_NORM = [
    *(call(data(*shape), _CHANNEL, _VARIANCE, _CHANNEL, _CHANNEL) for shape in [*_IMAGES, (9, 6)]),
    call(data(2, 6, 5), _CHANNEL, _VARIANCE, eps=0.5),
    call(data(2, 6, 5), _CHANNEL, _VARIANCE, bias=_CHANNEL),
    call(data(3, 6, 5, 7), weight=_CHANNEL, bias=_CHANNEL),
    call(data(37, 6, values=_FAR)).within(_FAR_CENTRED),
    call(data(2, 6, 5), _CHANNEL).fails(opsx.ArgumentError),
    call(data(2, 5, 6), _CHANNEL, _VARIANCE).fails(opsx.ArgumentError),
    call(data(6)).fails(opsx.ArgumentError),
]

_INSTANCE_NORM = [
    *(call(data(*shape), _CHANNEL, _CHANNEL) for shape in _IMAGES),
    call(data(2, 6, 37), eps=0.5),
    call(data(2, 6, 67, values=_FAR)).within(_FAR_CENTRED),
    call(data(2, 6, 5), eps=-1).fails(opsx.ArgumentError),
]

_GROUP_NORM = [
    *(call(data(*shape), 3, _CHANNEL, _CHANNEL) for shape in _IMAGES),
    *(call(data(2, 6, 37), groups, eps=0.5) for groups in (1, 6)),
    call(data(5, 64), 2),
    call(data(2, 6, 67, values=_FAR), 2).within(_FAR_CENTRED),
    call(data(2, 6, 5), 4).fails(opsx.ArgumentError),
]

_LAST_AXES = [
    call(data(2, 3, 5, 7), (5, 7), data(5, 7), eps=0.5),
    call(data(7, 37), 37),
    call(data(7, 37, values=among(0)), 37),
    call(data(7, 37), 7).fails(opsx.ArgumentError),
    call(data(7, 37), 37, data(2, 7, 37)).fails(opsx.ArgumentError),
]

_LAYER_NORM = [
    *(call(data(*shape), shape[-1], data(shape[-1]), data(shape[-1])) for shape in _ROWS),
    call(data(7, 1031, values=_FAR), 1031).within(_FAR_CENTRED),
    *_LAST_AXES,
]

_RMS_NORM = [*(call(data(*shape), shape[-1], data(shape[-1])) for shape in _ROWS), *_LAST_AXES]

_NORMALIZE = [
    *(call(data(*shape), axis=-1) for shape in _ROWS),
    *(call(data(3, 6, 5), p) for p in (1, 2, 3, 0.5, math.inf)),
    call(data(3, 6, 5), axis=(0, 2), eps=4),
    call(data(7, 37, values=among(0))),
    call(data(7, 37), 0).fails(opsx.ArgumentError),
]

_LOCAL_RESPONSE_NORM = [
    *(call(data(*shape), 5, 0.7) for shape in _IMAGES[:4]),
    *(call(data(2, 6, 37), size, 2, 0.5, 3) for size in (1, 2, 4, 9)),
    call(data(2, 5, 7, 6), 4, 0.7, axis=-1, before=1),
    call(data(2, 6, 5), 0).fails(opsx.ArgumentError),
    call(data(2, 6, 5), 3, before=3).fails(opsx.ArgumentError),
]

_BAD_AXIS = call(data(3, 4), 2).fails(opsx.AxisError)

_TRUTHS = [
    *reducing(),
    *(call(data(257, 5, values=among(*[usual] * 6, 1 - usual)), 1) for usual in (0, 1)),
    *(call(data(2, 4099, values=among(only)), 1) for only in (0, 1)),
    _BAD_AXIS,
]

_SPREADS = [
    *reducing(),
    *(call(data(7, 5), 1, correction=correction) for correction in (1, 0.5, 5, 7)),
    call(data(7, 1031, values=_FAR), 1),
    call(data(7, 37, values=between(-99, 99)), 1).only("bool", "int8", "uint16", "int64"),
    _BAD_AXIS,
]

_LOGSUMEXP = [
    *reducing(),
    call(data(7, 37, values=between(-1e4, 1e4)), 1),
    call(data(257, 2, values=among(-math.inf, math.inf, math.nan, 1e4)), 1),
    _BAD_AXIS,
]

TABLES = [
    Table(opsx.batch_norm, _BATCH_NORM, FLOATS, _CENTRED),
    Table(opsx.instance_norm, _INSTANCE_NORM, FLOATS, _CENTRED),
    Table(opsx.group_norm, _GROUP_NORM, FLOATS, _CENTRED),
    Table(opsx.layer_norm, _LAYER_NORM, FLOATS, _CENTRED),
    Table(opsx.rms_norm, _RMS_NORM, FLOATS, COMPOSITE),
    Table(opsx.normalize, _NORMALIZE, FLOATS, COMPOSITE),
    Table(opsx.local_response_norm, _LOCAL_RESPONSE_NORM, FLOATS, COMPOSITE),
    *(Table(op, _TRUTHS, DTYPES) for op in (opsx.any, opsx.all)),
    *(Table(op, _SPREADS, FLOATS, COMPOSITE) for op in (opsx.var, opsx.std)),
    Table(opsx.logsumexp, _LOGSUMEXP, FLOATS, _CENTRED),
]
