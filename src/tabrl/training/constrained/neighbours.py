"""Tables that differ from a given one in a single state, for a local search.

Where a few states take most of the steps, the best deterministic policy may be best under no multipliers at all. It
then takes an action that is nearly best in one of those states.
"""

import numpy as np

from ...evaluation.visits import Visit
from ...results.stored_policies import FixedTable, ListedPolicy

COMMON_SHARE = 0.05  # of the steps. A change in a rarer state moves a metric too little to be worth its rollouts.
MOST_NEIGHBOURS = 8


def neighbours(policy: ListedPolicy, visits: list[Visit]) -> list[FixedTable]:
    """Those that give up the least of its action values, in the states that it visits most."""
    layout = policy.layout
    q = policy.values.q
    assert q is not None
    total = sum(visit.count for visit in visits)
    common = [layout.states.find(visit.state) for visit in visits if visit.count >= COMMON_SHARE * total]
    taken = policy.chosen[layout.state]
    others = np.flatnonzero(np.isin(layout.state, common) & (taken != np.arange(layout.n_pairs)))
    found = []
    for pair in others[np.argsort(q[taken[others]] - q[others], kind="stable")][:MOST_NEIGHBOURS]:
        chosen = policy.chosen.copy()
        chosen[layout.state[pair]] = pair
        found.append(FixedTable(policy.values, layout.soft(chosen, 0)))
    return found
