"""The `opsx` command. Each subcommand is a function in a module of its own."""

import typer

from opsx.cli.devices import devices
from opsx.cli.ops import ops

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """Neural-network operators and models on any OpenCL or OpenGL ES device."""


for command in (devices, ops):
    app.command()(command)
