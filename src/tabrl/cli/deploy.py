"""`tabrl export`, `tabrl tree` and `tabrl plot`: a saved policy, for other systems and other people."""

from pathlib import Path
from typing import Annotated, Any

import typer

import tabrl

from ..core import files
from ..core.errors import TabrlError
from . import output
from .options import Json, SourceArgument, value, values

SavedArgument = Annotated[Path, typer.Argument(help="A saved result, solution or agent.")]


def export(file: SavedArgument, out: Annotated[Path, typer.Option(help="The Python file to write.")]) -> None:
    """Write a saved policy as a Python file that needs only NumPy."""
    files.check_outputs((out, files.EXPORT), inputs=[file])
    _saved_policy(file).export(out)


def tree(
    file: SavedArgument,
    source: SourceArgument,
    leaves: Annotated[int, typer.Option(help="The most rules.")] = 8,
    seed: Annotated[int | None, typer.Option(help="Default: a fresh one, which is shown.")] = None,
    out: Annotated[Path | None, typer.Option(help="Save the tree as a result (.npz), or as Python (.py).")] = None,
    json: Json = False,
) -> None:
    """Imitate a saved policy with a few rules, and measure what they lose."""
    kind = files.EXPORT if output.kind_of_out(out) is files.EXPORT else files.RESULT
    files.check_outputs((out, kind), inputs=[file, *output.inputs(source)])
    result = _saved_policy(file).tree(source, leaves, seed=seed)
    output.save(result, out)
    if json:
        output.print_json(result.to_dict())
    else:
        output.say(result.summary())


def plot(
    file: SavedArgument,
    out: Annotated[Path, typer.Option(help="The picture to write.")],
    source: Annotated[str | None, typer.Argument(help="The task or log. A table and tiles need none.")] = None,
    x: Annotated[str | None, typer.Option(help="The part of the state across, by name or position.")] = None,
    y: Annotated[str | None, typer.Option(help="The part up.")] = None,
    at: Annotated[list[str] | None, typer.Option(help="Hold a part.", metavar="NAME=VALUE")] = None,
    limits: Annotated[list[str] | None, typer.Option(help="The range of x or y.", metavar="NAME=LOW,HIGH")] = None,
    names: Annotated[str | None, typer.Option(help="A name for each part, separated by commas.")] = None,
    part: Annotated[int | None, typer.Option(help="Show only this part of each action.")] = None,
) -> None:
    """Draw a saved policy over two parts of its state."""
    files.check_outputs((out, files.PICTURE), inputs=[file, *output.inputs(source)])
    held = {name: value("at", text) for name, text in _by_name("at", at).items()}
    ranges = {name: tuple(values("limits", text)) for name, text in _by_name("limits", limits).items()}
    policy = _saved_policy(file)
    titles = None if names is None else [name.strip() for name in names.split(",")]
    axes = value("x", x), value("y", y)
    ax = tabrl.plots.policy_map(policy, source, *axes, at=held or None, limits=ranges, names=titles, part=part)
    tabrl.plots.save(ax, out)


def _by_name(flag: str, texts: list[str] | None) -> dict[Any, str]:
    pairs = [text.partition("=") for text in texts or ()]
    for name, equals, _ in pairs:
        if not equals:
            raise TabrlError(f"--{flag} takes a part of the state, = and then its value, not {name!r}.")
    return {value(flag, name): text for name, _, text in pairs}


def _saved_policy(file: Path) -> Any:
    saved = tabrl.load(file)
    if isinstance(saved, tabrl.Study):
        raise TabrlError(f"{file} holds a study, which has no policy. Train with its best setting, and save that.")
    return saved.result() if isinstance(saved, tabrl.Agent) else saved
