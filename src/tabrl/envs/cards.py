"""Easy21, the assignment of David Silver's course."""

from functools import lru_cache

import numpy as np

from ..sources.mdp import MDP
from .outcome import Outcome

CARD_PROBABILITIES = {
    sign * card: probability / 10 for sign, probability in ((1, 2 / 3), (-1, 1 / 3)) for card in range(1, 11)
}


@lru_cache(maxsize=1)
def easy21() -> MDP:
    """Cards add 1 to 10, or one time in three subtract. A state is (total, dealer's card); 0 sticks and 1 hits.

    Returns:
        The task, as an `MDP`.

    Example:
        tabrl.solve(tabrl.envs.easy21(), gamma=1)
    """
    # A red card can return the dealer to an earlier total, so the final total is that of an absorbing Markov chain.
    dealer = np.zeros((17, 22))  # its transitions from each total below 17; column 0 is bust
    for total in range(1, 17):
        for card, probability in CARD_PROBABILITIES.items():
            dealer[total, total + card if 1 <= total + card <= 21 else 0] += probability
    final_totals = [0, 17, 18, 19, 20, 21]
    p_final = np.linalg.solve(np.eye(16) - dealer[1:, 1:17], dealer[1:, final_totals])

    def actions(total: int, showing: int) -> list[list[Outcome[tuple[int, int]]]]:
        stick = [
            (p, (total, showing), np.sign(total - final), True)
            for p, final in zip(p_final[showing - 1], final_totals, strict=True)
        ]
        hit = [
            (probability, (total + card, showing), 0, False)
            if 1 <= total + card <= 21
            else (probability, (total, showing), -1, True)
            for card, probability in CARD_PROBABILITIES.items()
        ]
        return [stick, hit]

    transitions = {(total, showing): actions(total, showing) for total in range(1, 22) for showing in range(1, 11)}
    return MDP(transitions, {state: 1 / 100 for state in transitions if state[0] <= 10}, name="easy21")
