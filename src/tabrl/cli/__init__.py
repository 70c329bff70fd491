"""The command line: argument parsing and printing, and no logic that the library lacks."""

import atexit
import gc
import re
import sys
import traceback
import warnings
from typing import NoReturn

import typer

from ..core.errors import LocationNote, TabrlError
from ..core.progress import termination_as_interrupt
from ..core.text import printable
from . import deploy, evaluate, explain, inspect, learn, sweep, tune
from .groups import with_groups

app = typer.Typer(
    help="Reinforcement learning. A SOURCE is a Gymnasium id, a built-in task, file.py:name, or a log file.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for command in (
    learn.train,
    learn.predict,
    tune.tune,
    inspect.solve,
    evaluate.evaluate,
    explain.explain,
    sweep.sweep,
    inspect.show,
    deploy.tree,
    deploy.plot,
    deploy.export,
):
    app.command()(with_groups(command))
app.command("list")(inspect.list_names)


def main() -> None:
    # Importing Numba and SciPy makes many objects that live until exit. Looking them over is a tenth of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]  # a console may lack a label's letters
    try:
        with termination_as_interrupt(), warnings.catch_warnings():
            warnings.showwarning = _show_warning
            app()
    except (TabrlError, OSError, MemoryError) as error:
        _fail(str(error) or "out of memory.")
    except Exception as error:
        place = _place_in_users_code(error)
        if place is None:
            raise
        _fail(f"{type(error).__name__}: {error}. {place}")


def _tell(message: str) -> None:
    print(f"tabrl: {printable(message)}", file=sys.stderr)


def _show_warning(message: Warning | str, *place: object, **stream: object) -> None:
    uncoloured = re.sub(r"\x1b\[[\d;]*m", "", str(message))  # Gymnasium colours its warnings
    _tell(" ".join(uncoloured.split()))


def _fail(message: str) -> NoReturn:
    _tell(message)
    sys.exit(2)


def _place_in_users_code(error: Exception) -> str | None:
    """Where the user's own code failed. None for a fault of tabrl's, which keeps its traceback."""
    from ..engine.resolve import USERS_MODULE

    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if frame.f_globals.get("__name__", "").startswith(USERS_MODULE):
            return f"In {frame.f_code.co_filename}, line {line}."
    if isinstance(error, SyntaxError):
        return "Mend that file."
    return next((note for note in getattr(error, "__notes__", ()) if isinstance(note, LocationNote)), None)
