"""The `opsx` command. Each subcommand is a function in a module of its own."""

import typer

from opsx.cli.bench import bench
from opsx.cli.check import check
from opsx.cli.devices import devices
from opsx.cli.explain import explain
from opsx.cli.ops import ops
from opsx.cli.profile import profile
from opsx.cli.run import run
from opsx.cli.tune import tune

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def main() -> None:
    """Neural-network operators and models on any OpenCL or OpenGL ES device."""


for command in (run, explain, check, bench, profile, tune, devices, ops):
    app.command()(command)
