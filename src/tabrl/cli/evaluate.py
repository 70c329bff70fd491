"""`tabrl evaluate`."""

from typing import Annotated

import typer

import tabrl

from .log_options import LogOptions
from .options import POLICY_HELP, Gamma, Json, SourceArgument, policy_named, value
from .output import print_json


def evaluate(
    source: SourceArgument,
    log: LogOptions,
    policy: Annotated[str, typer.Option(help=POLICY_HELP)],
    gamma: Gamma = None,
    json: Json = False,
) -> None:
    """Give a policy's expected return, with its interval."""
    estimate = tabrl.evaluate(log.open(source), policy_named(policy), gamma=value("gamma", gamma))
    if json:
        print_json(estimate.to_dict())
    else:
        print(estimate)
