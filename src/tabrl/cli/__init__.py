"""The command line: argument parsing and printing, and no logic that the library lacks."""

import sys

import typer

from ..errors import TabrlError
from . import evaluate, inspect, learn, sweep
from .groups import with_groups

app = typer.Typer(
    help="Tabular reinforcement learning. A SOURCE is a Gymnasium id, a built-in task, file.py:name, or a log file.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for command in (learn.train, learn.predict, inspect.solve, evaluate.evaluate, sweep.sweep, inspect.show):
    app.command()(with_groups(command))
app.command("list")(inspect.list_names)


def main() -> None:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # some consoles have no arrows
    try:
        app()
    except (TabrlError, OSError, MemoryError) as error:
        print(f"tabrl: {error or 'out of memory.'}", file=sys.stderr)
        sys.exit(2)
