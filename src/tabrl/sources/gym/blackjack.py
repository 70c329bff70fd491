"""Gymnasium's blackjack as a table, since the environment has none. Cards come from an endless deck."""

import functools
from collections import Counter
from typing import Any

from ..mdp import MDP

BUST = 22
DECK = [*range(1, 11), 10, 10, 10]
CARDS = {card: DECK.count(card) / len(DECK) for card in DECK}


def _add(total: int, soft: int, card: int) -> tuple[int, int]:
    """A hand is its total, and whether that counts an ace as 11."""
    hard = total - 10 * soft + card
    soft = int((soft or card == 1) and hard <= 11)
    return hard + 10 * soft, soft


@functools.cache
def _dealer(total: int, soft: int, n_cards: int) -> dict[tuple[int, bool], float]:
    """The chance of each final total, and whether it is a natural."""
    if total >= 17:
        return {(min(total, BUST), total == 21 and n_cards == 2): 1.0}
    finals: Any = Counter()
    for card, chance in CARDS.items():
        finals.update({final: chance * p for final, p in _dealer(*_add(total, soft, card), n_cards + 1).items()})
    return finals


@functools.lru_cache(maxsize=64)
def blackjack(sab: bool = True, natural: bool = False, start: tuple[int, int, int] | None = None) -> MDP:
    """Blackjack (Sutton and Barto, example 5.1). A state is (total, dealer's card, usable ace); 0 sticks and 1 hits.

    Whether a soft 21 is a natural is hidden, as it is in Gymnasium.

    Args:
        sab: whether a natural beats any other 21.
        natural: without `sab`: whether a win with a natural pays 1.5.
        start: the state in which games begin. By default they are dealt at random.

    Returns:
        The task, as an `MDP`.

    Example:
        tabrl.solve(tabrl.envs.blackjack(start=(13, 2, 1)), gamma=1)
    """

    def stick(state: tuple[int, int, int, bool]) -> list[Any]:
        total, showing, _, is_natural = state
        rewards: Any = Counter()
        for (dealer, dealer_natural), chance in _dealer(*_add(0, 0, showing), 1).items():
            reward = 1.0 if dealer == BUST else float((total > dealer) - (total < dealer))
            if is_natural and sab and not dealer_natural:
                reward = 1.0
            elif is_natural and natural and not sab and reward == 1:
                reward = 1.5
            rewards[reward] += chance
        return [(chance, state, reward, True) for reward, chance in rewards.items()]

    def hit(state: tuple[int, int, int, bool]) -> list[Any]:
        hands = ((_add(state[0], state[2], card), chance) for card, chance in CARDS.items())
        return [
            (chance, (total, state[1], soft, False), -float(total > 21), total > 21) for (total, soft), chance in hands
        ]

    # Every observation of Gymnasium's space has a row, so that tables line up with the environment's own.
    transitions: dict[Any, Any] = {}
    for total in range(32):
        for showing in range(11):
            for soft, is_natural in ((0, False), (1, False), *[(1, True)] * (total == 21)):
                state = total, showing, soft, is_natural
                playable = showing and (12 if soft else 4) <= total <= 21
                transitions[state] = [stick(state), hit(state)] if playable else [[(1, state, 0, True)]] * 2
    deals: Any = Counter()
    for first, second, showing in ((a, b, c) for a in CARDS for b in CARDS for c in CARDS):
        total, soft = _add(*_add(0, 0, first), second)
        deals[total, showing, soft, total == 21] += CARDS[first] * CARDS[second] * CARDS[showing]
    return MDP(transitions, deals if start is None else (*start, False), observe=_seen, name="blackjack")


def _seen(state: tuple[int, int, int, bool]) -> tuple[int, int, int]:
    return state[:3]
