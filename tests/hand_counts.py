"""Transition counts made by hand, for the tests of the default learner's planning."""

from typing import NamedTuple

import numpy as np

from tabrl.core.codes import NONE
from tabrl.core.layout import Labels, Layout
from tabrl.planning.convergence import check_convergence
from tabrl.planning.counts import TransitionCounts
from tabrl.planning.empirical import EmpiricalModel
from tabrl.planning.solver import solve_model
from tabrl.rules.counting import BLOCK, COUNTED

END = NONE


class Seen(NamedTuple):
    """One outcome of a state-action pair, seen `count` times with rewards of this mean and standard deviation."""

    count: int
    next_state: int = END
    reward: float = 0.0
    std: float = 0.0
    duration: float = 1.0
    discount: float = 1.0


def counts_of(seen, *, target_policy=None, episodes=None):
    """`seen[state][action]` lists a pair's outcomes. Episodes start in state 0, and the samples look i.i.d."""
    pairs = [outcomes for actions in seen for outcomes in actions]
    state = np.array([s for s, actions in enumerate(seen) for _ in actions])
    action = np.array([a for actions in seen for a in range(len(actions))])
    layout = Layout.of_pairs(Labels(range(len(seen))), Labels(range(action.max() + 1)), state, action)

    every = [outcome for outcomes in pairs for outcome in outcomes]
    records = np.zeros(len(every), [*COUNTED.descr, ("duration", float)])
    for field in ("count", "next_state", "reward", "duration", "discount"):
        records[field] = [getattr(outcome, field) for outcome in every]

    blocks = np.zeros(len(pairs), BLOCK)
    blocks["size"] = blocks["capacity"] = [len(outcomes) for outcomes in pairs]
    blocks["start"] = np.cumsum(blocks["size"]) - blocks["size"]
    blocks["squares"] = [sum(outcome.count * outcome.std**2 for outcome in outcomes) for outcomes in pairs]
    blocks["split_half"] = np.sqrt(blocks["squares"])

    visits = np.array([sum(outcome.count for outcome in outcomes) for outcomes in pairs])
    steps = int(visits.sum())
    starts = np.zeros(len(seen), np.int64)
    starts[0] = episodes or steps
    legal = np.ones(len(pairs), bool)
    no_policy = np.full(len(seen), NONE, np.int32)
    target_policy = None if target_policy is None else np.array(target_policy, float)
    restorable = np.zeros(len(seen), bool)
    return TransitionCounts(
        layout, legal, visits, blocks, records, starts, no_policy, steps, target_policy, restorable, is_capped=False
    )


def solved(counts, gamma, pessimistic=True):
    return solve_model(EmpiricalModel(counts, gamma), gamma, pessimistic)


def checked(solution, tolerance):
    return check_convergence(solution, tolerance, seed=[0], is_open=False)
