"""`tabrl tune`."""

from pathlib import Path
from types import FunctionType
from typing import Annotated, Any

import typer

import tabrl

from ..core import files
from ..core.errors import TabrlError
from . import output
from .cluster import Cluster, on_cluster
from .options import ConstraintOptions, Gamma, Horizon, Json, SourceArgument, value, values

_FORMS = "level=0:60 for whole numbers, weight=0.0:5.0 for bounds, or mode=fast,slow for choices"


def tune(
    source: SourceArgument,
    rule: Annotated[str, typer.Argument(help="file.py:name of a function rule(state, **values) that gives an action.")],
    constraints: ConstraintOptions,
    param: Annotated[list[str], typer.Option(help=f"Once for each parameter: {_FORMS}.", metavar="NAME=VALUES")],
    gamma: Gamma = None,
    horizon: Horizon = None,
    steps: Annotated[str | None, typer.Option(help="Of all the candidates together.", metavar="N")] = None,
    max_steps: Annotated[str | None, typer.Option(help="Cut episodes at this length.", metavar="N")] = None,
    seed: Annotated[int | None, typer.Option(help="Default: a fresh one, which is shown.")] = None,
    workers: Annotated[int | None, typer.Option(help="Default: every core.")] = None,
    cluster: Cluster = None,
    out: Annotated[Path | None, typer.Option(help="Save the parameters and their estimate (.npz).")] = None,
    json: Json = False,
) -> None:
    """Find the best parameters of a rule of your own."""
    from ..engine.resolve import load_named

    params = _params(param)
    files.check_outputs((out, files.RESULT), inputs=output.inputs(source, rule))
    if out is not None and out.suffix.lower() != ".npz":
        raise TabrlError("A tuned rule is your own code with its parameters, so --out takes only a .npz file.")
    keywords = {
        "gamma": value("gamma", gamma),
        "steps": value("steps", steps),
        "max_steps": value("max_steps", max_steps),
    }
    keywords |= {"horizon": horizon, "seed": seed, "workers": workers} | constraints.keywords()
    with on_cluster(cluster):
        result = tabrl.tune(source, load_named(rule, "rule", FunctionType), params, **keywords)
    output.save(result, out)
    if json:
        output.print_json(result.to_dict() | {"params": output.plain(result.params or {})})
    else:
        output.say(result)


def _params(flags: list[str]) -> dict[str, Any]:
    params = {}
    for flag in flags:
        name, _, text = map(str.strip, flag.partition("="))
        if not (name and text):
            raise TabrlError(f"Cannot read --param {flag!r}. Write {_FORMS}.")
        if name in params:
            raise TabrlError(f"--param names {name} twice.")
        params[name] = _span(flag, text) if ":" in text else values("param", text)
    return params


def _span(flag: str, text: str) -> range | tuple[float, float]:
    """Both ends are included."""
    match values("param", text.replace(":", ",")):
        case [int(first), int(last)]:
            return range(first, last + 1)
        case [int(first), int(last), int(step)] if step > 0:
            return range(first, last + 1, step)
        case [int() | float() as low, int() | float() as high]:
            return float(low), float(high)
    raise TabrlError(f"Cannot read --param {flag!r}. Write {_FORMS}.")
