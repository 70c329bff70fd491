"""`solve`."""

from typing import Any

from ..core import checks
from ..engine.resolve import open_task
from ..evaluation.exact import exact_solution
from ..results.horizons import horizon_of
from ..results.solution import Solution


def solve(
    source: Any, *, gamma: float | str | None = None, policy: Any = None, horizon: int | None = None, epsilon: float = 0
) -> Solution:
    """The exact values of the best policy, or of a given one, from a known table.

    The best values satisfy v(s) = max over a of E[r + γ v(s')], and are checked against that in every state.
    An infinite value at the start is an error; other states may show one.

    Args:
        source: An `MDP`, a built-in task, or a Gymnasium environment or id whose table is known.
        gamma: The discount, from 0 to 1, or "average" for the reward per step. By default the policy's own, or 0.99.
            Where steps take time, both are per unit of time.
        policy: "uniform", an array, a dict, a function of the state, a result or a solution. By default, the best.
        horizon: Episodes end after this many steps. The task's own time limit is ignored unless it is given here.
        epsilon: The policy takes a uniformly random action this often.

    Returns:
        A `Solution` with the value of every state and action, the policy, and the value at the start.

    Raises:
        TabrlError: if an argument is invalid, the source has no known transition table, or rounding errors hide the
            answer.
        InfiniteValueError: if the value at the start is not finite.

    Example:
        >>> round(solve("FrozenLake-v1", gamma=1).start_value, 4)
        0.8235
    """
    learned_with = horizon_of(policy)
    task = open_task(source, learned_with)
    horizon = None if horizon in (None, learned_with) else checks.count("horizon", horizon, 1, 10**7)
    return exact_solution(task, checks.gamma(gamma, policy), policy, horizon, checks.number("epsilon", epsilon, 0, 1))
