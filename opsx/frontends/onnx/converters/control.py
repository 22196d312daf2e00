"""If, Loop and Scan. The host steers them, and each body is compiled once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opsx.core.errors import ModelError
from opsx.core.recipe import shape_data
from opsx.frontends.arguments import Scalar, Untouched, as_number, as_tensor
from opsx.frontends.limits import MAX_TRIPS
from opsx.frontends.loops import looping, spend
from opsx.frontends.onnx.converter import Body, converts
from opsx.ops import indexing, layout
from opsx.ops.checks import as_axis


@converts("If")
def if_(condition: Scalar, *, then_branch: Body, else_branch: Body) -> Any:
    return then_branch() if condition else else_branch()


@converts("Loop")
def loop(
    trips: Untouched = None, condition: Untouched = None, *carried: Untouched, body: Body
) -> Any:
    count = len(carried)
    if len(body.recipe.outputs) <= count:
        raise ModelError(f"its body must give a condition and {count} carried values.")
    rows: list[list[Any]] = [[] for _ in body.recipe.outputs[1 + count :]]
    with looping():
        limit = MAX_TRIPS + 1 if trips is None else as_number(trips)
        # Without a condition, the one that the body gives is ignored.
        if condition is None:
            spend(max(limit, 0))
        for trip in range(limit):
            if condition is not None:
                if not as_number(condition):
                    break
                spend(1)
            going, *results = body(
                np.array(trip, np.int64), shape_data(True, np.dtype(bool)), *carried
            )
            condition = None if condition is None else going
            carried = tuple(results[:count])
            for row, result in zip(rows, results[count:], strict=True):
                row.append(result)
    specs = [spec for _, spec in body.recipe.outputs[1 + count :]]
    return [*carried, *(_stack(row, 0, spec) for row, spec in zip(rows, specs, strict=True))]


def _stack(row: Sequence[Any], axis: int, spec: Any) -> Any:
    if row:
        return layout.stack([as_tensor(item) for item in row], axis)
    if spec is None:
        raise ModelError("it made no trip, and its body does not declare the type of an output.")
    shape = [size if isinstance(size, int) else 0 for size in spec.shape]
    shape.insert(as_axis(axis, len(shape) + 1), 0)
    return np.empty(shape, spec.dtype)


@converts("Scan")
def scan(*inputs: Any, opset: int, **attributes: Any) -> Any:
    if opset >= 9:
        return _scan(inputs, **attributes)
    # Opset 8 has a batch axis in front, and the length of each sequence as its first input.
    lengths, *inputs = inputs  # type: ignore[assignment]
    directions = attributes.pop("directions", ())
    states = len(inputs) - attributes["num_scan_inputs"]
    with looping():
        batches = []
        for at in range(inputs[0].shape[0]):
            own = [_take(x, at, 0) for x in inputs]
            unused = 0 if lengths is None else own[-1].shape[0] - as_number(_take(lengths, at, 0))
            own[states:] = [x[: x.shape[0] - unused] if unused else x for x in own[states:]]
            results = _scan(own, scan_input_directions=directions, **attributes)
            if unused:
                results[states:] = [
                    layout.pad(y, [(0, unused), *[(0, 0)] * (y.ndim - 1)]) for y in results[states:]
                ]
            batches.append(results)
    return [layout.stack(column) for column in zip(*batches, strict=True)]


def _take(x: Any, index: int, axis: int) -> Any:
    return indexing.take(x, np.int64(index), axis)


def _scan(
    inputs: Sequence[Any],
    *,
    body: Body,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
) -> list[Any]:
    count = len(inputs) - num_scan_inputs
    if not 0 <= count < len(inputs):
        raise ModelError(f"it cannot scan {num_scan_inputs} of its {len(inputs)} inputs.")
    carried, zeros = inputs[:count], [0] * num_scan_inputs
    scanned = list(
        zip(inputs[count:], scan_input_axes or zeros, scan_input_directions or zeros, strict=True)
    )
    specs = [spec for _, spec in body.recipe.outputs[count:]]
    rows: list[list[Any]] = [[] for _ in specs]
    with looping():
        lengths = [x.shape[axis] for x, axis, _ in scanned]
        if len(set(lengths)) > 1:
            raise ModelError(f"the inputs that it scans have different lengths: {lengths}.")
        spend(length := lengths[0])
        for trip in range(length):
            items = [_take(x, length - 1 - trip if back else trip, a) for x, a, back in scanned]
            results = body(*carried, *items)
            carried = results[:count]
            for row, result in zip(rows, results[count:], strict=True):
                row.append(result)
    zeros = [0] * len(rows)
    stacks = zip(
        rows, scan_output_axes or zeros, scan_output_directions or zeros, specs, strict=True
    )
    return [
        *carried,
        *(_stack(row[:: -1 if back else 1], a, spec) for row, a, back, spec in stacks),
    ]
