"""The order of each intermediate tensor's axes in memory.

A tensor lies the way that its sources do, so a transpose between two kernels moves nothing. The
order only affects speed: every reader addresses a tensor by its coordinates.
"""

import itertools
from collections.abc import Collection, Sequence

from opsx.core.graph import Value
from opsx.core.sizes import varies
from opsx.core.spec import Shape
from opsx.kernels.index import Index, matching_blocks, ravel
from opsx.kernels.lowering import Task
from opsx.kernels.rules import Map, Order, Schedule


def long_axes(order: Order, shape: Shape) -> Order:
    """Return `order` without the axes of size 1, whose places mean nothing."""
    return tuple(axis for axis in order if varies(shape[axis]) or shape[axis] != 1)


def is_row_major(order: Order, shape: Shape) -> bool:
    axes = long_axes(order, shape)
    return axes == tuple(sorted(axes))


class Layouts:
    def __init__(self, tasks: Sequence[Task], row_major: Collection[Value]) -> None:
        self.row_major = set(row_major)
        self.parts: dict[Value, tuple[Value, int, int]] = {}
        """For a tensor that lies inside another: that one, the axis, and where it starts."""
        self._natural: dict[Value, Order] = {}
        for task in tasks:
            self._natural[task.output] = self._follow(task)
            if isinstance(task.rule, Map) and task.rule.stored:
                self.row_major.add(task.output)

    def natural(self, value: Value) -> Order:
        """Return the order in which `value` is quickest to compute."""
        return self._natural.get(value) or tuple(range(value.ndim))

    def place_parts(self, whole: Value, parts: Sequence[Value], axis: int) -> None:
        start = 0
        for part in parts:
            self.parts[part] = whole, axis, start
            start += part.shape[axis]

    def holder(self, value: Value) -> Value:
        """Return the tensor in whose buffer `value` lies."""
        return self.holder(self.parts[value][0]) if value in self.parts else value

    def address(self, value: Value, at: Sequence[Index]) -> Index:
        if value in self.parts:
            whole, axis, start = self.parts[value]
            return self.address(whole, [*at[:axis], at[axis] + start, *at[axis + 1 :]])
        order = self.stored(value)
        return ravel([at[axis] for axis in order], tuple(value.shape[axis] for axis in order))

    def stored(self, value: Value) -> Order:
        value = self.holder(value)
        return tuple(range(value.ndim)) if value in self.row_major else self.natural(value)

    def _follow(self, task: Task) -> Order:
        rule, output = task.rule, task.output
        if isinstance(rule, Schedule):
            return rule.order([self.stored(value) for value in task.inputs], output.ndim)
        assert isinstance(rule, Map)
        if rule.axes is not None:
            return tuple(map(rule.axes.index, self.stored(task.inputs[0])))
        if rule.flat:
            return _reshaped(self.stored(task.inputs[0]), task.inputs[0].shape, output.shape)
        sources = [
            (long_axes(self.stored(value), value.shape), value)
            for value in (task.inputs[:1] if rule.rereads else task.inputs)
            if value.ndim == output.ndim
        ]
        if not sources:
            return tuple(range(output.ndim))
        _, best = max(sources, key=lambda s: (len(s[0]), not is_row_major(s[0], s[1].shape)))
        order = self.stored(best)
        spans = len(long_axes(order, best.shape)) == len(long_axes(order, output.shape))
        return order if spans or not rule.pointwise else tuple(range(output.ndim))


def _reshaped(order: Order, old: Shape, new: Shape) -> Order:
    """Return the order in which `new` is the same memory as `old`; or row-major, if none is."""
    plain = tuple(range(len(new)))
    if is_row_major(order, old):
        return plain
    place = {axis: at for at, axis in enumerate(long_axes(order, old))}
    blocks: dict[int, range] = {}
    old_start = new_start = 0
    for old_end, new_end in matching_blocks(old, new):
        places = [place[axis] for axis in range(old_start, old_end) if axis in place]
        if any(b != a + 1 for a, b in itertools.pairwise(places)):
            return plain
        if places:
            blocks[places[0]] = range(new_start, new_end)
        old_start, new_start = old_end, new_end
    ordered = [axis for at in sorted(blocks) for axis in blocks[at]]
    return (*(axis for axis in plain if axis not in ordered), *ordered)
