"""Easy21, the assignment of David Silver's course."""

from functools import lru_cache
from typing import Any

import numpy as np

from ..sources.mdp import MDP

DRAWS = {sign * card: chance / 10 for sign, chance in ((1, 2 / 3), (-1, 1 / 3)) for card in range(1, 11)}


@lru_cache(maxsize=1)
def easy21() -> MDP:
    """Cards add 1 to 10, or one time in three subtract. A state is (total, dealer's card); 0 sticks and 1 hits.

    Example:
        tabrl.solve(tabrl.envs.easy21(), gamma=1)
    """
    # A red card can bring the dealer back to an earlier total, so the chances of ending on each solve a linear system.
    draws = np.zeros((17, 22))  # from a total below 17; column 0 is bust
    for total in range(1, 17):
        for card, chance in DRAWS.items():
            draws[total, total + card if 1 <= total + card <= 21 else 0] += chance
    finals = [0, 17, 18, 19, 20, 21]
    ends_on = np.linalg.solve(np.eye(16) - draws[1:, 1:17], draws[1:, finals])

    def actions(total: int, showing: int) -> list[Any]:
        stick = [
            (p, (total, showing), np.sign(total - final), True)
            for p, final in zip(ends_on[showing - 1], finals, strict=True)
        ]
        hit = [
            (chance, (total + card, showing), 0, False)
            if 1 <= total + card <= 21
            else (chance, (total, showing), -1, True)
            for card, chance in DRAWS.items()
        ]
        return [stick, hit]

    transitions = {(total, showing): actions(total, showing) for total in range(1, 22) for showing in range(1, 11)}
    return MDP(transitions, {state: 1 / 100 for state in transitions if state[0] <= 10}, name="easy21")
