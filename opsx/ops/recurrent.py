"""Recurrent layers, with ONNX's layout of weights and order of gates.

All steps' inputs are projected by one matrix product. The steps are then unrolled, with both
directions in each, so a new sequence length is traced again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from opsx.core.dtypes import INT64
from opsx.core.errors import ArgumentError
from opsx.core.op import Array, Number, Operand, convert, op
from opsx.ops.activations import elu, leaky_relu, relu, sigmoid, softplus
from opsx.ops.arithmetic import maximum, minimum
from opsx.ops.checks import require_choice, require_kind
from opsx.ops.creation import arange, full
from opsx.ops.layout import concat, stack
from opsx.ops.selection import where
from opsx.ops.transcendental import tanh
from opsx.ops.views import broadcast_to, reshape, transpose

__all__ = ["gru", "lstm", "rnn"]

Activations: TypeAlias = Sequence[str | Sequence[Any]] | None
State: TypeAlias = tuple[Any, ...]

# Each is a lambda, whose defaults tell how many numbers it takes.
_ACTIVATIONS: dict[str, Any] = {
    "relu": lambda x: relu(x),
    "tanh": lambda x: tanh(x),
    "sigmoid": lambda x: sigmoid(x),
    "affine": lambda x, alpha=1.0, beta=0.0: alpha * x + beta,
    "leaky_relu": lambda x, alpha=0.01: leaky_relu(x, alpha),
    "thresholded_relu": lambda x, alpha=1.0: where(x > alpha, x, 0),
    "scaled_tanh": lambda x, alpha=1.0, beta=1.0: alpha * tanh(beta * x),
    "hard_sigmoid": lambda x, alpha=0.2, beta=0.5: minimum(maximum(alpha * x + beta, 0), 1),
    "elu": lambda x, alpha=1.0: elu(x, alpha),
    "softsign": lambda x: x / (1 + abs(x)),
    "softplus": lambda x: softplus(x),
}
_BACKWARDS = {"forward": (False,), "reverse": (True,), "bidirectional": (False, True)}


@dataclass(frozen=True)
class _Layer:
    """The checked arguments that all three layers share."""

    x: Any
    backwards: tuple[bool, ...]
    lengths: Any
    hidden: int
    batch_first: bool

    def state(self, name: str, given: Any) -> Any:
        """Return an initial state as (directions, batch, hidden)."""
        shape = (len(self.backwards), self.x.shape[1], self.hidden)
        if given is None:
            return full(shape, 0, self.x.dtype)
        if self.batch_first:
            _require_shape(name, given, (shape[1], shape[0], shape[2]))
            return transpose(given, (1, 0, 2))
        _require_shape(name, given, shape)
        return given

    def run(
        self, w: Any, bias: Any, state: State, step: Callable[[Any, State], State]
    ) -> tuple[Any, ...]:
        """Return the first state after each step, and the last states."""
        steps, batch, size = self.x.shape
        inputs = reshape(self.x, (steps * batch, size)) @ transpose(w, (0, 2, 1))
        inputs = inputs if bias is None else inputs + bias
        inputs = self._oriented(reshape(inputs, (w.shape[0], steps, batch, w.shape[1])))
        if self.lengths is not None:
            running = reshape(arange(steps), (steps, 1, 1)) < reshape(self.lengths, (batch, 1))
            running = self._oriented(broadcast_to(running, (w.shape[0], steps, batch, 1)))
        outputs = []
        for time in range(steps):
            new = step(inputs[:, time], state)
            if self.lengths is None:
                outputs.append(new[0])
            else:
                outputs.append(where(running[:, time], new[0], 0))
                new = tuple(where(running[:, time], *pair) for pair in zip(new, state, strict=True))
            state = new
        y = self._oriented(stack(outputs, axis=1)) if outputs else state[0][:, None][:, :0]
        if self.batch_first:
            return transpose(y, (2, 1, 0, 3)), *(transpose(last, (1, 0, 2)) for last in state)
        return transpose(y, (1, 0, 2, 3)), *state

    def _oriented(self, x: Any) -> Any:
        """Reverse time, the second axis, in the directions that run backwards."""
        if len(self.backwards) == 2:
            return concat([x[:1], x[1:, ::-1]], axis=0)
        return x[:, ::-1] if self.backwards[0] else x


def _require_shape(name: str, array: Any, shape: tuple[int, ...]) -> None:
    if array is not None and array.shape != shape:
        raise ArgumentError(f"{name} must have the shape {shape}, not {array.shape}.")


def _layer(
    gates: int, x: Any, w: Any, r: Any, bias: Any, lengths: Any, direction: str, batch_first: bool
) -> _Layer:
    require_kind("f", x=x)
    require_choice("direction", direction, _BACKWARDS)
    if x.ndim != 3 or r.ndim != 3:
        raise ArgumentError(f"x and r must have 3 axes, not the shapes {x.shape} and {r.shape}.")
    x = transpose(x, (1, 0, 2)) if batch_first else x
    directions, hidden = len(_BACKWARDS[direction]), r.shape[2]
    _require_shape("w", w, (directions, gates * hidden, x.shape[2]))
    _require_shape("r", r, (directions, gates * hidden, hidden))
    _require_shape("bias", bias, (directions, 2 * gates * hidden))
    if lengths is not None:
        require_kind("iu", lengths=lengths)
        _require_shape("lengths", lengths, (x.shape[1],))
        lengths = convert(lengths, INT64)
    return _Layer(x, _BACKWARDS[direction], lengths, hidden, bool(batch_first))


def _parts(x: Any, count: int) -> list[Any]:
    size = x.shape[-1] // count
    return [x[..., part * size : (part + 1) * size] for part in range(count)]


def _summed(bias: Any) -> Any:
    if bias is None:
        return None
    of_inputs, of_state = _parts(bias[:, None], 2)
    return of_inputs + of_state


def _activation(choice: Any) -> Callable[[Any], Any]:
    name, *numbers = choice if isinstance(choice, tuple) and choice else (choice,)
    require_choice("an activation", name, _ACTIVATIONS)
    function = _ACTIVATIONS[name]
    if len(numbers) > (most := len(function.__defaults__ or ())):
        raise ArgumentError(f"the activation {name!r} takes {most} numbers, not {len(numbers)}.")
    return lambda x: function(x, *numbers)


def _activations(layer: _Layer, given: Any, *defaults: str) -> list[Callable[[Any], Any]]:
    """Return one function for each of `defaults`, of values whose first axis is the direction."""
    given, count = defaults if given is None else given, len(defaults)
    if not isinstance(given, tuple) or len(given) not in (count, count * len(layer.backwards)):
        raise ArgumentError(f"activations must be a list of {count} per direction, not {given!r}.")

    def joined(choices: Sequence[Any]) -> Callable[[Any], Any]:
        forward, backward = _activation(choices[0]), _activation(choices[-1])
        if choices[0] == choices[-1]:
            return forward
        return lambda x: concat([forward(x[:1]), backward(x[1:])], axis=0)

    return [joined(given[place::count]) for place in range(count)]


def _bounded(x: Any, bound: Any) -> Any:
    if bound is None:
        return x
    bound = convert(bound, x.dtype)
    return minimum(maximum(x, -bound), bound)


@op(widens=True)
def rnn(
    x: Operand,
    w: Operand,
    r: Operand,
    bias: Operand | None = None,
    lengths: Array | None = None,
    initial_h: Operand | None = None,
    *,
    direction: str = "forward",
    activations: Activations = None,
    clip: Number | None = None,
    batch_first: bool = False,
) -> tuple[Any, ...]:
    """Run `h = tanh(x[t] @ w.T + h @ r.T + biases)` over time. Return every `h`, and the last.

    `direction` is "forward", "reverse" or "bidirectional". With D directions, `x` is (T, batch,
    size), `w` (D, hidden, size), `r` (D, hidden, hidden), and `bias` (D, 2 * hidden): the bias of
    `w`, then that of `r`. States are (D, batch, hidden), and the first result is (T, D, batch,
    hidden). With `batch_first` the batch axis leads in `x`, the states and the results.

    Sequence `b` has `lengths[b]` steps; its later outputs are 0. `clip` bounds the magnitude of
    each gate's input. `activations` replaces the functions, once or for each direction. Each is
    "relu", "tanh", "sigmoid", "softsign", "softplus", "leaky_relu", "thresholded_relu", "elu",
    "affine", "scaled_tanh" or "hard_sigmoid", or a tuple of a name, its alpha and its beta.
    """
    layer = _layer(1, x, w, r, bias, lengths, direction, batch_first)
    (activate,) = _activations(layer, activations, "tanh")
    r = transpose(r, (0, 2, 1))

    def step(inputs: Any, state: State) -> State:
        return (activate(_bounded(state[0] @ r + inputs, clip)),)

    return layer.run(w, _summed(bias), (layer.state("initial_h", initial_h),), step)


@op(widens=True)
def gru(
    x: Operand,
    w: Operand,
    r: Operand,
    bias: Operand | None = None,
    lengths: Array | None = None,
    initial_h: Operand | None = None,
    *,
    direction: str = "forward",
    activations: Activations = None,
    clip: Number | None = None,
    batch_first: bool = False,
    linear_before_reset: bool = False,
) -> tuple[Any, ...]:
    """Run a gated recurrent unit over time. Return every hidden state, and the last.

    The arguments are those of `rnn`, with three gates in `w`, `r` and `bias`: update, reset and
    candidate. `activations` defaults to ("sigmoid", "tanh"). With `linear_before_reset`, as in
    PyTorch, the reset gate scales the state's product with `r` instead of the state.
    """
    layer = _layer(3, x, w, r, bias, lengths, direction, batch_first)
    gate, activate = _activations(layer, activations, "sigmoid", "tanh")
    r, cut = transpose(r, (0, 2, 1)), 2 * layer.hidden
    r_gates, r_candidate = (r, None) if linear_before_reset else (r[..., :cut], r[..., cut:])
    if linear_before_reset and bias is not None:
        input_bias, state_bias = _parts(bias[:, None], 2)
    else:
        input_bias, state_bias = _summed(bias), None

    def step(inputs: Any, state: State) -> State:
        (h,) = state
        products = h @ r_gates if state_bias is None else h @ r_gates + state_bias
        gates = _parts(_bounded(products[..., :cut] + inputs[..., :cut], clip), 2)
        update, reset = map(gate, gates)
        past = reset * products[..., cut:] if linear_before_reset else (reset * h) @ r_candidate
        candidate = activate(_bounded(past + inputs[..., cut:], clip))
        return ((1 - update) * candidate + update * h,)

    return layer.run(w, input_bias, (layer.state("initial_h", initial_h),), step)


@op(widens=True)
def lstm(
    x: Operand,
    w: Operand,
    r: Operand,
    bias: Operand | None = None,
    lengths: Array | None = None,
    initial_h: Operand | None = None,
    initial_c: Operand | None = None,
    peepholes: Operand | None = None,
    *,
    direction: str = "forward",
    activations: Activations = None,
    clip: Number | None = None,
    batch_first: bool = False,
    input_forget: bool = False,
) -> tuple[Any, ...]:
    """Run a long short-term memory over time. Return every hidden state, the last, and its cell.

    The arguments are those of `rnn`, with four gates in `w`, `r` and `bias`: input, output, forget
    and candidate. `peepholes` (D, 3 * hidden) weigh the cell into the first three. `activations`
    defaults to ("sigmoid", "tanh", "tanh"), for the gates, the candidate and the output. With
    `input_forget`, the forget gate is one minus the input gate.
    """
    layer = _layer(4, x, w, r, bias, lengths, direction, batch_first)
    _require_shape("peepholes", peepholes, (w.shape[0], 3 * layer.hidden))
    gate, activate, squash = _activations(layer, activations, "sigmoid", "tanh", "tanh")
    r = transpose(r, (0, 2, 1))
    peeps = None if peepholes is None else _parts(peepholes[:, None], 3)

    def step(inputs: Any, state: State) -> State:
        h, cell = state
        sums = _parts(h @ r + inputs, 4)

        def opened(which: int, cell: Any) -> Any:
            total = sums[which] if peeps is None else sums[which] + peeps[which] * cell
            return gate(_bounded(total, clip))

        admit = opened(0, cell)
        keep = 1 - admit if input_forget else opened(2, cell)
        cell = keep * cell + admit * activate(_bounded(sums[3], clip))
        return opened(1, cell) * squash(cell), cell

    state = layer.state("initial_h", initial_h), layer.state("initial_c", initial_c)
    return layer.run(w, _summed(bias), state, step)
