"""From tasks to kernels."""

from collections.abc import Collection, Hashable, Sequence

from opsx.core.graph import Value
from opsx.kernels import repeats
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
    written: dict[Hashable, tuple[list[Value], list[Call]]] = {}
    for group in Fuser(tasks, layouts, target.capabilities).groups({*outputs, *layouts.parts}):
        key, values = repeats.describe(group, layouts, target)
        if key not in written:
            written[key] = values, _emit(Job(group, layouts, target))
        first_values, first_calls = written[key]
        renamed = dict(zip(first_values, values, strict=True)) | {target.status: target.status}
        fused = list(dict.fromkeys(task.name for task in reversed(group.tasks)))
        calls += repeats.repeated(first_calls, renamed, fused)
    return calls


def _emit(job: Job) -> list[Call]:
    anchor = job.group.anchor
    if job.group.folds:
        emit_folds(job)
    elif anchor and isinstance(anchor.rule, Schedule):
        anchor.rule.emit(job)
        for call in job.calls[:1]:
            call.operations = anchor.rule.operations(job)
    else:
        emit_map(job)
    return job.calls
