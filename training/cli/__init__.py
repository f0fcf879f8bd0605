"""The `isl` command. Commands import what they need when they run, so that it starts quickly."""

import io
import sys

import typer

from isl_envs.training.cli import prune, studies

app = typer.Typer(
    help="Incremental social learning: run studies, and prune networks on your own tables.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.command("list")(studies.list_all)
for command in (studies.run, studies.report, studies.replay, prune.prune, prune.predict):
    app.command()(command)


def main() -> None:
    """Exit with 1 if some runs failed, 2 for bad input, and 130 after Ctrl-C."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A narrow encoding must neither fail a finished job nor lose a character.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (ValueError, TypeError, OSError, ImportError, MemoryError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
