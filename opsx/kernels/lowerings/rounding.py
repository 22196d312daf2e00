"""Lowerings of rounding to whole numbers."""

from collections.abc import Callable

from opsx.kernels.expr import Expr, builtin
from opsx.kernels.rules import elementwise
from opsx.ops import rounding


def _of_floats(name: str) -> Callable[[Expr], Expr]:
    return lambda x: builtin(name, x) if x.dtype.kind == "f" else x


FUNCTIONS = [
    elementwise(rounding.floor)(_of_floats("floor")),
    elementwise(rounding.ceil)(_of_floats("ceil")),
    elementwise(rounding.trunc)(_of_floats("trunc")),
    elementwise(rounding.round)(_of_floats("rint")),
]
