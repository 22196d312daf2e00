"""`opsx check`."""

from dataclasses import asdict
from typing import Annotated

import typer

import opsx
from opsx.cli.failures import Exit
from opsx.cli.job import Job, describe_device, model_command
from opsx.cli.output import print_json, print_table, print_text, progress
from opsx.runtime.divergence import HALF_TOLERANCE, TOLERANCE, Comparison, Difference, compare

Tolerance = Annotated[
    float | None,
    typer.Option(
        min=0,
        help=f"The greatest relative error. Default: {TOLERANCE}; in float16, {HALF_TOLERANCE}.",
    ),
]
Every = Annotated[bool, typer.Option("--all", help="List every node.")]

_MOST_LISTED, _LONGEST_NAME = 10, 70


@model_command
def check(job: Job, tolerance: Tolerance = None, every: Every = False) -> None:
    """Compare a device with ref node by node, and name the first node that diverges."""
    model, feeds = job.open()
    if model.device.backend == "ref":
        raise opsx.UnsupportedError(
            "the model is on ref, which is the judge. Choose another device with --device; "
            "`opsx devices` lists them, and says how to get a driver."
        )
    with progress(f"Comparing {model.device} with ref") as update:
        found = compare(model, feeds, tolerance, update)
    if job.as_json:
        first = found.first_divergent
        verdict = {"agrees": found.agrees, "first_divergent": first and first.name}
        print_json(describe_device(model.device) | verdict | asdict(found))
    else:
        divergent = [node for node in found.nodes if not node.agrees][:_MOST_LISTED]
        worst = sorted(found.nodes, key=lambda node: -node.error)[:1]
        nodes = found.nodes if every else divergent or worst
        role = "node" if every or divergent else "worst node"
        rows = [*(_row(role, x) for x in nodes), *(_row("output", x) for x in found.outputs)]
        print_table(("", "Name", "Result", "Error", ""), rows)
        print_text(f"\n{model.device} ({model.device.name}) {_verdict(found)}")
    if not found.agrees:
        raise typer.Exit(Exit.DIVERGES)


def _row(role: str, each: Difference) -> tuple[str, ...]:
    verdict = ": ".join(filter(None, ("ok" if each.agrees else "DIVERGES", each.detail)))
    name = each.name if len(each.name) <= _LONGEST_NAME else f"{each.name[:_LONGEST_NAME]}..."
    return role, name, each.result, f"{each.error:.1e}", verdict


def _verdict(found: Comparison) -> str:
    count = len(found.nodes)
    if first := found.first_divergent:
        divergent = sum(not node.agrees for node in found.nodes)
        return f"diverges from ref at {divergent} of {count} nodes. The first is {first.name}."
    if not found.agrees:
        return (
            f"agrees with ref at each of {count} nodes alone, but its outputs diverge. "
            "The cause is in the fused kernels, which `opsx explain` lists."
        )
    rest = ", and in the outputs."
    if not found.outputs:
        rest = ". Random nodes, and so the outputs, are not compared."
    elif any(output.detail for output in found.outputs):
        rest = ". The outputs differ, because this model magnifies rounding."
    return f"agrees with ref at {'its one node' if count == 1 else f'all {count} nodes'}{rest}"
