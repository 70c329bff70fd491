"""A simulator's functions with their answers checked, and the words for what they got wrong."""

import math
from typing import Any

import numpy as np

from ...core.errors import TabrlError, innermost_frame
from ...core.layout import Layout, plain
from ...jit.simulators.metrics import MetricFault, metrics_apart
from ...jit.simulators.spec import SimulatorFunctions
from ...jit.simulators.step_outputs import duration_in, row_of
from ..action_functions import any_action, first_player, itself, label_by_position, legal_by_position

_ORDER = "(next_state, reward, terminated)"


class Fault(Exception):
    """Compiled code cannot format a message, so it raises the facts."""


def checked_functions(simulator: Any, layout: Layout | None) -> SimulatorFunctions:
    """With no `layout`, states are found as they are reached."""
    reset = simulator.reset
    step = simulator.step
    player = simulator.player or first_player
    label_of = label_by_position(simulator.action_labels.names)

    def side_of(state: Any) -> float:
        mover = player(state)
        if not (mover == 0 or mover == 1):
            raise Fault("player", mover)
        return 1.0 if mover == 0 else -1.0

    def move(state: Any, action: int, rng: Any) -> tuple[Any, ...]:
        side = side_of(state)  # first, since step may change a list in place
        outcome = step(state, label_of(action), rng)
        after, reward, terminated = outcome[:3]
        rest, metrics = metrics_apart(outcome[3:])
        duration = duration_in(rest)
        if not math.isfinite(reward * 1.0):
            raise Fault("reward", reward, state, action)
        if not (terminated == 0 or terminated == 1):
            raise Fault("terminated", terminated, state, action)
        if not 0 <= duration < math.inf:
            raise Fault("duration", rest, state, action)
        turn = 1.0 if terminated else side * side_of(after)
        return after, reward * 1.0, terminated == 1, rest, duration, side, turn, metrics

    if layout is None:
        return SimulatorFunctions(reset, move, simulator.observe or itself, _no_row, legal_by_position(simulator))
    return SimulatorFunctions(reset, move, *_locating(simulator, layout), any_action)


def _locating(simulator: Any, layout: Layout) -> tuple[Any, Any]:
    observe = simulator.observe or itself
    shape = simulator.n_states
    stuck = np.packbits(layout.counts == 0, bitorder="little") if 0 in layout.counts else np.zeros(0, np.uint8)

    def locate(state: Any) -> int:
        seen = observe(state)
        row = row_of(seen, shape)
        if row < 0:
            raise Fault("state", seen)
        if len(stuck) and int(stuck[row >> 3]) >> (row & 7) & 1:
            raise Fault("stuck", seen)
        return row

    # A last state is never looked up, so it may lie outside the table, or outside what `observe` expects.
    return locate, _no_row if simulator.observe else lambda state: row_of(state, shape)


def _no_row(state: Any) -> int:
    return -1


def no_legal_action(state: Any) -> TabrlError:
    return TabrlError(f"The state {state!r} has no legal action. Allow one, or end the episode on reaching it.")


def explained(error: Exception, simulator: Any) -> Exception:
    """What to raise for an error from `checked_functions`. One from the user's own code stays as it is."""
    if isinstance(error, MetricFault):
        error = Fault("metrics", *error.args)
    if not isinstance(error, Fault):
        code = innermost_frame(error).f_code
        if isinstance(error, TypeError | ValueError) and (code.co_name, code.co_filename) == ("move", __file__):
            return TabrlError(f"step must return {_ORDER}, with a number for the reward: {error}.")
        return error
    kind, found, *where = map(plain, error.args)
    call = f"step({where[0]!r}, {simulator.action_labels[where[1]]!r})" if where else ""
    if kind == "reward":
        return TabrlError(f"{call} gave the reward {found!r}, which is not a finite number.")
    if kind == "metrics":
        return TabrlError(f"{call} gave {found}")
    if kind == "terminated":
        return TabrlError(f"{call} gave {found!r} for terminated, which must be True or False. The order is {_ORDER}.")
    if kind == "duration":
        return TabrlError(
            f"step must return {_ORDER}, and may add a duration: a number of 0 or more, and never True or False. "
            f"{call} added {', '.join(map(repr, found))}. To cut episodes, give max_steps. Metrics come last, in a "
            "dict or a named tuple."
        )
    if kind == "player":
        return TabrlError(f"player gave {found!r}. It must give 0 or 1, for whoever is to move.")
    if kind == "stuck":
        return no_legal_action(found)
    gave = "observe gave the row" if simulator.observe else "The simulator reached the state"
    return TabrlError(
        f"{gave} {found!r}, but a row is a whole number from 0 up, below n_states={simulator.n_states}. "
        "Raise n_states or leave it out, or give observe= to turn a state into its row."
    )
