"""Keeping work in integers where a graph only puts `dequantize` and `quantize` around it.

Nodes are visited in order. Each `dequantize` moves past the operators that only pick elements,
until it meets a product, which then runs on the integers, or a `quantize` that undoes it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from opsx.core.dtypes import FLOAT32, INT32, DType
from opsx.core.graph import Node, Value, is_constant
from opsx.core.op import convert
from opsx.core.trace import read
from opsx.ops import indexing, layout, pooling, slicing, views
from opsx.ops.activations import relu, relu6
from opsx.ops.arithmetic import add, clip
from opsx.ops.centred import _centred_conv, _centred_matmul, quantize_sums
from opsx.ops.convolution import conv1d, conv2d, conv3d
from opsx.ops.linear import linear, matmul
from opsx.ops.quantization import dequantize, quantize
from opsx.ops.views import reshape, transpose
from opsx.runtime.passes.editor import Editor

_PICKERS = (
    *(views.reshape, views.transpose, layout.squeeze, layout.expand_dims),
    *(layout.space_to_depth, layout.depth_to_space),
    *(slicing.getitem, slicing.strided_slice, slicing.split, indexing.gather),
    *(pooling.max_pool1d, pooling.max_pool2d, pooling.max_pool3d),
)
"""Each of their results is one of the elements of `x`, whatever the positive scale."""
_CONVOLUTIONS = (conv1d, conv2d, conv3d)
_BOUNDS: dict[Any, tuple[Any, Any]] = {relu: (0.0, None), relu6: (0.0, 6.0)}
_LARGEST_TERM = 255 * 255
_MOST_TERMS = 2**31 // _LARGEST_TERM


@dataclass(frozen=True)
class Quantized:
    """The arguments of a `dequantize`. The scale and the zero point are scalars, or vectors."""

    steps: Any
    scale: Any
    zero: Any
    axis: int | None

    def real(self, steps: Any, axis: int | None = None) -> Any:
        return dequantize(steps, self.scale, self.zero, axis=axis)

    def has(self, scale: Value, zero: Value, dtype: DType) -> bool:
        """Tell whether `quantize` with these arguments is sure to give the same steps back."""
        if self.axis is not None or dtype != self.steps.dtype or dtype.itemsize > 2:
            return False
        return _is_ordinary(scale) and all(map(_same, (scale, zero), (self.scale, self.zero)))


@dataclass(frozen=True)
class Sums:
    """A product's exact sums, and the scale of one step, which broadcasts against them."""

    product: Any
    """Gives the sums for an int32 bias, or None."""
    bias: Any
    scale: Any
    terms: int


def _same(a: Value, b: Value) -> bool:
    return is_constant(a) and is_constant(b) and np.array_equal(read(a), read(b))


def _is_ordinary(scale: Value) -> bool:
    """Tell whether a scale is positive, and so far from float32's limits that none is met."""
    return is_constant(scale) and bool(np.all((read(scale) > 2.0**-60) & (read(scale) < 2.0**60)))


def keep_quantized(editor: Editor) -> None:
    if any(node.op is dequantize for node in editor.all_nodes):
        rewriter = _Rewriter(editor)
        for node in editor.all_nodes:
            rewriter.visit(node)


