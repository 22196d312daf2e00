"""Packing the 8-bit operands of a contraction four to a word, along its depth."""

from functools import partial

from opsx.core.device import Capabilities
from opsx.core.sizes import varies
from opsx.core.spec import Signature
from opsx.kernels.control import guarded
from opsx.kernels.dots import word_of
from opsx.kernels.expr import Expr, join
from opsx.kernels.index import Coordinates, divides, lane
from opsx.kernels.job import Reader
from opsx.kernels.lowering import lowering
from opsx.kernels.rules import Map
from opsx.kernels.storage import loaded_words
from opsx.ops.linear import _words


@lowering(_words)
def words(signature: Signature, _: Capabilities) -> Map:
    length = signature.inputs[0].shape[-1]
    whole = divides(4, length)

    def compute(at: Coordinates, x: Reader) -> Expr:
        *outer, word = at
        if whole and (word.lanes == 1 or word.is_run()) and all(i.lanes == 1 for i in outer):
            run = x[*outer, word[0] * 4 + lane(4 * word.lanes)]
            loaded = loaded_words(run)
            return word_of([run[n::4] for n in range(4)]) if loaded is None else loaded
        if whole and word.lanes == 1 and x.order[-1] == x.ndim - 1:
            lanes = range(max(index.lanes for index in outer))
            return join([compute(tuple(index[n] for index in at), x) for n in lanes])
        places = [word * 4 + n for n in range(4 if varies(length) else min(length, 4))]
        return word_of(
            [guarded(p.within(length), partial(x.__getitem__, (*outer, p)), 0) for p in places]
        )

    flipped = signature.attributes["flipped"]
    return Map(lambda at, x: compute(at, x) ^ flipped if flipped else compute(at, x), cost=0)
