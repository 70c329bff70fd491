"""The flags that several commands share, and the library's values that they spell."""

import ast
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import typer

import tabrl

from ..errors import TabrlError

SourceArgument = Annotated[str, typer.Argument(help="A Gymnasium id, a built-in task, file.py:name, or a log file.")]
Gamma = Annotated[str | None, typer.Option(help='The discount, from 0 to 1, or "average". Default: 0.99.')]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
POLICY_HELP = '"uniform", a saved result, or a CSV of state, action and, if wanted, probability.'
_CALLABLE = ("Inverse", "Linear", "Exponential", "Softmax", "UCB")


def _algorithm_flag(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Algorithm")


def _budget_flag(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Budget", metavar="N")


@dataclass
class AlgorithmOptions:
    algorithm: Annotated[str | None, _algorithm_flag("A name from `tabrl list`.")] = None
    alpha: Annotated[str | None, _algorithm_flag('The step size: a number, or a schedule such as "Inverse(0.7)".')] = (
        None
    )
    epsilon: Annotated[str | None, _algorithm_flag('How often to explore: a number, or such as "Linear(1, 0.1)".')] = (
        None
    )
    explore: Annotated[str | None, _algorithm_flag('In place of epsilon: "Softmax(0.5)" or "UCB(2)".')] = None
    initial: Annotated[str | None, _algorithm_flag("The value that the table starts from.")] = None
    n: Annotated[str | None, _algorithm_flag("Steps to look ahead.", "--n")] = None
    lam: Annotated[str | None, _algorithm_flag("Lambda, from 0 to 1.")] = None
    view: Annotated[str | None, _algorithm_flag("backward, forward or offline.")] = None
    trace: Annotated[str | None, _algorithm_flag("dutch, accumulating or replacing.")] = None
    importance: Annotated[str | None, _algorithm_flag("The off-policy correction.")] = None
    visit: Annotated[str | None, _algorithm_flag("Monte Carlo: first or every.")] = None
    exploring_starts: Annotated[bool | None, _algorithm_flag("Monte Carlo: start anywhere.", "--exploring-starts")] = (
        None
    )
    off_policy: Annotated[bool | None, _algorithm_flag("Monte Carlo: learn the greedy policy.", "--off-policy")] = None
    planning: Annotated[str | None, _algorithm_flag("Planning updates per step.")] = None
    bonus: Annotated[str | None, _algorithm_flag("Dyna-Q+'s bonus.")] = None
    threshold: Annotated[str | None, _algorithm_flag("The least error that prioritized sweeping queues.")] = None
    beta: Annotated[str | None, _algorithm_flag("The step size of the average reward.")] = None
    min_count: Annotated[str | None, _algorithm_flag("Batch: how often a pair must be logged to be trusted.")] = None
    safe: Annotated[bool | None, _algorithm_flag("Batch: keep the logging policy unless a gain is shown.")] = None

    def listed(self, default: str) -> tuple[list[Any], dict[str, list[Any]]]:
        """The algorithm classes, and each option that was given, as lists: flags take comma-separated values."""
        from ..algorithms import ALGORITHMS

        by_letters = {_letters(name): kind for name, kind in ALGORITHMS.items()}
        names = (self.algorithm or default).split(",")
        for name in names:
            if _letters(name) not in by_letters:
                raise TabrlError(f"There is no algorithm {name!r}. Choose from {', '.join(ALGORITHMS)}.")
        kinds = [by_letters[_letters(name)] for name in names]
        given = {name: text for name, text in asdict(self).items() if text is not None and name != "algorithm"}
        for name in given:
            if not any(name in {field.name for field in fields(kind)} for kind in kinds):
                raise TabrlError(
                    f"--{name.replace('_', '-')} does not apply to {', '.join(names)}. Choose another --algorithm."
                )
        return kinds, {name: values(name, text) for name, text in given.items()}

    def one(self, default: str) -> Any:
        """The algorithm, or None if no flag says anything about it."""
        if all(text is None for text in asdict(self).values()):
            return None
        kinds, options = self.listed(default)
        if len(kinds) > 1 or any(len(listed) > 1 for listed in options.values()):
            raise TabrlError(
                "A flag lists several values. To compare them, use `tabrl sweep`; a decimal is written 0.5."
            )
        return kinds[0](**{name: listed[0] for name, listed in options.items()})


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


def _letters(name: str) -> str:
    return "".join(filter(str.isalpha, name.lower()))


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
    except (AttributeError, SyntaxError, TypeError, ValueError):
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
        return text


def _call_or_literal(node: Any) -> Any:
    if not (isinstance(node, ast.Call) and getattr(node.func, "id", None) in _CALLABLE):
        return node.id if isinstance(node, ast.Name) else ast.literal_eval(node)
    keywords = {str(keyword.arg): _call_or_literal(keyword.value) for keyword in node.keywords}
    return getattr(tabrl, node.func.id)(*map(_call_or_literal, node.args), **keywords)  # type: ignore[attr-defined]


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
