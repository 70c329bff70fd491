"""`tabrl train` and `tabrl predict`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import typer

import tabrl

from ..algorithms import OnlineAlgorithm
from ..core import files
from ..core.errors import TabrlError, partial_result
from ..core.layout import Labels, Layout
from ..core.progress import deferred_interrupt
from ..core.text import tabulated
from . import output
from .algorithm_options import AlgorithmOptions
from .log_options import LogOptions
from .options import ConstraintOptions, Gamma, Horizon, Json, RunOptions, SourceArgument, value
from .policies import POLICY_HELP, is_table, policy_named

QUICK_TO_SOLVE = 10_000  # states, over all runs


@dataclass
class ResultOptions:
    gamma: Gamma = None
    horizon: Horizon = None
    behavior: Annotated[str | None, typer.Option(help=f"The policy that acts, or that made the log: {POLICY_HELP}")] = (
        None
    )
    resume: Annotated[Path | None, typer.Option(help="Go on from a saved result.")] = None
    out: Annotated[Path | None, typer.Option(help="Save the result (.npz), or the policy (.csv or .py).")] = None
    plot: Annotated[Path | None, typer.Option(help="Save the learning curve as a picture.")] = None
    json: Json = False


def train(
    source: SourceArgument,
    results: ResultOptions,
    rule: AlgorithmOptions,
    budget: RunOptions,
    constraints: ConstraintOptions,
    log: LogOptions,
    baseline: Annotated[str | None, typer.Option(help=f"A policy to start from and to beat: {POLICY_HELP}")] = None,
) -> None:
    """Learn a good policy."""
    bounds = constraints.keywords()

    def learn(opened: Any, algorithm: Any, **keywords: Any) -> Any:
        return tabrl.train(opened, algorithm, baseline=policy_named(baseline, opened), **bounds, **keywords)

    _learn(learn, "q-learning", source, results, rule, budget, log, baseline)


def predict(
    source: SourceArgument,
    results: ResultOptions,
    rule: AlgorithmOptions,
    budget: RunOptions,
    log: LogOptions,
    policy: Annotated[str | None, typer.Option(help=f"{POLICY_HELP} Default: uniform, or a log's own.")] = None,
) -> None:
    """Learn the values of a given policy."""

    def learn(opened: Any, algorithm: Any, **keywords: Any) -> Any:
        if results.out is not None and is_table(results.out) and _learns_weights(opened, algorithm, keywords["resume"]):
            raise TabrlError("The values of continuous states make no table. Save them as .npz.")
        default = None if isinstance(opened, tabrl.Log) else "uniform"
        return tabrl.predict(opened, policy_named(policy or default, opened), algorithm, **keywords)

    _learn(learn, "td", source, results, rule, budget, log, policy)


def _lists_states(opened: Any) -> bool:
    return isinstance(opened, tabrl.Log) or opened.states.is_declared


def _learns_weights(opened: Any, algorithm: Any, resume: Any) -> bool:
    """Whether the result will list no states."""
    if _lists_states(opened):
        return False
    algorithm = algorithm or getattr(resume, "algorithm", None)
    return (
        opened.is_continuous
        if algorithm is None
        else isinstance(algorithm, OnlineAlgorithm) and algorithm.representation.has_features
    )


def _learn(
    learn: Callable[..., Any],
    usual: str,
    source: str,
    results: ResultOptions,
    rule: AlgorithmOptions,
    budget: RunOptions,
    log: LogOptions,
    policy: str | None = None,
) -> None:
    from ..results.labels import check_savable

    keywords = budget.keywords() | {"gamma": value("gamma", results.gamma), "horizon": results.horizon}
    algorithm = rule.one(usual)
    resume = results.resume and tabrl.load(results.resume)
    files.check_outputs(  # --resume is no input: a run may go on in its own file
        (results.out, output.kind_of_out(results.out, keywords.get("runs", getattr(resume, "runs", None)))),
        (results.plot, files.PICTURE),
        inputs=output.inputs(source, policy, results.behavior, *rule.texts()),
    )
    opened = log.open(source, results.horizon)
    if results.out is not None:
        check_savable(opened.layout if _lists_states(opened) else Layout.full(Labels([]), opened.states.actions))
    keywords["behavior"] = policy_named(results.behavior, opened)
    try:
        result = learn(opened, algorithm, resume=resume, **keywords)
    except BaseException as error:
        if (so_far := partial_result(error)) is not None:  # Ctrl-C, or the source failed halfway
            quick = getattr(opened, "table", None) is not None and so_far.v.size <= QUICK_TO_SOLVE
            going_on = results.resume and results.out and results.resume.resolve() == results.out.resolve()
            out = results.out if going_on else files.for_unfinished(results.out)
            spared = replace(results, out=out, plot=files.for_unfinished(results.plot))
            _report(so_far, opened, spared, measure=quick)
        if isinstance(error, KeyboardInterrupt):
            raise typer.Exit(130) from None
        raise
    _report(result, opened, results, measure=True)


def _report(result: Any, opened: Any, results: ResultOptions, measure: bool) -> None:
    with deferred_interrupt():
        output.save(result, results.out)
    if results.plot is not None:
        tabrl.plots.save(result.plot(), results.plot)
    fields = result.to_dict()
    facts = result.facts()
    if measure and not isinstance(opened, tabrl.Log):
        from ..engine.resolve import open_task
        from ..evaluation import measurement

        numbers, lines = measurement.measure(open_task(opened, result.origin.horizon), result)
        fields |= numbers
        facts |= lines
    if "verdict" in facts:
        facts["verdict"] = facts.pop("verdict")  # the last word
    if results.json:
        output.print_json(fields)
    else:
        output.say(*([opened] if isinstance(opened, tabrl.Log) else []), tabulated(facts))
