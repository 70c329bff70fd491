"""The numbers of each step: its reward, its probability, and how many times it occurred."""

import numpy as np

from ...core import checks
from ...core.bins import NO_NUMBER
from ...core.codes import GOES_ON, TERMINATED, Floats
from ...core.errors import TabrlError
from ...core.layout import Labels
from ..categorical import Integers, factorize_pairs
from ..parsing import find_label
from ..propensity_checks import calibration_z, readings
from . import cells
from .episodes import Transitions
from .header import normalise_title
from .table import Column, InputTable, is_blank, mask_of

MIN_REPEATS = 10  # episodes of several rows, before a reward that they all repeat is suspect
TAKEN = "taken"


def read_rewards(
    table: InputTable, role: str, column: Column, steps: Transitions, missing: float | str | None, notes: list[str]
) -> Floats:
    """Return each step's amount from one reward or cost column. It is NaN where its episode is to be dropped."""
    used = mask_of(steps.reward_row, len(column.is_raw))
    goes_on = steps.end == GOES_ON
    needed = used
    if column.blank.any() and goes_on.any() and column.blank[steps.reward_row[goes_on]].all():
        # Rewards are recorded only at the ends of episodes.
        needed = used & (~column.blank | mask_of(steps.reward_row[steps.end == TERMINATED], len(used)))
    absent = needed & column.where(lambda cell: is_blank(cell) or bool(NO_NUMBER.fullmatch(str(cell).strip())))
    if missing is None and absent.any():
        way_on = (
            f"So {'is 1' if absent.sum() == 1 else f'are {absent.sum():,}'} in all. If that means 0, give "
            'missing_reward=0. If the outcomes were lost by chance, give missing_reward="drop".'
        )
        table.require(~absent, role, column, f"is not a finite number. {way_on}", if_blank=way_on)
    amounts = cells.read_numbers(table, role, column, needed & ~absent)
    misplaced = mask_of(steps.actionless, len(used)) & ~used & (np.abs(amounts) > 0)
    advice = 'stands where no action was taken. If each reward belongs to the row before, give reward_on="arrival".'
    table.require(~misplaced, role, column, advice)
    if unused := np.count_nonzero(np.abs(amounts[~used]) > 0):
        notes.append(f"{unused:,} {role}s belong to no complete transition and are not used")
    amounts = np.nan_to_num(amounts[steps.reward_row], copy=False)
    if absent.any():
        fate = "their episodes are dropped" if missing == "drop" else f"count as {missing}"
        notes.append(f"{absent.sum():,} {role}s are missing, and {fate}")
        amounts[absent[steps.reward_row]] = np.nan if missing == "drop" else missing
    return amounts


def paid_as_stated(table: InputTable, column: Column, amounts: Floats, steps: Transitions, on: str | None) -> Floats:
    """Count an outcome once if it is repeated on each row of its episode. Ask if it looks so, and `on` does not say."""
    goes_on = steps.end[:-1] == GOES_ON
    changes = goes_on & ((amounts[1:] > amounts[:-1]) | (amounts[1:] < amounts[:-1]))  # A NaN is no change.
    if on == "episode":
        differs = steps.reward_row[1:][changes]
        problem = 'differs from the row before, and reward_on="episode" says that an episode has one outcome.'
        table.require(~mask_of(differs, len(column.is_raw)), "reward", column, problem)
        return amounts * (steps.end != GOES_ON)
    if on is None and goes_on.any() and not changes.any():
        repeated = np.flatnonzero(goes_on & ~np.isnan(amounts[:-1]))
        if np.count_nonzero(steps.end[repeated + 1]) >= MIN_REPEATS:
            pair = factorize_pairs(steps.state[repeated], steps.action[repeated])[2]
            if (amounts[repeated] != amounts[repeated][np.unique(pair, return_index=True)[1]][pair]).any():
                raise TabrlError(
                    f'{table.name}: column "{column.title}" is the same on all rows of an episode, so summing it would '
                    'favour long episodes. If it is one outcome, repeated, give reward_on="episode". If each row earns '
                    'it again, give reward_on="action".'
                )
    return amounts


def read_probabilities(
    table: InputTable, column: Column | None, steps: Transitions, actions: Labels, of: object, named: bool
) -> Floats | None:
    """Return the probability of each action taken. `of` is the action whose probability the column holds."""
    of_action = -1 if of is None else find_label(actions, of)
    if of is not None and (column is None or (of != TAKEN and of_action < 0) or (of_action >= 0 and len(actions) != 2)):
        found = ", ".join(map(repr, actions[:10]))
        raise TabrlError(f"probability_of needs a probability column and one of two actions. {table.name} has {found}.")
    if column is None:
        return None
    used = mask_of(steps.table_row, len(column.is_raw))
    probabilities = cells.read_numbers(table, "probability", column, used)[steps.table_row]
    if of_action >= 0:
        probabilities = np.where(steps.action == of_action, probabilities, (1 - probabilities).round(15))
    impossible = mask_of(steps.table_row[(probabilities <= 0) | (probabilities > 1)], len(used))
    table.require(~impossible, "probability", column, "must give the action taken a chance above 0 and at most 1.")
    if of is None and len(actions) == 2:
        _check_reading(table, column, probabilities, steps.action, actions, named)
    return probabilities


def _check_reading(
    table: InputTable, column: Column, stated: Floats, action: Integers, actions: Labels, named: bool
) -> None:
    """Ask whether the column is the probability of one action throughout, if the actions fit that better.

    A propensity score usually is, so it must be the actions that rule that out.
    """
    if len(stated) < 30 or np.abs(stated - 0.5).max() < 1e-9:
        return
    as_taken, *as_one = (calibration_z(reading, None) for reading in readings(stated, action))
    is_score = not named and normalise_title(column.title).startswith(("propensity", "pscore"))
    if min(as_one) < 3 and (is_score or as_taken > max(min(as_one), 2.5)):
        one = actions[int(np.argmin(as_one))]
        raise TabrlError(
            f'{table.name}: column "{column.title}" may hold the probability of {one!r} on every row. If so, give '
            f'probability_of="{one}". If it is that of the action taken in the row, give probability_of="{TAKEN}".'
        )


def steps_to_keep(table: InputTable, weight: Column | None, steps: Transitions, rewards: Floats) -> Integers | slice:
    """Return the steps of each episode as many times as its weight says, or not at all if its reward is NaN."""
    if weight is None and not np.isnan(rewards).any():
        return slice(None)
    starts = np.append(0, np.flatnonzero(steps.end[:-1]) + 1)
    lengths = np.diff(starts, append=len(rewards))
    copies = ~np.isnan(np.add.reduceat(rewards, starts)) * 1.0
    if weight is not None:
        n_rows = len(weight.is_raw)
        counts = cells.read_numbers(table, "weight", weight, mask_of(steps.table_row, n_rows))[steps.table_row]
        for wrong, problem in (
            ((counts < 0) | (counts % 1 > 0), "is not a count. Give the number of times that the row occurred."),
            (counts != np.repeat(counts[starts], lengths), "changes within an episode. It counts whole episodes."),
        ):
            table.require(~mask_of(steps.table_row[wrong], n_rows), "weight", weight, problem)
        copies *= counts[starts]
        n_steps = float(copies @ lengths)
        checks.fits_in_memory(f"A log of {n_steps:,.0f} steps", 200 * n_steps)
    episode = np.repeat(np.arange(len(starts)), copies.astype(int))
    sizes = lengths[episode]
    return np.repeat(starts[episode] - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
