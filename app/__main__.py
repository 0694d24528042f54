"""`python -m app` is the `stridescope` command."""

from app.cli.commands import main

main(prog_name="stridescope")
