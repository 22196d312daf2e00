"""Elementwise arithmetic on quantized tensors, in fixed point."""

import math
import operator
from typing import Any

from opsx.core.dtypes import INT16
from opsx.frontends.tflite.converter import Node, convert_each, converts
from opsx.frontends.tflite.converters.elementwise import COMPARISONS
from opsx.frontends.tflite.integers import NONE, centred, clamped, requantized, rescaled


@converts("QUANTIZE", integers=True)
def quantize(x: Any, *, node: Node) -> Any:
    scale = node.input.step.item() / node.output.step.item()
    return requantized(centred(x, node.input), scale, node.output)


@converts("ABS", integers=True)
def abs_(x: Any, *, node: Node) -> Any:
    return requantized(abs(centred(x, node.input)), node.input.step / node.output.step, node.output)


@converts("MUL", integers=True)
def multiply(x: Any, y: Any, *, node: Node, fused_activation_function: int = NONE) -> Any:
    first, second = node.inputs
    scale = first.step * second.step / node.output.step
    product = centred(x, first) * centred(y, second)
    return requantized(product, scale, node.output, fused_activation_function)


def _on_one_scale(x: Any, y: Any, node: Node, scale: float, bits: int) -> list[Any]:
    """Return both inputs in steps of `scale / 2**bits`."""
    return [
        rescaled(centred(each, tensor) << bits, tensor.step.item() / scale)
        for each, tensor in zip((x, y), node.inputs, strict=True)
    ]


def _twice_the_larger_scale(node: Node) -> float:
    return 2 * float(max(tensor.step.item() for tensor in node.inputs))


def _add(
    function: Any,
    x: Any,
    y: Any,
    *,
    node: Node,
    fused_activation_function: int = NONE,
    pot_scale_int16: bool = False,
) -> Any:
    output = node.output
    exponents = [math.log2(tensor.step.item()) for tensor in (*node.inputs, output)]
    if x.dtype == INT16 and pot_scale_int16 and all(abs(e - round(e)) < 1e-3 for e in exponents):
        # With powers of two, each input is rounded to the output's scale before they meet.
        x, y = (
            rescaled(centred(each, tensor) << 1, 2.0 ** (round(e) - round(exponents[2]) - 1))
            for each, tensor, e in zip((x, y), node.inputs, exponents, strict=False)
        )
        return clamped(function(x, y), output, fused_activation_function)
    scale, bits = _twice_the_larger_scale(node), 15 if x.dtype == INT16 else 20
    total = function(*_on_one_scale(x, y, node, scale, bits))
    scale /= 2**bits * output.step.item()
    return requantized(total, scale, output, fused_activation_function)


@converts("SQUARED_DIFFERENCE", integers=True)
def squared_difference(x: Any, y: Any, *, node: Node) -> Any:
    scale, bits = _twice_the_larger_scale(node), 0 if x.dtype == INT16 else 7
    difference = operator.sub(*_on_one_scale(x, y, node, scale, bits))
    scale = scale**2 / (4**bits * node.output.step.item())
    return requantized(difference * difference, scale, node.output)


def _compare(functions: tuple[Any, ...], x: Any, y: Any, *, node: Node) -> Any:
    return functions[0](*_on_one_scale(x, y, node, 1.0, 8))


convert_each(_add, {"ADD": operator.add, "SUB": operator.sub}, integers=True)
convert_each(_compare, COMPARISONS, integers=True)
