"""What every source hands over: its layout, its limits, and the part that produces its steps."""

import copy
from collections.abc import Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..algorithms import AskedPolicies, GivenPolicies
from ..core.box import Box
from ..core.errors import TabrlError
from ..core.layout import Labels, Layout
from ..core.policies import on_task
from ..core.records import as_numbers
from ..exact.table import TransitionTable
from ..rules.interfaces import Rows, World
from ..rules.rows import FixedRows, narrow_width


class Task:
    name: str
    how: str  # how it runs, for summaries
    layout: Layout
    world: type[World]
    max_steps: int | None = None
    table: TransitionTable | None = None  # the exact dynamics, if they are known
    identity = ""  # a run can be resumed on a task with the same layout, world and identity
    sketch = ""  # of a log, by which another that shares its rows is recognised
    words = 0  # of memory that the world needs for each run
    logged_steps: int | None = None  # if it replays a log, which then chooses the actions
    can_restart = True
    hides_state = False  # whether the learner is known to see only a part of the state
    finds_states = False  # whether states get their rows as they are reached
    in_slots = False  # whether a row stands for whichever state was put in it last
    bounds: NDArray[np.float64] | None = None  # (2, dimensions), if its space is a `Box` of floats
    remarks: Mapping[str, str] = {}
    known: Labels | None = None  # the states that a result then lists, if not just those found
    horizon: int | None = None  # if episodes end after this many steps, and a state is (t, state)
    simulator: Any = None  # the `Simulator` that it runs, if any
    by_positions = False  # whether positions stand in for the labels that the simulator has
    step_cost = 4  # of a compiled step, against one of a small table
    usual_steps: int  # a budget for when none is given
    grid: Any = None  # (rows, columns, moves), if the states are the cells of a grid
    endings: Any = ()  # of a grid: its goals and holes

    def renamed(self, name: str, max_steps: int | None) -> Self:
        task = copy.copy(self)
        task.name, task.max_steps = name, max_steps
        return task

    def through(self, env: Any) -> Task:
        """Of a stepped task: the same, with this in place of its environment."""
        raise NotImplementedError

    def values(self) -> dict[str, Any]:
        """The settings and arrays of `world`."""
        raise NotImplementedError

    @property
    def is_game(self) -> bool:
        return getattr(self.simulator, "player", None) is not None

    @property
    def source(self) -> Any:
        """The task that takes the steps."""
        return self

    @property
    def is_continuous(self) -> bool:
        """Whether its states never repeat."""
        return False

    def box(self) -> Box:
        """Its states, taken as numbers."""
        return Box.around(np.array(list(map(as_numbers, self.layout.states))))

    def in_time_of(self, steps: int) -> int:
        """So many of a plain simulator's compiled steps, or fewer of steps that cost more."""
        return steps * 4 // max(4, self.step_cost)

    def check_initial(self) -> None:
        """Called where values start from a table."""

    def rows_part(self) -> Rows:
        return FixedRows(indptr=self.indptr)

    @property
    def width(self) -> int:
        """The number of pairs in every row, if they always have the same few. Otherwise 0."""
        return narrow_width(self.indptr)

    @property
    def tailored_world(self) -> type[World]:
        """`world`, or a kind of it that knows more at compile time."""
        return self.world

    def legal_pairs(self, memory: Mapping[str, NDArray[Any]], run: int) -> NDArray[np.bool_]:
        """Which of the layout's pairs are legal now."""
        return np.ones(self.layout.n_pairs, bool)

    def sizes(self) -> dict[str, int]:
        """Those that the fields of `world` name."""
        return {"word": self.words}

    def known_rewards(self) -> dict[str, float]:
        """The `reward_sizes`, if the rewards are known beforehand."""
        return {}

    def notes(self) -> dict[str, str]:
        """More lines for a summary."""
        return dict(self.remarks)

    @property
    def in_python(self) -> bool:
        return self.world.in_python

    def policies(self, policy: Any, behavior: Any = None, needs_ratios: bool = True) -> GivenPolicies | AskedPolicies:
        layout = self.layout
        target = on_task(policy, layout, self.live)
        pi = target.probability
        mu = pi if behavior is None else on_task(behavior, layout, self.live, "behavior").probability
        if (never := (pi > 0) & (mu == 0) & self.live[layout.state]).any():
            raise unsupported(layout.describe(np.argmax(never)), "the behavior")
        largest_ratio = layout.reduce(np.maximum, np.divide(pi, mu, out=np.zeros(len(pi)), where=mu > 0))
        differ = bool((np.abs(pi - mu) > 1e-12)[self.live[layout.state]].any())
        return GivenPolicies(target, pi, mu, largest_ratio, differ)

    def exploring_starts(self) -> dict[str, Any]:
        """The changes to `values` that start each episode in a uniformly drawn live state."""
        raise TabrlError(
            f"exploring_starts must be able to start anywhere, which needs a known table, and {self.name} has none. "
            "Use MonteCarlo(epsilon=...) instead."
        )

    def fault(self, memory: Mapping[str, NDArray[Any]], run: int) -> Exception:
        """Why `world` failed in this run. The run can then try the step again."""
        raise NotImplementedError

    @cached_property
    def live(self) -> NDArray[np.bool_]:
        """The states in which an action may have to be chosen."""
        return self.layout.counts > 0

    @cached_property
    def terminal(self) -> NDArray[np.bool_]:
        """The states that are known to be worth 0, whatever a table started from."""
        return self.layout.counts == 0

    @property
    def terminates(self) -> bool:
        """Whether some episode is known to terminate."""
        return False

    def check_endless(self, seen_to_terminate: bool = False) -> None:
        if self.is_game or self.horizon:
            what = "A game" if self.is_game else "A task with a horizon"
            raise TabrlError(f'{what} has no gamma="average". Use gamma=1 for the total reward.')
        if seen_to_terminate or self.terminates:
            raise TabrlError(f'gamma="average" is for tasks that never end, and {self.name} has episodes that do.')

    # The loop's rows are the layout's, except in a log, which needs places for what it does not show.

    @property
    def indptr(self) -> NDArray[np.int64]:
        return self.layout.indptr

    @property
    def places(self) -> Any:
        """An index that picks the layout's pairs from the loop's."""
        return slice(0, self.layout.n_pairs)


class Source:
    """One of tabrl's own sources."""

    def task(self) -> Task:
        raise NotImplementedError

    def to_gymnasium(self) -> Any:
        """This task as a Gymnasium environment. Observations and actions are positions in `states` and `actions`."""
        raise NotImplementedError


def unsupported(where: str, actor: str) -> TabrlError:
    return TabrlError(
        f"The policy takes {where}, and {actor} never does, so its value cannot be learned. "
        "Give a policy that it covers."
    )


def usual_steps(layout: Layout) -> int:
    """Enough to learn a compiled task of this size, within a second or so where the table fits in the cache."""
    small, large = min(layout.n_pairs * 200_000, 40_000_000), min(layout.n_pairs * 16_000, 70_000_000)
    return max(4_000_000, small, large)


def reward_sizes(reward: NDArray[np.float64], terminated: NDArray[np.bool_]) -> dict[str, float]:
    """For a world whose rewards are all known beforehand."""
    return {
        "largest_gain": reward.max(where=~terminated, initial=0),
        "largest_loss": -reward.min(where=~terminated, initial=0),
        "largest_reward": np.abs(reward).max(),
    }
