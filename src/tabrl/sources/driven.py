"""Worlds that live in Python and call the learner once a step: a Gymnasium environment, or a user's own loop."""

import math
from typing import Any

from ..core.codes import NONE
from ..jit.parts import Positions, per
from ..rules.loop import Loop

# What a call gives back in place of an action.
EPISODE_OVER, FINISHED, CRAMPED, BAD_REWARD, ILLEGAL = range(-1, -6, -1)


class DrivenWorld(Loop):
    def take(self, state: int, pair: int, reward: float, next_state: int, truncated: bool) -> None:
        self.measure(reward, next_state)
        self.observe(state, pair, reward, next_state)
        self.arrive(next_state, truncated)


class SteppedWorld(DrivenWorld):
    """An environment that tabrl steps from Python."""

    action: Positions  # of each pair
    chosen: int = NONE  # the pair that has been offered, and not yet taken
    landed: int

    def final_state(self) -> int:
        return self.landed

    def offer(self) -> int:
        """The action to take next, or why there is none."""
        if self.finished():
            return FINISHED
        if self.cramped():
            return CRAMPED
        if self.state == NONE:
            return EPISODE_OVER
        if self.chosen == NONE:
            self.chosen = self.choose(self.state)
        return self.action[self.chosen]


def offer(run: Any, start: int) -> int:
    """Begin an episode at `start`, or go on with the current one if that is NONE."""
    if start != NONE:
        run.state = start
    return run.offer()


def answer(run: Any, reward: float, next_state: int, terminated: bool, truncated: bool) -> int:
    """Learn what came of the action offered, and offer the next."""
    if not math.isfinite(reward):
        return BAD_REWARD
    pair, run.chosen, run.landed = run.chosen, NONE, next_state
    run.take(run.state, pair, reward, NONE if terminated else next_state, truncated)
    return run.offer()


def abandon(run: Any) -> None:
    """Cut the current episode, if there is one, where it stands."""
    if run.state != NONE and run.steps > run.began:
        run.end_episode()
    run.state = run.chosen = NONE


class AgentWorld(DrivenWorld):
    """Every state has a place for every action, and the user says as it goes which are legal."""

    n_actions: int
    n_legal: Positions = per("state", fill="n_actions")
    legal: Positions = per("pair", fill="actions")  # each state's legal actions, from its first pair on

    def row_size(self, state: int) -> int:
        return self.n_legal[state]

    def pair_at(self, state: int, k: int) -> int:
        return state * self.n_actions + self.legal[state * self.n_actions + k]

    def allows(self, state: int, pair: int) -> bool:
        allowed = self.row_size(state) == self.n_actions
        for k in range(0 if allowed else self.row_size(state)):
            allowed |= self.pair_at(state, k) == pair
        return allowed


def act(run: Any, state: int) -> int:
    return run.choose(state) - state * run.n_actions


def observe(run: Any, state: int, action: int, reward: float, next_state: int, truncated: bool) -> int:
    pair = state * run.n_actions + action
    if not math.isfinite(reward):
        return BAD_REWARD
    if not run.allows(state, pair):
        return ILLEGAL
    if run.state != NONE and run.state != state:  # the user has started again without saying so
        run.end_episode()
    run.take(state, pair, reward, next_state, truncated)
    return CRAMPED if run.cramped() else 0


def rerank(run: Any, state: int) -> None:
    """The state's legal actions have changed."""
    run.rerank(state)
    run.row_changed(state)
