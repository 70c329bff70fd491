"""`tabrl explain`."""

from typing import Annotated

import typer

import tabrl

from ..core.text import aligned
from . import output
from .algorithm_options import AlgorithmOptions
from .log_options import LogOptions
from .options import Gamma, Json, SourceArgument, value
from .policies import POLICY_HELP, policy_named


def explain(
    source: SourceArgument,
    rule: AlgorithmOptions,
    log: LogOptions,
    steps: Annotated[int, typer.Option(help="How many steps to show.")] = 20,
    policy: Annotated[str | None, typer.Option(help=f"Predict this policy's values: {POLICY_HELP}")] = None,
    behavior: Annotated[str | None, typer.Option(help="The policy that acts while another is predicted.")] = None,
    gamma: Gamma = None,
    seed: Annotated[int | None, typer.Option(help="Default: a fresh one.")] = None,
    max_steps: Annotated[int | None, typer.Option(help="Cut episodes at this length.")] = None,
    json: Json = False,
) -> None:
    """Show what each update does: its target, δ, α and trace, and each value before and after."""
    opened = log.open(source)
    algorithm = rule.one("q-learning" if policy is None else "td") or (
        tabrl.QLearning() if policy is None else tabrl.TD()
    )
    policies = {"policy": policy_named(policy, opened), "behavior": policy_named(behavior, opened)}
    table = tabrl.explain(
        opened, algorithm, steps=steps, gamma=value("gamma", gamma), seed=seed, max_steps=max_steps, **policies
    )
    if json:
        output.print_json({"changes": [output.plain(row) for row in table.to_dict("records")]})
    else:
        output.say(aligned([tuple(table), *(tuple(map(_cell, row)) for row in table.itertuples(index=False))]))


def _cell(item: object) -> str:
    if isinstance(item, float):
        return f"{item:.4g}" if item == item else ""
    return "" if item is None else str(item)
