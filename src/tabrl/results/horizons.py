"""Policies under a horizon, where a state is `(t, state)`."""

from collections.abc import Mapping
from typing import Any

from ..core.errors import TabrlError
from ..core.policies import Policy, SwitchingPolicy, as_policy
from .result import Result
from .solution import Solution


def horizon_of(*policies: Any) -> int | None:
    """That with which one of them was learned."""
    return next((one.origin.horizon for one in policies if isinstance(one, Result) and one.origin.horizon), None)


def in_time(policy: Any, horizon: int | None) -> Any:
    """A function or a dict goes by `(t, state)`. An array, or a result with no horizon, is the same at every time."""
    if not horizon or isinstance(policy, str | Mapping | Policy | None) or callable(policy) or horizon_of(policy):
        return policy
    if isinstance(policy, Solution) and policy.plan is not None:
        if len(policy.plan) < horizon:
            raise TabrlError(f"This solution plans {len(policy.plan):,} steps, and cannot be followed for {horizon:,}.")
        steps = [as_policy(policy.at_step(t)) for t in range(horizon)]
        return SwitchingPolicy(steps.__getitem__, policy.plan)
    steady = as_policy(policy)
    return SwitchingPolicy(lambda t: steady, steady.definition())
