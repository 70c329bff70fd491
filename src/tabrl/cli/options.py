"""The flags that several commands share, and the library's values that they spell."""

import ast
from dataclasses import asdict, dataclass
from typing import Annotated, Any

import typer

import tabrl

from ..core.errors import TabrlError

SourceArgument = Annotated[str, typer.Argument(help="A Gymnasium id, a built-in task, file.py:name, or a log file.")]
Gamma = Annotated[
    str | None, typer.Option(help='The discount, from 0 to 1, or "average". Default: a saved policy\'s own, or 0.99.')
]
Horizon = Annotated[int | None, typer.Option(help="End episodes after this many steps. A state is then (t, state).")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
_CALLABLE = ("Inverse", "Linear", "Exponential", "Softmax", "UCB", "TemporalCoherence", "Tiles", "Fourier", "NTuples")


def _budget_flag(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Budget", metavar="N")


@dataclass
class RunOptions:
    episodes: Annotated[str | None, _budget_flag("Episodes per run.")] = None
    steps: Annotated[str | None, _budget_flag("Steps per run.")] = None
    passes: Annotated[str | None, _budget_flag("Passes over a log.")] = None
    max_steps: Annotated[str | None, _budget_flag("Cut episodes at this length.")] = None
    runs: Annotated[str | None, _budget_flag("Independent runs.")] = None
    seed: Annotated[str | None, _budget_flag("Default: a fresh one, which is shown.")] = None
    workers: Annotated[str | None, _budget_flag("Default: every core.")] = None

    def keywords(self) -> dict[str, Any]:
        """The flags that were given, under the library's names."""
        return {name: value(name, text) for name, text in asdict(self).items() if text is not None}


def _constraint_flag(side: str) -> Any:
    text = f"A metric that step names, and the {side} that it may be, as lost=0.2. Repeat it for several."
    return typer.Option(help=text, rich_help_panel="Constraints", metavar="NAME=BOUND")


@dataclass
class ConstraintOptions:
    at_most: Annotated[list[str] | None, _constraint_flag("most")] = None
    at_least: Annotated[list[str] | None, _constraint_flag("least")] = None

    def keywords(self) -> dict[str, Any]:
        """The flags that were given, under the library's names."""
        return {name: _bounds(name.replace("_", "-"), texts) for name, texts in asdict(self).items() if texts}


def _bounds(flag: str, texts: list[str]) -> dict[str, Any]:
    bounds = {}
    for text in texts:
        name, _, bound = map(str.strip, text.rpartition("="))
        if not name or "=" in name:
            raise TabrlError(f"--{flag} takes one metric and its bound, as in --{flag} lost=0.2, not {text!r}.")
        if name in bounds:
            raise TabrlError(f"--{flag} names {name} twice. Give it one bound.")
        bounds[name] = _number_or_word(bound)
    return bounds


def values(name: str, text: Any) -> list[Any]:
    """Numbers, schedules or words, separated by commas. Nothing is run: only literals and schedules are read."""
    if not isinstance(text, str):
        return [text]
    if "(" not in text:
        return [_number_or_word(part.strip()) for part in text.split(",")]
    try:
        return [_call_or_literal(node) for node in ast.parse(f"[{text}]", mode="eval").body.elts]  # type: ignore[attr-defined]
    except TabrlError:
        raise
    except AttributeError, SyntaxError, TypeError, ValueError:
        raise TabrlError(
            f"Cannot read --{name} {text!r}. Give a number, or a call of {', '.join(_CALLABLE)}."
        ) from None


def value(name: str, text: str | None) -> Any:
    found = values(name, text)
    if len(found) > 1:
        raise TabrlError(f"--{name.replace('_', '-')} takes one value with no commas, not {text!r}.")
    return found[0]


def _number_or_word(text: str) -> Any:
    try:
        return int(text) if text.replace("_", "").removeprefix("-").isdigit() else float(text)
    except ValueError:
        return {"true": True, "false": False}.get(text.lower(), text)


def _call_or_literal(node: Any) -> Any:
    if not (isinstance(node, ast.Call) and getattr(node.func, "id", None) in _CALLABLE):
        return node.id if isinstance(node, ast.Name) else ast.literal_eval(node)
    keywords = {str(keyword.arg): _call_or_literal(keyword.value) for keyword in node.keywords}
    return getattr(tabrl, node.func.id)(*map(_call_or_literal, node.args), **keywords)  # type: ignore[attr-defined]
