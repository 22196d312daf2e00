"""Printing for people and for programs."""

import json
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]


def literal(item: object) -> Text:
    """Return text from a driver, plugin or file in a form that cannot steer the terminal."""
    return Text("".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(item)))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    columns = (Column(heading, overflow="fold") for heading in headings)
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(literal, row))
    Console().print(table)


def print_json(data: Any) -> None:
    """Print `data`, with each set as a sorted list of strings."""
    print(json.dumps(data, indent=2, default=lambda items: sorted(map(str, items))))
