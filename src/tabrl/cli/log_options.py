"""The flags that say how to read a log."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

import typer

import tabrl

from ..errors import TabrlError


def _flag(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Reading a log")


@dataclass
class LogOptions:
    state: Annotated[str | None, _flag("The state's column.")] = None
    action: Annotated[str | None, _flag("The action's column.")] = None
    reward: Annotated[str | None, _flag("The reward's column.")] = None
    bandit: Annotated[bool, _flag("Each row is a whole episode.", "--bandit")] = False

    def open(self, source: str) -> Any:
        """The source, read as a log if it is one."""
        from ..opening import names_a_log, open_source

        given = {name: setting for name, setting in asdict(self).items() if setting}
        if names_a_log(source):
            return tabrl.read_log(source, **given)
        if given:
            raise TabrlError(
                f"--{min(given).replace('_', '-')} says how to read a log, and {source} is not a log file."
            )
        return open_source(source)
