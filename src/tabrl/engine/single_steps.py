"""The loop, a step at a time, for dynamics that live in Python. These are compiled; Python calls them on each step."""

import math
from typing import Any

from ..core.codes import NONE
from ..jit.compiling import inlined
from .loop import Loop

# What a call gives back in place of an action.
EPISODE_OVER, FINISHED, NEEDS_SPACE, BAD_REWARD, ILLEGAL = range(-1, -6, -1)


def offer(run: Any, start: int) -> int:
    """Begin an episode at `start`, or go on with the current one if that is NONE."""
    if start != NONE:
        run.state = start
    return _next_action(run)


def answer(run: Any, reward: float, next_state: int, terminated: bool, truncated: bool) -> int:
    """Learn what came of the action offered, and offer the next."""
    if not math.isfinite(reward):
        return BAD_REWARD
    pair = run.dynamics.chosen
    run.dynamics.chosen = NONE
    run.dynamics.last_state = next_state
    next_state = NONE if terminated else next_state
    run.observe(run.state, pair, reward, next_state)
    run.arrive(next_state, truncated)
    return _next_action(run)


@inlined
def _next_action(run: Any) -> int:
    """The action to take next, or why there is none."""
    if run.finished():
        return FINISHED
    if run.needs_space():
        return NEEDS_SPACE
    if run.state == NONE:
        return EPISODE_OVER
    if run.dynamics.chosen == NONE:
        run.dynamics.chosen = run.policy.choose(run.state)
    return run.dynamics.action[run.dynamics.chosen]


def abandon(run: Any) -> None:
    """Truncate the episode, and take back the action that was offered."""
    run.truncate_episode()
    run.dynamics.chosen = NONE


def truncate_episode(run: Loop) -> None:
    run.truncate_episode()


# For an Agent, whose user owns the loop.


def act(run: Loop, state: int) -> int:
    return run.policy.choose(state) - run.rows.start(state)


def observe(run: Loop, state: int, action: int, reward: float, next_state: int, truncated: bool) -> int:
    pair = run.rows.start(state) + action
    if not math.isfinite(reward):
        return BAD_REWARD
    if not run.rows.allows(state, pair):
        return ILLEGAL
    if run.state != NONE and run.state != state:  # the user has started again without saying so
        run.end_episode()
    run.observe(state, pair, reward, next_state)
    run.arrive(next_state, truncated)
    return NEEDS_SPACE if run.needs_space() else 0


def legal_changed(run: Loop, state: int) -> None:
    run.learner.on_row_change(state)


def value_of_entry(run: Loop, entry: int) -> float:
    return run.values.value(entry)


def best_value(run: Loop, state: int) -> float:
    return run.values.best(state)


def expected_value(run: Loop, state: int) -> float:
    return run.policy.expected(state)
