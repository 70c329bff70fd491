"""`sweep`."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack, overload

import numpy as np

from ..core import checks, files
from ..core.errors import Interrupted, TabrlError
from ..engine.resolve import open_source
from ..jit.hashing.fingerprint import Match, warn_unchecked
from ..results import storage
from ..training.request import Request
from . import settings
from .batches import repeats_stored_runs
from .collection import Key, Studies
from .design import OTHER_CODE, Design
from .measures import Measure
from .plan import Plan
from .runner import Sweep
from .study import Study

_LISTS = list, tuple, Mapping, np.ndarray
USUAL_RUNS = 30


class _Options(TypedDict, total=False):
    episodes: int | None
    steps: int | None
    runs: int | None
    seed: int | None
    max_steps: int | None
    horizon: int | None
    workers: int | None
    passes: int | None
    progress: bool | None
    policy: Any
    behavior: Any
    checkpoints: Any
    minimize: bool | None
    keep: int
    out: files.PathLike | None
    callback: Callable[[Study], Any] | None


@overload
def sweep(  # type: ignore[overload-overlap]
    source: list[Any] | dict[str, Any],
    algorithms: Any,
    *,
    gamma: Any = None,
    measure: Any = None,
    **options: Unpack[_Options],
) -> Studies: ...
@overload
def sweep(  # type: ignore[overload-overlap]
    source: Any, algorithms: Any, *, gamma: list[Any], measure: Any = None, **options: Unpack[_Options]
) -> Studies: ...
@overload
def sweep(  # type: ignore[overload-overlap]
    source: Any, algorithms: Any, *, gamma: Any = None, measure: list[Any], **options: Unpack[_Options]
) -> Studies: ...
@overload
def sweep(
    source: Any, algorithms: Any, *, gamma: Any = None, measure: Any = None, **options: Unpack[_Options]
) -> Study: ...
def sweep(
    source: Any,
    algorithms: Any,
    *,
    gamma: Any = None,
    episodes: int | None = None,
    steps: int | None = None,
    runs: int | None = None,
    seed: int | None = None,
    max_steps: int | None = None,
    horizon: int | None = None,
    workers: int | None = None,
    passes: int | None = None,
    progress: bool | None = None,
    policy: Any = None,
    behavior: Any = None,
    measure: Any = None,
    checkpoints: Any = None,
    minimize: bool | None = None,
    keep: int = 0,
    out: files.PathLike | None = None,
    callback: Callable[[Study], Any] | None = None,
) -> Study | Studies:
    """Compare some settings on the same seeds.

    After Ctrl-C or an error, the exception's `result` is the study so far.

    Args:
        source: a task or a log, as for `train`; or a list of them, or a dict of them by name.
        algorithms: one, a list such as `grid` gives, or a dict of them by label.
        gamma: the discount, from 0 to 1, or "average"; or a list of those. By default 0.99.
        episodes: each run's budget.
        steps: each run's budget, in place of `episodes`. By default, one that suits the costliest rule that learns
            step by step. With no such rule, each setting stops by itself.
        runs: how many seeds. By default 30.
        seed: a whole number. By default a fresh one, or that of `out`.
        max_steps: cuts each episode after this many steps, in place of the task's time limit.
        horizon: episodes end after this many steps, and a state is `(t, state)`.
        workers: how many threads. By default, one for each core.
        passes: the budget on a log.
        progress: whether to show a bar. By default, only for long work on a terminal or in a notebook.
        policy: a policy to predict. Without it, the settings learn to act.
        behavior: the policy that acts while another is predicted.
        measure: "return" (per episode while learning; the default), "reward" (per step; the default where no episode
            ends), "regret" (in all, against `solve`), "value" (the policy's, exact or by rollouts; the default
            with `FittedPolicyIteration`), "rms" (the default with
            `policy`), or a function from a `Result` of several runs to one number for each; or a list of those.
        checkpoints: a number of evenly spaced ones, or a list, in the budget's unit. "value", "rms" and a function are
            measured at each, and a run's score is their mean.
        minimize: whether lower is better. By default, only for "rms" and "regret".
        keep: how many runs keep their own curves.
        out: a ".npz" file in which finished work is stored as it comes. The same call goes on from it. Several studies
            go to "name-1.npz", "name-2.npz" and so on.
        callback: gets the study so far after each batch of runs, and stops the sweep by returning True.

    Returns:
        A `Study`, or `Studies` if `source`, `gamma` or `measure` lists some.

    Raises:
        TabrlError: if an argument is invalid, the measure does not suit the source, or `out` holds a different sweep. A
            setting that diverges is marked in the study, and raises nothing.
        Interrupted: on Ctrl-C. Its `result` is the study so far.

    Example:
        study = tabrl.sweep("CliffWalking-v1", tabrl.grid(tabrl.Sarsa, alpha=[0.1, 0.5]), episodes=500, runs=1000)
    """
    labels, listed = settings.labelled(algorithms)
    sources = _each("source", source)
    discounts = _each("gamma", gamma)
    measures = _each("measure", measure)
    several = any(isinstance(given, _LISTS) for given in (source, gamma, measure))
    n_studies = len(sources) * len(discounts) * len(measures)
    wanted = [one for _, one in measures]
    paths = [out if out is None or not several else _numbered(out, k) for k in range(n_studies)]
    files.check_outputs(*((path, files.STUDY) for path in paths))
    stored = [None if path is None else _stored(path) for path in paths]
    request = Request(
        seed=stored[0].design.seed if seed is None and stored[0] is not None else seed,
        runs=USUAL_RUNS if runs is None else runs,
        max_steps=max_steps,
        workers=workers,
        progress=progress,
        episodes=episodes,
        steps=steps,
        passes=passes,
        horizon=horizon,
    )
    studies: list[Study] = []
    keys: list[Key] = []
    sweeps = []
    for (name, one), (_, discount) in itertools.product(sources, discounts):
        asked = replace(request, gamma=discount)
        plan = Plan(open_source(one), listed, asked, policy, behavior, wanted, checkpoints, minimize)
        first = len(keys)
        for position, (what, chosen) in enumerate(zip(wanted, plan.measures, strict=True)):
            design = _design(plan, chosen, labels, keep)
            studies.append(_study(plan, design, position, what, paths[len(keys)], stored[len(keys)]))
            keys.append((name or design.source, design.gamma, what if isinstance(what, str) else design.measure))
        sweeps.append(Sweep(plan, studies[first:], paths[first : len(keys)], callback))
    if len(set(keys)) < len(keys):
        raise TabrlError(f"Two of these studies are both {max(keys, key=keys.count)}. Give sources as a dict, by name.")
    answer = Studies(keys, studies) if several else studies[0]
    try:
        for one in sweeps:
            if one.carry_out():
                break
    except KeyboardInterrupt:
        raise Interrupted(answer) from None
    except Exception as error:
        error.result = answer  # type: ignore[attr-defined]
        raise
    return answer


def _each(name: str, given: Any) -> list[tuple[str, Any]]:
    """Each one that is listed, with its name if it has one."""
    if not isinstance(given, _LISTS):
        return [("", given)]
    if not len(given):
        raise TabrlError(f"{name} lists nothing.")
    return list(given.items()) if isinstance(given, Mapping) else [("", one) for one in given]


def _numbered(out: files.PathLike, k: int) -> Path:
    return Path(out).with_stem(f"{Path(out).stem}-{k + 1}")


def _study(plan: Plan, design: Design, position: int, measure: Any, out: Any, stored: Study | None) -> Study:
    """A new one, or the `stored` one to go on from."""
    if out is not None:
        from .fingerprint import fingerprint_of_plan

        design = replace(design, fingerprint=fingerprint_of_plan(plan, measure if callable(measure) else None))
    if stored is None:
        return Study(design)
    difference = design.difference_from(stored.design)
    if difference is None and design.compare_code(stored.design) is Match.UNKNOWN:
        if repeats_stored_runs(plan, position, stored.stats):
            warn_unchecked(f"the sweep in {out}")
        else:
            difference = OTHER_CODE
    if difference is not None:
        raise TabrlError(f"{out} holds a different sweep: {difference}. Choose another name, or remove that file.")
    return Study(design, stored.stats, stored.seconds)


def _stored(out: files.PathLike) -> Study | None:
    if not files.has_content(out):
        return None
    stored: Study = storage.load(out, lambda kind: Study)
    if not stored.design.fingerprint:
        raise TabrlError(f"{out} holds something other than the work of a sweep with out=. Choose another name.")
    return stored


def _design(plan: Plan, measure: Measure, labels: list[str], keep: int) -> Design:
    terms = plan.terms()
    request = plan.request
    assert request.runs is not None
    return Design(
        source=terms.task.name,
        how=terms.task.dynamics.how,
        labels=labels,
        algorithms=plan.algorithms,
        gamma=terms.gamma,
        unit=terms.budget.unit,
        budget=terms.budget.amount,
        max_steps=terms.max_steps,
        runs=request.runs,
        seed=request.seed,
        measure=measure.name,
        minimize=measure.minimize,
        checkpoints=measure.checkpoints,
        keep=min(checks.count("keep", keep, 0), request.runs),
    )
