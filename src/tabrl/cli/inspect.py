"""`tabrl solve`, `tabrl show` and `tabrl list`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import tabrl

from ..core import files
from ..core.text import aligned, tabulated
from . import output
from .options import Gamma, Json, SourceArgument, value
from .policies import POLICY_HELP, policy_named

SHOWN = 20  # states


def solve(
    source: SourceArgument,
    gamma: Gamma = None,
    policy: Annotated[str | None, typer.Option(help=f"{POLICY_HELP} Default: the best.")] = None,
    horizon: Annotated[int | None, typer.Option(help="Count only this many steps.")] = None,
    epsilon: Annotated[float, typer.Option(help="How often the policy takes a random action.")] = 0,
    out: Annotated[
        Path | None, typer.Option(help="Save the solution (.npz), a table of it (.csv), or its policy as Python (.py).")
    ] = None,
    json: Json = False,
) -> None:
    """Give exact values, from a known table."""
    from ..engine.resolve import open_task
    from ..results.labels import check_savable

    files.check_outputs((out, output.kind_of_out(out)), inputs=output.inputs(source, policy))
    task = open_task(source)
    if out is not None:
        check_savable(task.layout)
    solution = tabrl.solve(
        task, gamma=value("gamma", gamma), policy=policy_named(policy, task), horizon=horizon, epsilon=epsilon
    )
    output.save(solution, out)
    if json:
        settings = {name: getattr(solution, name) for name in ("start_value", "gamma", "horizon", "epsilon")}
        output.print_json({"value": solution.start_value, **settings})
    else:
        output.say(solution, *([] if solution.grid is None else ["", output.policy_map(solution)]))


def show(file: Annotated[Path, typer.Argument(help="A file that tabrl saved.")], json: Json = False) -> None:
    """Describe a saved file, with arrows for a grid's policy."""
    from ..results.value_functions import ValueTable
    from ..results.values import Values

    saved = tabrl.load(file)
    saved = saved.result() if isinstance(saved, tabrl.Agent) else saved
    if json:
        output.print_json(saved.facts())
        return
    output.say(saved)
    if isinstance(saved, Values) and isinstance(saved.value_function, ValueTable) and len(saved.layout.states):
        output.say("", _policy_list(saved) if saved.grid is None else output.policy_map(saved))


def _policy_list(values: Any) -> str:
    """The first few states of the first run."""
    values = values[0] if values.v.ndim > 1 else values
    acted = values.layout.counts.nonzero()[0]
    states = [values.layout.states[row] for row in acted[:SHOWN]]
    rows = [(repr(state), repr(values.action(state)), f"{values.value(state):.6g}") for state in states]
    table = aligned([("state", "action", "value"), *rows])
    return table if len(acted) <= SHOWN else f"{table}\n… and {len(acted) - SHOWN:,} more states"


def list_names(json: Json = False) -> None:
    """Name the algorithms and the built-in tasks."""
    from ..algorithms import ALGORITHMS
    from ..envs import BY_NAME

    sections: dict[str, Any] = {"algorithms": ALGORITHMS, "tasks": BY_NAME}
    described = {
        title: {name: item.__doc__.splitlines()[0] for name, item in items.items()} for title, items in sections.items()
    }
    if json:
        output.print_json(described)
        return
    for title, items in described.items():
        print(title.capitalize(), tabulated({f"  {name}": text for name, text in items.items()}), "", sep="\n")
    print("Any Gymnasium id works too. The toy text and classic control ones run compiled.")
