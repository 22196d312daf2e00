"""`opsx ops`."""

from dataclasses import asdict
from typing import Annotated

import typer

import opsx
from opsx.cli.failures import reported
from opsx.cli.job import split_names
from opsx.cli.output import AsJson, print_json, print_table
from opsx.runtime.devices import registry

Names = Annotated[list[str] | None, typer.Argument(help="Operators to show. Default: all.")]
Devices = Annotated[
    list[str] | None, typer.Option("--device", "-d", help="A device to ask. Default: all.")
]
AsMarkdown = Annotated[bool, typer.Option("--markdown", help="Print the docs' coverage page.")]


def ops(
    names: Names = None,
    device: Devices = None,
    as_json: AsJson = False,
    as_markdown: AsMarkdown = False,
) -> None:
    """Show the dtypes of each operator, and which of them each device accepts."""
    from opsx.testing.coverage import coverage, markdown, summarise, verdict

    with reported(as_json):
        devices = [*map(registry().find, split_names(device))] if device else opsx.devices()
        if as_markdown:
            print(markdown(devices), end="")
            return
        rows = coverage(devices, names or ())
    if as_json:
        print_json([*map(asdict, rows)])
        return
    print_table(
        ("Operator", "Dtypes", *(each.id for each in devices)),
        (
            (
                row.name,
                summarise(row.dtypes),
                *(verdict(row.dtypes, r) for r in row.refusals.values()),
            )
            for row in rows
        ),
    )
