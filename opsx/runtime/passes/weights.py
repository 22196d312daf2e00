"""Moving work into the constant weights of convolutions and matrix products."""

from dataclasses import dataclass
from typing import Any

from opsx.core.graph import Node, Value, is_constant
from opsx.core.sizes import varies
from opsx.core.trace import read
from opsx.ops.arithmetic import add, multiply
from opsx.ops.convolution import conv1d, conv2d, conv3d
from opsx.ops.layout import concat
from opsx.ops.linear import linear, matmul
from opsx.ops.normalization import batch_norm
from opsx.ops.views import _region, reshape, transpose
from opsx.runtime.passes.editor import Editor, split_constant

_LAYERS = (conv1d, conv2d, conv3d, linear, matmul)


@dataclass(frozen=True)
class Layer:
    """A node whose constant `weight` and `bias` have an entry for each output channel."""

    node: Node
    x: Value
    weight: Any
    bias: Any

    @property
    def axis(self) -> int:
        return self.x.ndim - 1 if self.node.op in (linear, matmul) else 1

    def having(self, weight: Any, bias: Any) -> Any:
        if self.node.op is matmul:
            return linear(self.x, weight, bias)
        function: Any = self.node.op
        return function(self.x, weight, bias, **self.node.attributes)


def _as_layer(node: Node | None) -> Layer | None:
    if node is None or node.op not in _LAYERS or not all(map(is_constant, node.inputs[1:])):
        return None
    x, weight, bias = (*node.inputs, None)[:3]
    assert x is not None
    assert weight is not None
    if node.op is matmul:
        return Layer(node, x, transpose(weight), None) if weight.ndim == 2 else None
    return Layer(node, x, weight, bias)


def _by_channel(constant: Value, layer: Layer) -> Any:
    """Return a constant as a vector, if it varies along the layer's channels and nothing else."""
    channels, after = layer.weight.shape[0], layer.x.ndim - 1 - layer.axis
    fits = constant.size == channels and constant.shape[-1 - after :] == (channels, *[1] * after)
    return reshape(constant, channels) if fits else None


def _is_moderate(scale: Any) -> bool:
    """Tell whether weights can take these factors. Infinite ones would add up to NaN."""
    return bool((abs(read(scale)) < 2**32).all())


def _scaled(weight: Any, scale: Any) -> Any:
    return weight * reshape(scale, (scale.size, *[1] * (weight.ndim - 1)))


def fold_into_weights(editor: Editor) -> None:
    """Fold batch norms, and constant factors and terms by channel, into the layer before."""
    for node in editor.nodes:
        if node.op is batch_norm:
            _fold_batch_norm(editor, node)
        elif node.op in (add, multiply) and (operands := split_constant(node)):
            layer = _as_layer(editor.producer(operands[0], *_LAYERS))
            if layer is None or (vector := _by_channel(operands[1], layer)) is None:
                continue
            if node.op is add:
                changed = layer.weight, vector if layer.bias is None else layer.bias + vector
            elif _is_moderate(vector):
                bias = None if layer.bias is None else layer.bias * vector
                changed = _scaled(layer.weight, vector), bias
            else:
                continue
            editor.replace(node.outputs[0], layer.having(*changed))


def _fold_batch_norm(editor: Editor, node: Node) -> None:
    layer, given = _as_layer(editor.producer(node.inputs[0], *_LAYERS)), node.arguments
    if layer is None or layer.axis != 1 or given["running_mean"] is None:
        return
    if all(map(is_constant, node.inputs[1:])):
        scale = (given["running_var"] + given["eps"]) ** -0.5
        scale = scale if given["weight"] is None else scale * given["weight"]
        if not _is_moderate(scale):
            return
        shift = ((0 if layer.bias is None else layer.bias) - given["running_mean"]) * scale
        shift = shift if given["bias"] is None else shift + given["bias"]
        editor.replace(node.outputs[0], layer.having(_scaled(layer.weight, scale), shift))


def merge_siblings(editor: Editor) -> None:
    """Make one wide product of those that share their input, as queries, keys and values do."""
    families: dict[tuple[int, bool], list[Layer]] = {}
    for node in editor.nodes:
        if (
            node.op in (linear, matmul)
            and (layer := _as_layer(node))
            and not varies(layer.x.shape[-1])
        ):
            families.setdefault((id(layer.x), layer.bias is None), []).append(layer)
    for (_, unbiased), layers in families.items():
        if len(layers) < 2:
            continue
        bias = None if unbiased else concat([layer.bias for layer in layers])
        wide = linear(layers[0].x, concat([layer.weight for layer in layers]), bias)
        start = 0
        for layer in layers:
            (result,) = layer.node.outputs
            editor.replace(result, _region(wide, (*[0] * layer.axis, start), result.shape))
            start += result.shape[-1]
