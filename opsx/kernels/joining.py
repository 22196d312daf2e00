"""Concatenation in place: the parts are written straight into the whole."""

from collections import Counter
from collections.abc import Collection, Sequence

from opsx.core.graph import Value
from opsx.kernels.layout import Layouts
from opsx.kernels.lowering import Task
from opsx.kernels.rules import Map, Schedule


def join_in_place(
    tasks: Sequence[Task], outputs: Collection[Value], layouts: Layouts
) -> list[Task]:
    """Return the tasks less the joins whose parts would each end a kernel anyway."""
    uses = Counter(value for task in tasks for value in task.inputs)
    ends_kernel: set[Value] = set()
    remaining = []
    for task in tasks:
        rule, parts = task.rule, task.inputs
        if isinstance(rule, Map) and rule.joins is not None:
            if len(set(parts)) == len(parts) and all(
                part in ends_kernel
                and not (part in outputs or part in layouts.parts or part in layouts.row_major)
                for part in parts
            ):
                layouts.place_parts(task.output, parts, rule.joins)
                ends_kernel.add(task.output)
                continue
        elif isinstance(rule, Schedule):
            if rule.fuses_store:
                ends_kernel.add(task.output)
        elif isinstance(rule, Map):
            is_stored = rule.is_heavy or (rule.cost and uses[task.output] > 1)
            ended = (x in ends_kernel and x.size == task.output.size for x in parts)
            if is_stored or (rule.follows_inputs and any(ended)):
                ends_kernel.add(task.output)
        remaining.append(task)
    return remaining
