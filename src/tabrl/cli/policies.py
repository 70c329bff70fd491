"""The policies that flags name."""

from pathlib import Path
from typing import Any

import tabrl

from ..core.errors import TabrlError

POLICY_HELP = '"uniform", a saved result, or a CSV of state, action and, if wanted, probability.'


def policy_named(text: str | None, opened: Any = None) -> Any:
    """The labels in a table are read as the `opened` source spells them."""
    if text is None or text == "uniform":
        return text
    if not Path(text).is_file():
        raise TabrlError(f"There is no file {text}. A policy is {POLICY_HELP}")
    if is_table(Path(text)):
        from ..policy_table import read_policy

        return read_policy(text, getattr(opened, "layout", None))
    saved = tabrl.load(text)
    return saved.result() if isinstance(saved, tabrl.Agent) else saved


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx")
