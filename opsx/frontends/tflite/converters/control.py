"""Calls, branches and loops. The host steers them, and each body is compiled once."""

from typing import Any

from opsx.core.errors import ModelError
from opsx.frontends.arguments import Scalar, Untouched, as_number, as_tensor
from opsx.frontends.loops import looping, spend
from opsx.frontends.tflite.converter import moves


@moves("CALL", "STABLEHLO_COMPOSITE")
def call(*inputs: Untouched, callee: Any) -> Any:
    return callee(*inputs)


@moves("IF")
def if_(condition: Scalar, *inputs: Untouched, then: Any, otherwise: Any) -> Any:
    return (then if condition else otherwise)(*inputs)


@moves("WHILE")
def while_(*carried: Any, cond: Any, body: Any) -> Any:
    with looping():
        while as_number(cond(*carried)[0]):
            spend(1)
            results = body(*carried)
            if len(results) != len(carried):
                raise ModelError(f"its body gives {len(results)} values for {len(carried)}.")
            carried = tuple(map(as_tensor, results))
    return carried
