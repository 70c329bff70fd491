"""`Batch`: learning from a whole log at once, through its empirical model."""

import time
from dataclasses import replace

import numpy as np

from ..algorithms import Batch
from ..core import checks
from ..core.backend import Backend
from ..core.codes import EPISODE, Floats
from ..core.errors import TabrlError
from ..logs.log import Log
from ..results.estimate import Estimate
from ..results.history import History
from ..results.origin import Origin
from ..results.stored_policies import FixedTable, StoredPolicy
from ..results.value_functions import ValueTable
from .alignment import AlignedPolicy
from .improvement.adjusted_holdout import AdjustedHoldout, evaluator_for
from .improvement.candidates import fixed_candidates
from .improvement.changes import describe_changes
from .improvement.fitting import fit_policy, imitation, stored_tree
from .improvement.holdout import HoldoutEvaluator, holdout_estimate, shows_gain
from .improvement.spibb import pessimistic_model
from .models.empirical import EmpiricalMDP
from .models.shrinkage import ShrinkageRewardModel
from .result import BatchResult

DEFAULT_SEED = 0  # seeds the holdout split, so that one log and policy always give one estimate
REFIT_NOTE = (
    "the policy saw every episode, so this is the estimate for the same method fitted on half of them, "
    "evaluated on the other half"
)


def train_batch(
    log: Log, algorithm: Batch, *, gamma: float | str, seed: int | None, behavior: object = None
) -> BatchResult:
    """Learn a policy from a log. In safe mode, keep the logging policy unless a test shows a gain."""
    start_time = time.perf_counter()
    seed = resolve_seed(seed)
    evaluator = evaluator_for(log, check_gamma(gamma), behavior, None, seed)
    fitted = fit_policy(evaluator, algorithm, seed)
    if algorithm.safe:
        chosen, estimate, improved, description = _select_safe_policy(evaluator, fitted, algorithm)
    else:
        estimate = holdout_estimate(evaluator.for_policy(fitted))
        improved = shows_gain(estimate)
        estimate = replace(estimate, notes=(REFIT_NOTE, *estimate.notes))
        chosen = fit_policy(evaluator, algorithm, None)
        description = "fitted on all episodes, with no test of its gain"
    learned = improved or not algorithm.safe
    notes = {"policy": description}
    if isinstance(evaluator, AdjustedHoldout) and (chosen.tree or not log.lists_states):
        stored: StoredPolicy = stored_tree(
            evaluator, chosen.tree or imitation(evaluator.adjustment, algorithm.min_count)
        )
        notes["policy"] += "" if chosen.tree else "; the rules only approximate it"
    else:
        episodes = evaluator.episodes
        model = pessimistic_model(episodes)
        table = chosen.policy.probability
        stored, q = stored_table(log, model, table)
        if learned:
            notes |= describe_changes(episodes, evaluator.behavior.baseline(episodes.layout), table, q)
        notes |= unknown_note(log, model)
    result = batch_result(log, evaluator, stored, estimate, algorithm, start_time, notes, learned)
    return result.with_estimate(estimate, improved)


def _select_safe_policy(
    evaluator: HoldoutEvaluator, fitted: AlignedPolicy, algorithm: Batch
) -> tuple[AlignedPolicy, Estimate, bool, str]:
    """Choose between the fitted policy, the best fixed candidate and, if neither shows a gain, the logging policy.

    Return the policy, its estimate, whether it is an improvement, and a description for the summary.
    """
    candidates = fixed_candidates(evaluator, algorithm.min_count)
    fixed = candidates.best()
    estimate = holdout_estimate(evaluator.for_policy(fitted))
    if shows_gain(estimate) and not candidates.includes(fitted):
        advantage = None if fixed is None else evaluator.for_policy(fitted, fixed[0]).estimate().gain
        if advantage is None or advantage.value > 0:
            description = (
                "improved: fitted on half of the episodes, and better than the logging policy on the other half"
            )
            return fitted, estimate, True, description
    if fixed is not None:
        aligned, evaluation, name = fixed
        description = f"improved: {name}, which is better than the logging policy on all episodes"
        return aligned, evaluation.estimate(), True, description
    kept = evaluator.align(None)
    description = f"the logging policy, kept: {_why_not_improved(estimate, algorithm)}"
    if fitted.split_seed is not None:
        estimate = evaluator.for_policy(kept).estimate()
    return kept, estimate, False, description


