"""Recurrent layers, whose states are variables. Their steps are unrolled."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from opsx.core.errors import ModelError
from opsx.core.spec import Quantization, TensorSpec
from opsx.frontends.limits import MAX_TRIPS
from opsx.frontends.tflite.converter import Node, moves
from opsx.frontends.tflite.integers import NONE, activate, to_real
from opsx.frontends.tflite.products import Layer, by_rows
from opsx.frontends.tflite.tensors import Tensor
from opsx.ops import activations, arithmetic, layout, normalization, reductions, slicing, views

Weights: TypeAlias = Sequence[tuple[Any, Tensor]]
"""Inputs, each with what the file says of it. One that is left out is (None, None)."""
Cell: TypeAlias = tuple[Callable[[Any], Any], Callable[..., Sequence[Any]]]
"""What is done to the inputs of all steps at once, and a step from that and the states."""


def _dense(matrices: Weights, asymmetric: bool) -> Callable[[Any], Any]:
    """Return the product with several matrices at once, as one above the other."""
    present = [(matrix, tensor) for matrix, tensor in matrices if tensor]
    joined, stored = layout.concat([matrix for matrix, _ in present]), present[0][1]
    if stored.is_quantized:
        scales = np.concatenate([np.broadcast_to(t.scale, t.shape[:1]) for _, t in present])
        steps = Quantization(tuple(scales.tolist()), 0, 0)
        stored = replace(stored, spec=TensorSpec(joined.shape, joined.dtype, steps))
    return functools.partial(Layer(by_rows, joined, stored).on_floats, asymmetric=asymmetric)


def _rnn_cell(weights: Weights, options: Mapping[str, Any]) -> Cell:
    asymmetric, activation = options["asymmetric_quantize_inputs"], options["activation"]
    project, recur = _dense(weights[:1], asymmetric), _dense(weights[1:2], asymmetric)
    bias = weights[2][0]
    return lambda x: project(x) + bias, lambda x, h: [activate(x + recur(h), activation)]


def _lstm_cell(weights: Weights, options: Mapping[str, Any]) -> Cell:
    """The gates are input, forget, cell and output. Without the first, it is 1 - forget."""
    asymmetric, activation = options["asymmetric_quantize_inputs"], options["activation"]
    project, recur = _dense(weights[:4], asymmetric), _dense(weights[4:8], asymmetric)
    peepholes = [to_real(*each) for each in weights[8:11]]
    peepholes.insert(2, None)
    biases, norms = [x for x, _ in weights[11:15]], [x for x, _ in weights[17:]] or [None] * 4
    shrink = weights[15][1] and _dense(weights[15:16], asymmetric)
    coupled = weights[0][1] is None

    def bounded(x: Any, bound: float) -> Any:
        return arithmetic.clip(x, -bound, bound) if bound > 0 else x

    def step(x: Any, h: Any, cell: Any) -> list[Any]:
        sums: list[Any] = [*[None] * coupled, *slicing.split(x + recur(h), 4 - coupled, -1)]

        def gate(which: int, cell: Any, function: Any = activations.sigmoid) -> Any:
            total = sums[which]
            total = total if peepholes[which] is None else total + peepholes[which] * cell
            if norms[which] is not None:
                total = normalization.layer_norm(total, total.shape[-1:], norms[which], eps=1e-8)
            return function(total + biases[which])

        keep = gate(1, cell)
        admit = 1 - keep if coupled else gate(0, cell)
        cell = keep * cell + admit * gate(2, cell, lambda x: activate(x, activation))
        cell = bounded(cell, options["cell_clip"])
        h = gate(3, cell) * activate(cell, activation)
        if shrink:
            h = shrink(h) if weights[16][1] is None else shrink(h) + weights[16][0]
            h = bounded(h, options["proj_clip"])
        return [h, cell]

    return project, step


def unroll(
    cell: Cell, x: Any, states: Sequence[Any], time_axis: int, backwards: bool
) -> tuple[Any, Sequence[Any]]:
    if x.ndim == 2:
        y, states = unroll(cell, x[None], states, 0, backwards)
        return y[0], states
    project, step = cell
    if x.shape[time_axis] > MAX_TRIPS:
        raise ModelError(f"it takes more than {MAX_TRIPS} steps.")
    projected = project(views.reshape(x, (-1, x.shape[2])))
    steps = slicing.unstack(views.reshape(projected, (*x.shape[:2], -1)), time_axis)
    order, outputs = -1 if backwards else 1, []
    shapes = [state.shape for state in states]
    states = [views.reshape(state, (x.shape[1 - time_axis], -1)) for state in states]
    for item in steps[::order]:
        states = step(item, *states)
        outputs.append(states[0])
    return layout.stack(outputs[::order], time_axis), list(map(views.reshape, states, shapes))


def _layer(
    make_cell: Callable[[Weights, Mapping[str, Any]], Cell],
    directions: Sequence[tuple[Sequence[int], Sequence[int]]],
    *inputs: Any,
    node: Node,
    fused_activation_function: int = NONE,
    time_major: bool = False,
    merge_outputs: bool = False,
    asymmetric_quantize_inputs: bool = False,
    cell_clip: float = 0,
    proj_clip: float = 0,
) -> Any:
    """Run a cell in each of `directions`: the places of its weights, and those of its states."""
    options = {
        "activation": fused_activation_function,
        "asymmetric_quantize_inputs": asymmetric_quantize_inputs,
        "cell_clip": cell_clip,
        "proj_clip": proj_clip,
    }
    outputs: list[Any] = []
    states: list[Any] = []
    for number, (weights, own) in enumerate(directions):
        cell = make_cell([(inputs[a], node.inputs[a]) for a in weights if a < len(inputs)], options)
        given = [inputs[place] for place in own]
        y, last = unroll(cell, inputs[0], given, int(not time_major), backwards=number == 1)
        outputs.append(y)
        states += last
    return [*([layout.concat(outputs, -1)] if merge_outputs else outputs), *states]


def _lacks(first_extra: int, node: Node, options: Mapping[str, Any]) -> str | None:
    if node.inputs and node.input and node.input.is_quantized:
        return "on quantized inputs"
    if options.get("kernel_type") or options.get("diagonal_recurrent_tensors"):
        return "with a basic kernel or diagonal weights"
    extras = node.inputs[first_extra:]
    return "with auxiliary inputs" if any(each and 0 not in each.shape for each in extras) else None


_LSTM = [([*range(1, 18), *range(20, 24)], (18, 19))]
_LAYERS: dict[str, tuple[Any, Sequence[tuple[Sequence[int], Sequence[int]]]]] = {
    "RNN": (_rnn_cell, [((1, 2, 3), (4,))]),
    "UNIDIRECTIONAL_SEQUENCE_RNN": (_rnn_cell, [((1, 2, 3), (4,))]),
    "BIDIRECTIONAL_SEQUENCE_RNN": (_rnn_cell, [((1, 2, 3), (4,)), ((5, 6, 7), (8,))]),
    "LSTM": (_lstm_cell, _LSTM),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (_lstm_cell, _LSTM),
    "BIDIRECTIONAL_SEQUENCE_LSTM": (
        _lstm_cell,
        [(range(1, 18), (35, 36)), (range(18, 35), (37, 38))],
    ),
}
for _name, (_cell, _directions) in _LAYERS.items():
    _states = [place for _, states in _directions for place in states]
    _used = max(*_states, *(max(weights) for weights, _ in _directions)) + 1
    moves(_name, updates=_states, lacks=functools.partial(_lacks, _used))(
        functools.partial(_layer, _cell, _directions)
    )


@moves("SVDF", updates=[4], lacks=functools.partial(_lacks, 5))
def svdf(
    x: Any,
    features: Any,
    times: Any,
    bias: Any = None,
    state: Any = None,
    *,
    node: Node,
    rank: int,
    fused_activation_function: int,
    asymmetric_quantize_inputs: bool,
) -> Any:
    """Filter each feature over its last few values, and add up each `rank` of them."""
    newest = _dense([(features, node.inputs[1])], asymmetric_quantize_inputs)(x)
    y, state = filter_over_time(newest, state, to_real(times, node.inputs[2]), rank)
    return activate(y if bias is None else y + bias, fused_activation_function), state


def filter_over_time(newest: Any, state: Any, times: Any, rank: int) -> tuple[Any, Any]:
    """Return the sums of an SVDF and its next state."""
    memory = views.reshape(state, (newest.shape[0], *times.shape))
    memory = layout.concat([memory[..., 1:], newest[..., None]], -1)
    terms = views.reshape(memory * times, (newest.shape[0], -1, rank * times.shape[1]))
    return reductions.sum(terms, -1, dtype=terms.dtype), views.reshape(memory, state.shape)
