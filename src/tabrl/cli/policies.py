"""The policies that flags name."""

from itertools import islice
from pathlib import Path
from types import FunctionType
from typing import Any

import tabrl

from ..core.errors import TabrlError

POLICY_HELP = (
    '"uniform", one action, a saved result, file.py:function, or a CSV of state, action and, if wanted, probability.'
)


def policy_named(text: str | None, opened: Any = None) -> Any:
    """An action, and the labels in a table, are read as the `opened` log or task spells them."""
    if text is None or text == "uniform":
        return text
    if ".py:" in text:
        from ..engine.resolve import load_named

        return load_named(text, "policy", FunctionType)
    if not Path(text).is_file():
        action = _action_named(text, opened)
        return lambda state: action
    if is_table(Path(text)):
        from ..policy_table import read_policy

        is_log = isinstance(opened, tabrl.Log)
        layout = opened.layout if is_log or (opened is not None and opened.states.is_declared) else None
        return read_policy(text, layout, all_states=not is_log)
    saved = tabrl.load(text)
    return saved.result() if isinstance(saved, tabrl.Agent) else saved


def _action_named(text: str, opened: Any) -> Any:
    from ..logs.parsing import find_label, normalise_label

    names_a_file = is_table(Path(text)) or text.lower().endswith(".npz")
    if opened is None and not names_a_file:
        return normalise_label(text)
    actions = None if opened is None else opened.layout.actions
    if actions is not None and (at := find_label(actions, text)) >= 0:
        return actions[at]
    if actions is None or names_a_file:
        raise TabrlError(f"There is no file {text}. A policy is {POLICY_HELP}")
    listed = ", ".join(repr(action) for action in islice(actions, 20))
    raise TabrlError(f"There is no file {text}, and no such action. The actions include {listed}.")


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx")
