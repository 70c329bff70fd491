"""The flags that choose an algorithm."""

from dataclasses import asdict, dataclass, fields
from typing import Annotated, Any

import typer

from ..core.errors import TabrlError
from .options import values


def _algorithm_flag(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Algorithm")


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


def _letters(name: str) -> str:
    return "".join(filter(str.isalpha, name.lower()))
