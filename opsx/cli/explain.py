"""`opsx explain`."""

from dataclasses import asdict
from typing import Any

import opsx
from opsx.cli.job import Job, describe_device, model_command
from opsx.cli.output import print_json, print_text, progress
from opsx.runtime.executable import Executable
from opsx.runtime.report import report


@model_command
def explain(job: Job) -> None:
    """Show where a model runs and why: its kernels, what each fused, refusals and memory."""
    model, feeds = job.open()
    with progress("Planning"):
        answer = _describe(model, feeds) if job.as_json else opsx.explain(model, feeds)
    (print_json if job.as_json else print_text)(answer)


def _describe(model: opsx.Model, feeds: dict[str, Any]) -> dict[str, Any]:
    parts: list[dict[str, Any]] = []
    for part in model.parts(feeds):
        if not isinstance(part, Executable):
            parts.append({"host_reads_for": part.label})
        elif (segment := report(part)).work:
            parts.append(asdict(segment) | {"peak_bytes": segment.peak_bytes})
    return describe_device(model.device) | {"reason": model.reason, "parts": parts}
