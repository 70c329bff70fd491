"""`tabrl evaluate`."""

from typing import Annotated, Any

import typer

import tabrl

from ..core import checks
from ..core.errors import TabrlError
from ..results.estimate import check_quantile
from .log_options import LogOptions
from .options import Gamma, Horizon, Json, SourceArgument, value, values
from .output import print_json, say
from .policies import POLICY_HELP, policy_named

_METHOD_HELP = "For a log: is, wis, pdis, wpdis, dr, wdr, model or all. Otherwise: exact or rollouts."
_ACTIONS_HELP = 'An action that "uniform" spans, or STATE=ACTION for one state. Repeat it.'
_QUANTILE_HELP = "Also give this quantile of the return, as 0.05. Repeat it for several."


def _flag(panel: str, text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel)


def evaluate(
    source: SourceArgument,
    log: LogOptions,
    policy: Annotated[str, typer.Option(help=POLICY_HELP)],
    baseline: Annotated[str | None, typer.Option(help="A policy to compare it with, given as --policy is.")] = None,
    gamma: Gamma = None,
    horizon: Horizon = None,
    opponent: Annotated[str | None, _flag("In a game", "The other player's policy, given as --policy is.")] = None,
    side: Annotated[int | None, _flag("In a game", "The player whom --policy plays: 0 or 1.")] = None,
    method: Annotated[str | None, typer.Option(help=_METHOD_HELP)] = None,
    confidence: Annotated[float, typer.Option(help="Of the interval.")] = 0.95,
    seed: Annotated[int | None, typer.Option(help="For rollouts, or for the halves of a log.")] = None,
    json: Json = False,
    behavior: Annotated[str | None, _flag("From a log", "The policy that made the log, given as --policy is.")] = None,
    return_range: Annotated[str | None, _flag("From a log", "The least and most return possible, as 0,1.")] = None,
    actions: Annotated[list[str] | None, _flag("From a log", _ACTIONS_HELP)] = None,
    markov: Annotated[bool, _flag("From a log", "Trust that the state says all that matters.", "--markov")] = False,
    episodes: Annotated[str | None, _flag("From rollouts", "How many episodes to play.")] = None,
    max_steps: Annotated[str | None, _flag("From rollouts", "Cut episodes at this length.")] = None,
    quantile: Annotated[list[float] | None, _flag("From rollouts", _QUANTILE_HELP)] = None,
) -> None:
    """Give a policy's expected return, with its interval."""
    opened = log.open(source, horizon, policy)
    options = {
        "return_range": return_range and values("return_range", return_range),
        "actions": actions and _actions(actions, opened),
        "markov": markov,
        "episodes": value("episodes", episodes),
        "max_steps": value("max_steps", max_steps),
    }
    evaluated = policy_named(policy, opened)
    for level in quantile or ():
        check_quantile(level, checks.gamma(value("gamma", gamma), evaluated))
    if quantile and (isinstance(opened, tabrl.Log) or method == "exact"):
        raise TabrlError("--quantile needs the returns of rollouts, which neither a log nor --method exact gives.")
    estimate = tabrl.evaluate(
        opened,
        evaluated,
        baseline=policy_named(baseline, opened),
        gamma=value("gamma", gamma),
        horizon=horizon,
        opponent=policy_named(opponent, opened),
        side=side,
        method=method or ("rollouts" if quantile else None),
        behavior=policy_named(behavior, opened),
        confidence=confidence,
        seed=seed,
        **{name: setting for name, setting in options.items() if setting is not None and setting is not False},
    )
    quantiles = {f"{level:g}": estimate.quantile(level) for level in quantile or ()}
    if json:
        more = {"quantiles": {level: one.to_dict() for level, one in quantiles.items()}} if quantiles else {}
        print_json(estimate.to_dict() | more)
    else:
        lines = (f"{level} quantile {one.with_interval()}" for level, one in quantiles.items())
        say(*([opened] if isinstance(opened, tabrl.Log) else []), estimate, *lines)


def _actions(texts: list[str], opened: Any) -> Any:
    """Each as the log spells it: a list, or a dict of lists by state."""
    from ..logs.parsing import find_label

    def spelled(labels: Any, text: str) -> Any:
        return labels[at] if (at := find_label(labels, text.strip())) >= 0 else text.strip()

    layout = opened.layout
    by_state = dict[Any, list[Any]]()
    for text in texts:
        state, named, action = ("", "", text) if find_label(layout.actions, text) >= 0 else text.rpartition("=")
        if named and find_label(layout.states, state) < 0:
            raise TabrlError(f"--actions {text} names a state that {opened.name} does not have.")
        by_state.setdefault(spelled(layout.states, state) if named else None, []).append(
            spelled(layout.actions, action)
        )
    everywhere = by_state.pop(None, [])
    if not by_state:
        return everywhere
    return by_state | {state: [*everywhere, *by_state.get(state, ())] for state in layout.states if everywhere}
