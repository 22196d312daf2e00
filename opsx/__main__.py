from opsx.cli import app

app(prog_name="opsx")
