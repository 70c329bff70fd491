"""The flags that say how to read a log."""

import re
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import typer

import tabrl

from ..core.errors import TabrlError
from .options import value, values
from .policies import policy_named

_COLUMNS = (
    "state",
    "action",
    "reward",
    "next_state",
    "episode",
    "unit",
    "weight",
    "time",
    "terminated",
    "truncated",
    "probability",
)


def _flag(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Reading a log")


@dataclass
class LogOptions:
    state: Annotated[list[str] | None, _flag("The state's column. Repeat the flag for a state of several.")] = None
    action: Annotated[list[str] | None, _flag("The action's column.")] = None
    reward: Annotated[list[str] | None, _flag("The reward's column. Several are summed.")] = None
    cost: Annotated[list[str] | None, _flag("A column to minimise, which is taken from any --reward.")] = None
    next_state: Annotated[list[str] | None, _flag('The next state\'s column. For any column, "" goes without.')] = None
    episode: Annotated[list[str] | None, _flag("The column that tells episodes apart.")] = None
    unit: Annotated[list[str] | None, _flag("The column of what was assigned together, such as a user.")] = None
    weight: Annotated[str | None, _flag("The column that counts how often each episode occurred.")] = None
    time: Annotated[str | None, _flag("The column that orders an episode's rows, and shows drift.")] = None
    terminated: Annotated[str | None, _flag("The column that flags a true ending.")] = None
    truncated: Annotated[str | None, _flag("The column that flags an episode cut short.")] = None
    probability: Annotated[str | None, _flag("The column with the logging policy's chance of the action.")] = None
    probability_of: Annotated[str | None, _flag("The action whose chance that column holds, or taken.")] = None
    bandit: Annotated[bool, _flag("Each row is a whole episode.", "--bandit")] = False
    continuing: Annotated[bool, _flag("The rows are one unbroken run.", "--continuing")] = False
    ends: Annotated[str | None, _flag("terminated or truncated: how episodes end where no flag says.")] = None
    terminal: Annotated[list[str] | None, _flag("A state in which episodes terminate. Repeat it for more.")] = None
    reward_on: Annotated[str | None, _flag("action, arrival (the row before earned it) or episode (repeated).")] = None
    missing_reward: Annotated[str | None, _flag("The number that a blank reward stands for, or drop.")] = None
    bins: Annotated[list[str] | None, _flag("Group a continuous state: 10, or edges as 18,65, or age=18,65.")] = None
    decimal: Annotated[str | None, _flag('The decimal mark, "." or ",", where it is in doubt.')] = None
    sheet: Annotated[str | None, _flag("The sheet of a workbook.")] = None
    exact_labels: Annotated[bool, _flag("Keep apart labels that look like slips.", "--exact-labels")] = False

    def open(self, source: str, horizon: int | None = None, policy: str | None = None) -> Any:
        """A task, or a log. That is read in the bins of `policy`, unless the flags give others."""
        from ..engine.resolve import names_a_log, open_source, open_task

        given = {name: setting for name, setting in asdict(self).items() if setting not in (None, False, [])}
        if not names_a_log(source):
            if given:
                flag = min(given).replace("_", "-")
                raise TabrlError(f"--{flag} says how to read a log, and {source} is not a log file.")
            opened = open_source(source)
            return opened if isinstance(opened, tabrl.Log) else open_task(opened, horizon)
        given |= {name: False for name in _COLUMNS if given.get(name) in ("", [""])}
        if self.missing_reward not in (None, "drop"):
            given["missing_reward"] = value("missing_reward", self.missing_reward)
        given["bins"] = _bins(self.bins) if self.bins else _bins_of(policy)
        try:
            return tabrl.read_log(source, **given)
        except TabrlError as error:
            raise TabrlError(_with_flags(str(error))) from error


def _bins_of(policy: str | None) -> Any:
    if policy is None or not Path(policy).is_file():
        return None
    from ..offline.alignment import policy_states

    states = policy_states(policy_named(policy))
    return None if states is None else states.bins


def _with_flags(message: str) -> str:
    """The reader's advice, such as `ends="terminated"`, spelled as flags."""

    def flag(found: re.Match[str]) -> str:
        setting = {"True": "", "False": ' ""', None: ""}.get(found[2], f" {found[2]}")
        return f"--{found[1].replace('_', '-')}{setting}"

    message = re.sub(r'bins=\{"(.*?)": \[edges\]\}', r'--bins "\1=EDGE,EDGE"', message)
    names = "|".join(field.name for field in fields(LogOptions))
    return re.sub(rf'(?<= )({names})=(\w+|"[^"]*")?', flag, message)


def _bins(flags: list[str]) -> Any:
    by_column = {}
    for column, _, text in (flag.rpartition("=") for flag in flags):
        numbers = values("bins", text.removesuffix(","))
        by_column[column] = numbers if "," in text else numbers[0]
    if "" in by_column and len(flags) > 1:
        raise TabrlError("With --bins given more than once, each must name its column, as in --bins age=18,65.")
    return by_column.get("", by_column)
