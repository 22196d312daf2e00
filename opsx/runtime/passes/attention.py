"""Recognising attention that was written out as products and a softmax."""

import math

from opsx.core.dtypes import FLOAT32
from opsx.core.graph import Node, Value, is_constant
from opsx.core.op import convert
from opsx.core.trace import active, read
from opsx.ops.activations import softmax
from opsx.ops.arithmetic import add, divide, multiply
from opsx.ops.attention import _attend
from opsx.ops.linear import matmul
from opsx.ops.views import swap_last_axes
from opsx.runtime.passes.editor import Editor, split_constant


def recognise_attention(editor: Editor) -> None:
    for node in editor.nodes:
        if node.op is matmul:
            _recognise(editor, node)


def _recognise(editor: Editor, node: Node) -> None:
    weights, value = node.inputs
    normaliser = editor.producer(weights, softmax)
    if normaliser is None or normaliser.attributes["axis"] not in (-1, weights.ndim - 1):
        return
    scores = normaliser.inputs[0]
    masking = editor.producer(scores, add)
    for unmasked, mask in (masking.inputs, masking.inputs[::-1]) if masking else [(scores, None)]:
        unscaled, scale = _peel_factor(editor, unmasked)
        product = editor.producer(unscaled, matmul)
        if product is None or unscaled.shape != scores.shape or 0 in scores.shape:
            continue
        (query, first), (turned, second) = (_peel_factor(editor, x) for x in product.inputs)
        if min(query.ndim, turned.ndim, value.ndim) >= 2:
            key = swap_last_axes(turned)
            factor = convert(active().capture(scale * first * second), FLOAT32)
            result = _attend(
                query, key, value, factor, mask, causal=False, capped=False, blind=math.nan
            )
            return editor.replace(node.outputs[0], result)


def _peel_factor(editor: Editor, value: Value) -> tuple[Value, float]:
    """Return what `value` is a constant multiple of, and that constant."""
    node = editor.producer(value, multiply, divide)
    operands = node and (split_constant(node) if node.op is multiply else node.inputs)
    if not node or not operands or not is_constant(operands[1]) or operands[1].size != 1:
        return value, 1.0
    factor = float(read(operands[1]).item())
    if not 1e-6 < abs(factor) < 1e6 or operands[0].shape != value.shape:
        return value, 1.0
    return operands[0], factor if node.op is multiply else 1 / factor
