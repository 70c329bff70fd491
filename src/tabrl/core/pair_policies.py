"""A policy as one probability for each state-action pair of a task or a log."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import checks
from .errors import TabrlError
from .layout import Labels, Layout
from .policies import TOLERANCE, Policy, UniformPolicy, as_policy


@dataclass(frozen=True)
class PairPolicy:
    layout: Layout
    probability: NDArray[np.float64]  # of each pair
    unsupported_mass: NDArray[np.float64]  # of each state: the probability of actions that are not in its row
    unsupported_example: str | None  # one such state and action, for messages
    unknown_action: Any = None  # one that it takes and that is in no row at all, which may be a misspelling


def epsilon_greedy(q: ArrayLike, epsilon: float) -> NDArray[np.float64]:
    """The probabilities of acting ε-greedily on `q`. Ties share equally, and `-inf` and NaN are never chosen.

    Args:
        q: values, with the actions along the last axis.
        epsilon: how often to act at random, from 0 to 1.

    Returns:
        An array of probabilities with the shape of `q`, which can be given as a policy.

    Raises:
        TabrlError: if `q` has no axis of actions, or `epsilon` is not from 0 to 1.

    Example:
        policy = tabrl.epsilon_greedy(tabrl.solve("FrozenLake-v1").q, 0.1)
    """
    epsilon = checks.number("epsilon", epsilon, 0, 1)
    values = np.asarray(q, float)
    if values.ndim == 0 or values.size == 0:
        raise TabrlError(f"q must have one value per action along its last axis, not the shape {values.shape}.")
    legal = values > -np.inf
    best = legal & (values == np.max(values, axis=-1, keepdims=True, where=legal, initial=-np.inf))
    return epsilon * _shared_equally(legal) + (1 - epsilon) * _shared_equally(best)


def _shared_equally(chosen: NDArray[np.bool_]) -> NDArray[np.float64]:
    return chosen / np.maximum(chosen.sum(axis=-1, keepdims=True), 1)


def on_task(
    policy: object, layout: Layout, needed: NDArray[np.bool_] | None = None, name: str = "policy"
) -> PairPolicy:
    """`policy` where the layout holds the legal actions, so that any other action is a mistake.

    Outside the `needed` states a policy may be silent or wrong, and is then uniform.
    """
    needed = layout.counts > 0 if needed is None else needed
    uniform = 1 / layout.counts[layout.state]
    policy = as_policy(policy, name)
    if isinstance(policy, UniformPolicy):
        return PairPolicy(layout, uniform, np.zeros(len(layout.states)), None)
    policy.check_is_for(layout)  # only on a task: a log shows part of one, so there a policy may know more
    placed = _place(policy, layout, needed)
    if placed.unsupported_example:
        raise TabrlError(f"The {name} takes an action that is not legal: {placed.unsupported_example}.")
    complete = np.abs(layout.reduce(np.add, placed.probability) - 1) < TOLERANCE
    return PairPolicy(
        layout, np.where(complete[layout.state], placed.probability, uniform), placed.unsupported_mass, None
    )


def spanned(actions: Iterable[Any] | None) -> list[Any] | dict[Any, list[Any]] | None:
    """The `actions=` of a call, safe to read twice: a list, a dict of lists by state, or None."""
    if isinstance(actions, Mapping):
        return {state: list(offered) for state, offered in actions.items()}
    return None if actions is None else list(actions)


def on_log(policy: object, layout: Layout, actions: Iterable[Any] | None = None, name: str = "policy") -> PairPolicy:
    """`policy` where the layout holds only the logged pairs. "uniform" spans `actions`, or all the log's actions.

    `actions` may be a dict by state, and a state that it leaves out offers all the log's actions.
    """
    acted = layout.counts > 0
    policy = as_policy(policy, name)
    if not isinstance(policy, UniformPolicy):
        return _place(policy, layout, acted)
    if isinstance(actions, Mapping):
        offers = {state: dict.fromkeys(actions.get(state, layout.actions)) for state in layout.states}
        uniform = {state: {action: 1 / len(here) for action in here} for state, here in offers.items()}
        return _place(as_policy(uniform, name), layout, acted)
    offered = layout.actions if actions is None else Labels(list(dict.fromkeys(actions)))
    if not len(offered):
        raise TabrlError("actions must list at least one action.")
    inside = (offered.find_all(layout.actions) >= 0)[layout.action]
    missing = np.where(acted, len(offered) - layout.reduce(np.add, inside.astype(np.int64)), 0)
    example = None
    if missing.any():
        row = int(np.argmax(missing > 0))
        shown = set(layout.legal(row))
        example = f"state {layout.states[row]!r}, action {next(a for a in offered if a not in shown)!r}"
    return PairPolicy(layout, inside / len(offered), missing / len(offered), example)


def _place(policy: Policy, layout: Layout, needed: NDArray[np.bool_]) -> PairPolicy:
    name = policy.name
    n_states = len(layout.states)
    sparse = policy.on_layout(layout, needed)
    row = sparse.row
    share = sparse.probability
    bad = ~(share >= 0) | np.isinf(share)
    if (bad & needed[row]).any():
        at = np.argmax(bad & needed[row])
        raise TabrlError(f"The {name} gives the probability {share[at]} in state {layout.states[row[at]]!r}.")
    share = np.where(bad, 0.0, share)
    total = np.bincount(row, share, n_states)
    wrong = needed & (np.abs(total - 1) > TOLERANCE)
    if wrong.any():
        at = np.argmax(wrong)
        if total[at] == 0:
            raise policy.no_action(layout.states[at])
        raise TabrlError(f"The {name}'s probabilities in state {layout.states[at]!r} sum to {total[at]:.7g}, not 1.")
    share = share / np.where(total > 0, total, 1)[row]
    action = layout.actions.find_all(sparse.actions)[sparse.column]
    pair = layout.find(row, action)
    unsupported = (pair < 0) & (share > 0) & needed[row]
    example = None
    if unsupported.any():
        at = np.argmax(unsupported)
        example = f"state {layout.states[row[at]]!r}, action {sparse.actions[sparse.column[at]]!r}"
    probability = np.bincount(pair[pair >= 0], share[pair >= 0], layout.n_pairs).astype(float)
    mass = np.bincount(row[unsupported], share[unsupported], n_states).astype(float)
    unknown = sparse.column[unsupported & (action < 0)]
    return PairPolicy(layout, probability, mass, example, sparse.actions[unknown[0]] if len(unknown) else None)
