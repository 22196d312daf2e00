"""Recurrent layers on int8, with 16-bit gates and memories."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from opsx.core.dtypes import INT8, INT16, INT32, LIMITS, DType
from opsx.core.spec import Quantization, TensorSpec
from opsx.frontends.arguments import as_tensor
from opsx.frontends.shapes import cast
from opsx.frontends.tflite.converter import Node, converts
from opsx.frontends.tflite.converters.recurrent import filter_over_time, unroll
from opsx.frontends.tflite.gates import sigmoid_table, tanh_table
from opsx.frontends.tflite.integers import requantized, rescaled
from opsx.frontends.tflite.products import Layer, by_rows
from opsx.frontends.tflite.tensors import Tensor
from opsx.ops import arithmetic, indexing, layout, slicing

_GATE_STEP = 2.0**-12


def _within(x: Any, dtype: DType, bound: int = 0) -> Any:
    """Clamp int32 to the range of `dtype`, or to a positive `bound`."""
    most = min(bound, LIMITS[dtype][1])
    return arithmetic.clip(x, *((-most, most) if bound > 0 else LIMITS[dtype]))


def _through(table: Any, x: Any) -> Any:
    return cast(indexing.pick_slices(as_tensor(table), _within(x, INT16) + 2**15, 0), INT32)


def _shifted(x: Any, count: int) -> Any:
    """Divide by `2**count`, with ties away from zero."""
    return (x + (x >> 31) + 2 ** (count - 1)) >> count


def _other_lstm(node: Node, options: Mapping[str, Any]) -> str | None:
    plain = len(node.intermediates) == 5 and node.input.dtype == INT8
    if not plain or any(node.inputs[20:]) or options.get("diagonal_recurrent_tensors"):
        return "on integers, other than int8 with 16-bit gates and no layer norm"
    return None


@converts(
    "LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM", integers=True, updates=(18, 19), lacks=_other_lstm
)
def lstm(
    *inputs: Any, node: Node, time_major: bool = False, cell_clip: float = 0, proj_clip: float = 0
) -> Any:
    stored, inner = node.inputs, node.intermediates[4]
    if inputs[16] is not None:
        # Before a projection LiteRT subtracts the zero point, which shows where values saturate.
        steps = Quantization(inner.step.item(), -inner.zero.item())
        inner = replace(inner, spec=TensorSpec((), INT8, steps))
    state, cell_step = stored[18], stored[19].step.item()
    whole_bits = 15 + round(math.log2(cell_step))
    if not 0 <= whole_bits <= 6:
        raise ValueError(f"the cell's scale must be from 2**-15 to 2**-9, not {cell_step}")
    gates = range(inputs[1] is None, 4)

    def all_gates(x: Any, source: Tensor, first: int, biased: bool) -> Any:
        weights = layout.concat([inputs[first + gate] for gate in gates])
        bias = layout.concat([inputs[12 + gate] for gate in gates]) if biased else None
        steps = [stored[first + gate].step.item() for gate in gates]
        scales = np.repeat(steps, weights.shape[0] // len(gates)) * source.step / _GATE_STEP
        return rescaled(Layer(by_rows, weights, stored[first + 1], bias).sums(x, source), scales)

    def step(x: Any, h: Any, cell: Any) -> list[Any]:
        sums = _within(x + all_gates(h, state, 5, biased=False), INT16)
        parts = dict(zip(gates, slicing.split(sums, len(gates), -1), strict=True))

        def gate(which: int, peephole: int, cell: Any) -> Any:
            total = parts[which]
            if inputs[peephole] is not None:
                scale = 2.0 ** (whole_bits - 15) * stored[peephole].step / _GATE_STEP
                total = total + rescaled(cell * inputs[peephole], scale)
            return _through(sigmoid_table(), total)

        cell = cast(cell, INT32)
        keep = gate(1, 10, cell)
        admit = gate(0, 9, cell) if 0 in gates else 32767 - keep
        added = _shifted(admit * _through(tanh_table(3), parts[2]), 15 + whole_bits)
        cell = _within(_shifted(keep * cell, 15) + added, INT16, int(cell_clip / cell_step))
        h = gate(3, 11, cell) * _through(tanh_table(whole_bits), cell)
        h = _within(rescaled(h, 2.0**-30 / inner.step) + inner.zero, INT8)
        if inputs[16] is not None:
            projection = Layer(by_rows, inputs[16], stored[16], inputs[17])
            h = rescaled(projection.sums(cast(h, INT8), inner), projection.scale(inner, state))
            h = _within(h + state.zero, INT8, int(proj_clip / state.step.item()))
        return [cast(h, INT8), cast(cell, INT16)]

    def project(x: Any) -> Any:
        return cast(_within(all_gates(x, node.input, 1, biased=True), INT16), INT16)

    y, states = unroll((project, step), inputs[0], inputs[18:20], int(not time_major), False)
    return y, *states


@converts("SVDF", integers=True, updates=[4])
def svdf(
    x: Any, features: Any, times: Any, bias: Any = None, state: Any = None, *, node: Node, rank: int
) -> Any:
    """LiteRT leaves the fused activation to the range of the output."""
    layer, memory = Layer(by_rows, features, node.inputs[1]), node.inputs[4]
    newest = requantized(layer.sums(x, node.input), layer.scale(node.input, memory), memory)
    y, state = filter_over_time(newest, state, cast(times, INT32), rank)
    scale = memory.step * node.inputs[2].step / node.output.step
    return requantized(y if bias is None else y + bias, scale, node.output), state
