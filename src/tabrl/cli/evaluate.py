"""`tabrl evaluate`."""

from typing import Annotated, Any

import typer

import tabrl

from .log_options import LogOptions
from .options import Gamma, Json, SourceArgument, value, values
from .output import print_json
from .policies import POLICY_HELP, policy_named

_METHOD_HELP = "For a log: is, wis, pdis, wpdis, dr, wdr, model or all. Otherwise: exact or rollouts."


def _flag(panel: str, text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel)


def evaluate(
    source: SourceArgument,
    log: LogOptions,
    policy: Annotated[str, typer.Option(help=POLICY_HELP)],
    gamma: Gamma = None,
    method: Annotated[str | None, typer.Option(help=_METHOD_HELP)] = None,
    confidence: Annotated[float, typer.Option(help="Of the interval.")] = 0.95,
    seed: Annotated[int | None, typer.Option(help="For rollouts, or for the halves of a log.")] = None,
    json: Json = False,
    behavior: Annotated[str | None, _flag("From a log", "The policy that made the log, given as --policy is.")] = None,
    return_range: Annotated[str | None, _flag("From a log", "The least and most return possible, as 0,1.")] = None,
    actions: Annotated[list[str] | None, _flag("From a log", 'An action that "uniform" spans. Repeat it.')] = None,
    markov: Annotated[bool, _flag("From a log", "Trust that the state says all that matters.", "--markov")] = False,
    episodes: Annotated[str | None, _flag("From rollouts", "How many episodes to play.")] = None,
    max_steps: Annotated[str | None, _flag("From rollouts", "Cut episodes at this length.")] = None,
) -> None:
    """Give a policy's expected return, with its interval."""
    opened = log.open(source)
    options = {
        "return_range": return_range and values("return_range", return_range),
        "actions": actions and _actions(actions, opened),
        "markov": markov,
        "episodes": value("episodes", episodes),
        "max_steps": value("max_steps", max_steps),
    }
    estimate = tabrl.evaluate(
        opened,
        policy_named(policy, opened),
        gamma=value("gamma", gamma),
        method=method,
        behavior=policy_named(behavior, opened),
        confidence=confidence,
        seed=seed,
        **{name: setting for name, setting in options.items() if setting is not None and setting is not False},
    )
    if json:
        print_json(estimate.to_dict())
    else:
        print(*([opened] if isinstance(opened, tabrl.Log) else []), estimate, sep="\n")


def _actions(texts: list[str], opened: Any) -> list[Any]:
    """Each as the log spells it."""
    logged = {str(action): action for action in getattr(opened, "actions", ())}
    return [logged.get(text.strip(), text.strip()) for text in texts]
