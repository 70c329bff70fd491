"""`tabrl sweep`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import typer

import tabrl

from ..core import files
from ..core.errors import TabrlError
from ..core.progress import deferred_interrupt
from . import output
from .algorithm_options import AlgorithmOptions
from .cluster import Cluster, on_cluster
from .options import Gamma, Horizon, Json, RunOptions, values
from .policies import POLICY_HELP, is_table, policy_named


@dataclass
class StudyOutputs:
    out: Annotated[Path | None, typer.Option(help="Store the work as it comes (.npz), and go on from it.")] = None
    report: Annotated[Path | None, typer.Option(help="Write one self-contained HTML page.")] = None
    table: Annotated[Path | None, typer.Option(help="Write a row for each setting, as .csv or .tex.")] = None
    plot: Annotated[Path | None, typer.Option(help="Save the curves as a picture.")] = None
    json: Json = False


def sweep(
    sources: Annotated[list[str], typer.Argument(help="One or more: a Gymnasium id, a built-in task or file.py:name.")],
    outputs: StudyOutputs,
    rule: AlgorithmOptions,
    budget: RunOptions,
    gamma: Gamma = None,
    horizon: Horizon = None,
    measure: Annotated[
        str | None, typer.Option(help="return, reward, regret, value or rms. Default: return, or rms with a policy.")
    ] = None,
    checkpoints: Annotated[str | None, typer.Option(help="How many, or a list in the budget's unit.")] = None,
    policy: Annotated[str | None, typer.Option(help=f"Predict this policy's values: {POLICY_HELP}")] = None,
    behavior: Annotated[str | None, typer.Option(help="The policy that acts while another is predicted.")] = None,
    cluster: Cluster = None,
) -> None:
    """Compare settings over many seeds. Algorithm flags, --gamma and --measure take lists: --alpha 0.1,0.5."""
    from ..engine.resolve import names_a_log

    if any(map(names_a_log, sources)):
        raise TabrlError("A sweep compares learners that act, and a log cannot be acted in. Use train and evaluate.")
    kinds, options = rule.listed("q-learning" if policy is None else "td")
    keywords: dict[str, Any] = budget.keywords() | {
        "gamma": _one_or_all(values("gamma", gamma)),
        "measure": _one_or_all(values("measure", measure)),
        "horizon": horizon,
        "policy": policy_named(policy),
        "behavior": policy_named(behavior),
        "checkpoints": _one_or_all(values("checkpoints", checkpoints)),
    }
    _check(outputs, output.inputs(*sources, policy, behavior, *rule.texts()))
    settings = tabrl.grid(kinds, **options)
    try:
        with on_cluster(cluster):
            study = tabrl.sweep(_one_or_all(sources), settings, out=outputs.out, **keywords)
    except tabrl.Interrupted as stopped:
        report, table, plot = map(files.for_unfinished, (outputs.report, outputs.table, outputs.plot))
        _report(stopped.result, replace(outputs, report=report, table=table, plot=plot))
        raise typer.Exit(130) from None
    _report(study, outputs)


def _one_or_all(listed: list[Any]) -> Any:
    return listed if len(listed) > 1 else listed[0]


def _is_latex(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == ".tex"


def _check(outputs: StudyOutputs, inputs: list[files.PathLike | None]) -> None:
    if outputs.out is not None and is_table(outputs.out):
        raise TabrlError("--out stores the study itself, as .npz. For a CSV, use --table.")
    files.check_outputs(
        (outputs.out, files.STUDY),
        (outputs.report, files.REPORT),
        (outputs.table, files.LATEX if _is_latex(outputs.table) else files.SCORES),
        (outputs.plot, files.PICTURE),
        inputs=inputs,
    )


def _report(study: Any, outputs: StudyOutputs) -> None:
    """The files come first, since a closed pipe ends the program. A full disk still leaves the numbers printed."""
    try:
        with deferred_interrupt():
            _write(study, outputs)
    finally:
        if outputs.json:
            output.print_json(_fields(study))
        else:
            output.say(study)


def _write(study: Any, outputs: StudyOutputs) -> None:
    if outputs.table is not None:
        with files.replacing(outputs.table) as file:
            file.write(
                (study.to_latex() if _is_latex(outputs.table) else study.to_frame().to_csv(index=False)).encode()
            )
    if outputs.report is not None:
        study.report(outputs.report)
    if outputs.plot is not None:
        tabrl.plots.save(study.plot(), outputs.plot)


def _fields(study: Any) -> dict[str, Any]:
    if isinstance(study, tabrl.Studies):
        return {"studies": list(map(_fields, study))}
    design = study.design
    fields = {name: getattr(design, name) for name in ("source", "how", "measure", "gamma", "seed", "runs")}
    fields |= {"budget": {design.unit: design.budget or None}, "steps": study.steps, "seconds": study.seconds}
    rows = [output.plain(row) for row in study.to_frame().to_dict("records")]
    best = output.plain(study.best()._asdict()) if study.complete and study.ranking() else None
    return fields | {"complete": study.complete, "settings": rows, "best": best}
