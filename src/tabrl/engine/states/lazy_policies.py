"""Gives a state its probabilities under the fixed policies, when it gets a row."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...algorithms.problem import LazyPolicies
from ...core.layout import Labels, plain
from ...core.policies import Policy
from ...rules.fixed_policy import LISTED_ACTION, LazyFixedPolicy
from ...sources.state_spaces import unsupported
from ..memory import RunMemory
from .keys import key_hashes, keys_of_states


def fill_in_policies(
    memory: RunMemory, run: int, row: int, state: object, legal: Sequence[int], strict: bool = True
) -> None:
    """Unless `strict`, a policy may name an action that a mask forbids for now."""
    if not isinstance(policies := memory.job.problem.policies, LazyPolicies):
        return
    actions = memory.job.task.layout.actions
    pi = mu = policies.target.probabilities(state, actions, legal, strict)
    largest_ratio = 1.0
    if policies.behavior is not None:
        mu = policies.behavior.probabilities(state, actions, legal, strict)
        if never := [at for at in legal if pi[at] and not mu[at]]:
            raise unsupported(f"state {plain(state)!r}, action {actions[never[0]]!r}", "the behavior")
        largest_ratio = max(pi[at] / mu[at] for at in legal if mu[at])
    part = memory.of(LazyFixedPolicy)
    pairs = slice(row * len(actions), (row + 1) * len(actions))
    part.target_probability[run, pairs] = pi
    part.behavior_probability[run, pairs] = mu
    part.safe_alpha[run, row] = 1 / largest_ratio


def listed_actions(policy: Policy, example: object, actions: Labels, key_type: np.dtype[Any]) -> NDArray[Any]:
    """For `LazyFixedPolicy.listed`: the states in which a table is sure of its action, if they are a simulator's."""
    states, positions = policy.listed_actions(example, actions)
    keys = keys_of_states(states, key_type)
    if keys is None:
        return np.zeros(0, LISTED_ACTION)
    is_certain = positions >= 0
    hashes = key_hashes(keys)[is_certain]
    order = np.argsort(hashes)
    listed = np.empty(len(hashes), LISTED_ACTION)
    listed["hash"] = hashes[order]
    listed["action"] = positions[is_certain][order]
    return listed