def resolve_seed(seed: int | None) -> int:
    return DEFAULT_SEED if seed is None else checks.seed(seed)


def check_gamma(gamma: object) -> float:
    if gamma == "average":
        raise TabrlError(
            'A log is evaluated by the returns of its episodes, so gamma must be a number. For "average", replay the '
            "log with QLearning or TD."
        )
    return checks.number("gamma", gamma, 0, 1)


def _why_not_improved(estimate: Estimate, algorithm: Batch) -> str:
    assert estimate.gain is not None
    if estimate.return_range is None:
        return "all returns are equal, so no episode can show a gain"
    if estimate.gain.low == estimate.gain.high:
        return f"the log shows no gain from a change among the pairs seen {algorithm.min_count} times or more"
    gain = estimate.gain.with_interval()
    return f"on held-out episodes, the best change found has a gain of {gain}, which may be chance"


def stored_table(log: Log, model: EmpiricalMDP, policy: Floats) -> tuple[FixedTable, Floats]:
    """Return `policy` with its values in the empirical MDP, and its Q with a guess for the pairs that have no data."""
    episodes = model.episodes
    layout = model.layout
    v = model.values(model.restrict_policy(policy))
    q = model.q(v)
    if not episodes.visits.all():  # In a randomised trial, a pair with no data takes its value from the reward model.
        q = np.where(episodes.visits > 0, q, ShrinkageRewardModel(episodes).q)
        v = layout.reduce(np.add, policy * q)
    values = ValueTable(
        layout=layout,
        q=np.where(episodes.visits > 0, q, np.nan),
        v=np.where(np.isin(np.arange(len(v)), log.next_row[log.unknown]), model.unknown_value, v),
        visits=episodes.visits.astype(np.int64),
        missing=np.nan,
    )
    return FixedTable(values, policy), q


def unknown_note(log: Log, model: EmpiricalMDP) -> dict[str, str]:
    if not (n_unknown := np.count_nonzero(log.unknown)):
        return {}
    return {
        "unknown": f"{n_unknown:,} steps lead to a state that is never acted in, valued at {model.unknown_value:.6g}"
    }


def batch_result(
    log: Log,
    evaluator: HoldoutEvaluator,
    stored: StoredPolicy,
    estimate: Estimate,
    algorithm: Batch,
    start_time: float,
    notes: dict[str, str],
    learned: bool,
    is_prediction: bool = False,
) -> BatchResult:
    episodes = evaluator.episodes
    counters = {"steps": np.array([log.n_steps]), "truncations": np.array([episodes.truncated.sum()])}
    logged = np.empty(log.n_episodes, EPISODE)
    logged["total"] = log.returns
    logged["length"] = log.lengths
    origin = Origin(
        source=log.name,
        how="adjusted for its covariates" if log.covariates else "solved as an empirical MDP",
        backend=Backend.BATCH,
        algorithm=algorithm,
        gamma=episodes.gamma,
        seed=evaluator.seed,
        unit="passes",
        seconds=time.perf_counter() - start_time,
        is_prediction=is_prediction,
        from_log=True,
        identity=log.fingerprint + log.unit_digest,
        sketch=log.sketch if learned else "",
        state_columns=log.state_columns if log.lists_states else None,
        notes=notes | {"behavior": f"from {estimate.behavior}"},
    )
    history = History(1, [(0, np.array([log.n_episodes]), [logged])])
    return BatchResult(origin, stored, counters, history)
