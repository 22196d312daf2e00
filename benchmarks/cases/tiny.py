"""Cached calls on tiny tensors, which measure the cost of a call."""

import dataclasses

import opsx
from benchmarks.case import Setup
from benchmarks.cases.elementwise import prelu
from benchmarks.cases.reductions import reduction

SHAPE = 4, 16


def cases(scale):
    for case, op, options in [
        (prelu("tiny", SHAPE), opsx.prelu, {}),
        (reduction("sum", "tiny", SHAPE, 1), opsx.sum, {"axis": 1}),
    ]:
        plan = Setup(lambda *inputs, op=op, options=options: opsx.configure(op, *inputs, **options))
        yield dataclasses.replace(case, name=f"eager {case.name}", kind="eager")
        forms = case.forms | {"opsx": plan}
        yield dataclasses.replace(case, name=f"plan {case.name}", kind="plan", forms=forms)
