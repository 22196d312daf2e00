"""Printing for people and for programs."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]

_PIPE_WIDTH = 200


def literal(item: object) -> Text:
    """Return text from a driver, plugin or file in a form that cannot steer the terminal."""
    return Text("".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(item)))


def print_text(text: object) -> None:
    print(literal(text).plain)


def print_remark(kind: str, message: object) -> None:
    """Print on stderr, which leaves stdout to the result."""
    Console(stderr=True).print(literal(f"{kind}: {message}"), soft_wrap=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    columns = (Column(heading, overflow="fold") for heading in headings)
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(literal, row))
    Console(width=None if Console().is_terminal else _PIPE_WIDTH).print(table)


def print_json(data: Any) -> None:
    print(json.dumps(_plain(data), indent=2))


def _plain(item: Any) -> Any:
    """Return each set as a sorted list of strings, and null for the numbers that JSON lacks."""
    if isinstance(item, dict):
        return {key: _plain(part) for key, part in item.items()}
    if isinstance(item, list | tuple):
        return [*map(_plain, item)]
    if isinstance(item, set | frozenset):
        return sorted(map(str, item))
    return None if isinstance(item, float) and not math.isfinite(item) else item


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.0f} µs"


@contextmanager
def progress(work: str) -> Iterator[Callable[[int, int], None]]:
    """At a terminal, show a bar, which pulses until it is told how much of a total is done."""
    console = Console(stderr=True)
    columns = TextColumn(literal(work).plain, markup=False), BarColumn(), TaskProgressColumn()
    with Progress(
        *columns,
        TimeElapsedColumn(),
        console=console,
        transient=True,
        refresh_per_second=4,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
