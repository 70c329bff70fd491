"""`tabrl export`, `tabrl tree` and `tabrl plot`: a saved policy, for other systems and other people."""

from pathlib import Path
from typing import Annotated, Any

import typer

import tabrl

from ..core import files
from ..core.errors import TabrlError

SavedArgument = Annotated[Path, typer.Argument(help="A saved result, solution or agent.")]


def export(file: SavedArgument, out: Annotated[Path, typer.Option(help="The Python file to write.")]) -> None:
    """Write a saved policy as a Python file that needs only NumPy."""
    files.check_outputs((out, files.EXPORT), inputs=[file])
    _saved_policy(file).export(out)


def _saved_policy(file: Path) -> Any:
    saved = tabrl.load(file)
    if isinstance(saved, tabrl.Study):
        raise TabrlError(f"{file} holds a study, which has no policy. Train with its best setting, and save that.")
    return saved.result() if isinstance(saved, tabrl.Agent) else saved
