"""From tasks to kernels."""

from collections.abc import Collection, Sequence

from opsx.core.graph import Value
from opsx.kernels.fusion import Fuser
from opsx.kernels.job import Call as Call, Job, Target as Target
from opsx.kernels.joining import join_in_place
from opsx.kernels.layout import Layouts
from opsx.kernels.lowering import Task
from opsx.kernels.rules import Schedule
from opsx.kernels.schedules.fold import emit_folds
from opsx.kernels.schedules.map import emit_map


def generate(tasks: Sequence[Task], outputs: Collection[Value], target: Target) -> list[Call]:
    """Return the launches that compute `outputs`. Those, and the inputs, are row-major."""
    layouts, calls = Layouts(tasks, outputs), []
    tasks = join_in_place(tasks, set(outputs), layouts)
    for group in Fuser(tasks, layouts, target.capabilities).groups({*outputs, *layouts.parts}):
        job = Job(group, layouts, target)
        if group.folds:
            emit_folds(job)
        elif group.anchor and isinstance(group.anchor.rule, Schedule):
            group.anchor.rule.emit(job)
            for call in job.calls[:1]:
                call.operations = group.anchor.rule.operations(job)
        else:
            emit_map(job)
        calls += job.calls
    return calls