class _Rewriter:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._sums: dict[Value, Sums] = {}
        self._rewrites: dict[Any, Callable[[Node], Any]] = {
            **dict.fromkeys(_PICKERS, self._pick_steps),
            **dict.fromkeys((*_CONVOLUTIONS, linear, matmul), self._multiply_steps),
            layout.concat: self._join_steps,
            add: self._add_bias,
            quantize: self._requantize,
        }

    def _made_by(self, value: Value | None, *ops: Any) -> Node | None:
        node = None if value is None else value.node
        return node if node and node.op in ops and not self._editor.is_claimed(node) else None

    def _quantized(self, value: Value | None) -> Quantized | None:
        node = self._made_by(value, dequantize)
        if node is None or node.outputs[0].dtype != FLOAT32:
            return None
        steps, *parameters = node.inputs
        rank = max(parameter.ndim for parameter in parameters)
        scale, zero = (reshape(p, p.size) if p.ndim else p for p in parameters)
        return Quantized(steps, scale, zero, steps.ndim - rank if rank else None)

    def visit(self, node: Node) -> None:
        rewrite = self._rewrites.get(node.op)
        found = rewrite(node) if rewrite and not self._editor.is_claimed(node) else None
        if found is not None:
            results = found if isinstance(found, tuple) else (found,)
            for old, new in zip(node.outputs, results, strict=True):
                self._editor.replace(old, new)

    def _pick_steps(self, node: Node) -> Any:
        x = self._quantized(node.inputs[0])
        if x is None or not _is_ordinary(x.scale) or node.attributes.get("return_indices"):
            return None
        arguments = dict(node.arguments or node.attributes, x=x.steps)
        if x.axis is None:
            picked = node.op(**arguments)
            return tuple(map(x.real, picked)) if isinstance(picked, tuple) else x.real(picked)
        if node.op is transpose:
            return x.real(node.op(**arguments), node.attributes["axes"].index(x.axis))
        return None

    def _join_steps(self, node: Node) -> Any:
        first, *others = parts = [self._quantized(x) for x in node.inputs]
        if first is None or first.axis is not None:
            return None
        if not all(x and x.has(first.scale, first.zero, first.steps.dtype) for x in others):
            return None
        return first.real(layout.concat([x.steps for x in parts if x], **node.attributes))

    def _multiply_steps(self, node: Node) -> Any:
        (source, weights, *given), result = node.inputs, node.outputs[0]
        x, weight, bias = self._quantized(source), self._quantized(weights), (*given, None)[0]
        outputs = weights.ndim - 1 if node.op is matmul else 0
        if weight is None or result.dtype != FLOAT32 or weight.steps.dtype.itemsize != 1:
            return None
        if weight.axis not in (None, outputs) or min(source.ndim, weights.ndim) < 2:
            return None
        terms = math.prod(weights.shape[1:]) if node.op in _CONVOLUTIONS else source.shape[-1]
        if x and (x.axis is not None or x.steps.dtype.itemsize != 1 or terms > _MOST_TERMS):
            x = None  # Only the weights stay integers.
        if x is None and not is_constant(weight.steps):
            return None
        steps, zero = (x.steps, x.zero) if x else (source, None)
        by_output = (-1, *[1] * (result.ndim - 2)) if node.op in _CONVOLUTIONS else (-1,)

        def product(bias: Any) -> Any:
            if node.op in _CONVOLUTIONS:
                return _centred_conv(
                    steps, weight.steps, zero, weight.zero, bias, **node.attributes
                )
            matrix = weight.steps if node.op is matmul else transpose(weight.steps)
            return _centred_matmul(steps, matrix, zero, weight.zero, bias)

        scale = reshape(weight.scale * x.scale if x else weight.scale, by_output)
        if x:
            sums = Sums(product, None, scale, terms)
            if (whole := sums if bias is None else self._with_bias(sums, bias)) is not None:
                return self._scaled(result, whole)
        y = convert(product(None), FLOAT32) * scale
        return y if bias is None else y + reshape(bias, by_output)

    def _with_bias(self, sums: Sums, bias: Value) -> Sums | None:
        """Add a bias to the sums, if it is an integer for each output, in steps of their size."""
        given = self._quantized(bias)
        if sums.bias is not None or given is None or given.steps.dtype != INT32 or bias.ndim != 1:
            return None
        if not all(map(is_constant, (given.steps, given.scale, given.zero, sums.scale))):
            return None
        largest = np.abs(read(given.steps).astype(np.int64)).max(initial=0)
        if read(given.zero).any() or sums.terms * _LARGEST_TERM >= 2**31 - int(largest):
            return None
        alike = np.allclose(read(given.scale), read(sums.scale).ravel(), rtol=1e-6, atol=0)
        return Sums(sums.product, given.steps, sums.scale, sums.terms) if alike else None

    def _scaled(self, result: Value, sums: Sums) -> Any:
        self._sums[result] = sums
        return convert(sums.product(sums.bias), FLOAT32) * sums.scale

    def _add_bias(self, node: Node) -> Any:
        """Gemm, and MatMul with Add, give their bias apart."""
        for total, bias in node.inputs, node.inputs[::-1]:
            sums = self._sums.get(total)
            fits = sums and sums.scale.ndim == 1 and bias.shape == total.shape[-1:]
            if sums and fits and (whole := self._with_bias(sums, bias)):
                return self._scaled(node.outputs[0], whole)
        return None

    def _requantize(self, node: Node) -> Any:
        x, scale, zero = node.inputs
        if scale.ndim or zero.ndim or node.attributes["rounding"] != "even":
            return None
        steps = self._as_steps(x, scale, zero, node.attributes["dtype"])
        return None if steps is None else reshape(steps, steps.shape)

    def _as_steps(self, x: Value, scale: Value, zero: Value, dtype: DType) -> Any:
        """Return `quantize` of `x` without computing `x`, if there is a way."""
        if (source := self._quantized(x)) and source.has(scale, zero, dtype):
            return source.steps
        if not _is_ordinary(scale):
            return None
        if (sums := self._sums.get(x)) and _is_ordinary(sums.scale):
            return quantize_sums(sums.product(sums.bias), sums.scale / scale, zero, dtype)
        if node := self._made_by(x, relu, relu6, clip):
            bounds = _BOUNDS.get(node.op) or (node.arguments["min"], node.arguments["max"])
            is_plain = all(
                is_constant(b) and not b.ndim and not np.isnan(read(b)) for b in node.inputs[1:]
            )
            steps = self._as_steps(node.inputs[0], scale, zero, dtype) if is_plain else None
            if steps is not None:
                # Rounding keeps the order, so it can come first.
                return clip(
                    steps, *(b if b is None else quantize(b, scale, zero, dtype) for b in bounds)
                )
        elif node := self._made_by(x, layout.concat):
            found = [self._as_steps(part, scale, zero, dtype) for part in node.inputs]
            parts = zip(found, node.inputs, strict=True)
            steps = [quantize(x, scale, zero, dtype) if q is None else q for q, x in parts]
            return layout.concat(steps, **node.attributes)
        return None
