"""`python -m opsx`: the command line."""

from opsx.cli import app

app(prog_name="opsx")
