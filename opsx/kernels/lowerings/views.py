"""Lowerings of views, copies and windows."""

from typing import Any

from opsx.core.device import Capabilities
from opsx.core.dtypes import BOOL
from opsx.core.spec import Signature
from opsx.kernels import index
from opsx.kernels.expr import constant
from opsx.kernels.index import Coordinates
from opsx.kernels.job import Reader
from opsx.kernels.lowering import lowering
from opsx.kernels.rules import Map, elementwise
from opsx.kernels.schedules.scatter import Scatter
from opsx.ops import views

COPIES = [
    elementwise(views._copy, cost=0)(lambda x: x),
    elementwise(views.broadcast_to, cost=0)(lambda x, shape: x),
]


@lowering(views._stored)
def stored(_: Signature, __: Capabilities) -> Map:
    return Map(lambda at, x: x[at], cost=0, pointwise=True, stored=True)


@lowering(views.reshape)
def reshape(signature: Signature, _: Capabilities) -> Map:
    shape = signature.outputs[0].shape
    return Map(lambda at, x: x[index.reshape(at, shape, x.shape)], cost=0, flat=True)


@lowering(views.transpose)
def transpose(signature: Signature, _: Capabilities) -> Map:
    axes = signature.attributes["axes"]
    return Map(lambda at, x: x[index.arrange(axes, at)], cost=0, axes=axes)


@lowering(views._region)
def region(signature: Signature, _: Capabilities) -> Map:
    spans = list(zip(signature.attributes["starts"], signature.attributes["steps"], strict=True))
    return Map(
        lambda at, x: x[[i * step + start for i, (start, step) in zip(at, spans, strict=True)]],
        cost=0,
    )


@lowering(views._paste)
def paste(signature: Signature, _: Capabilities) -> Scatter:
    def update(at: Coordinates, part: Reader) -> Any:
        place = [i + start for i, start in zip(at, signature.attributes["starts"], strict=True)]
        return place, part[at], constant(True, BOOL)

    return Scatter(signature.inputs[1].shape, update)
