"""A task that lives in Python."""

import copy
import numbers
import traceback
from collections.abc import Iterator, Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np

from ..core.codes import NONE
from ..core.errors import TabrlError
from ..core.layout import Labels, Layout, plain
from ..rules.interfaces import World
from . import driven, slots
from .growing import FIRST_CAPACITY, LONGEST_SAMPLED, FindingTask
from .task import Task

_RESET = "reset(self, *, seed=None, options=None) must call super().reset(seed=seed), and return (observation, info)"
_STEP = "step must return (observation, reward, terminated, truncated, info)"
# Code that only passes an environment's calls and answers on. An error raised there is about their form.
_GO_BETWEENS = (__name__, "gymnasium.core", "gymnasium.wrappers.common", "gymnasium.utils.passive_env_checker")
MASK, CLOCK = "action_mask", "tabrl_clock"  # keys of a step's info
_REWARDS = float, int, np.bool_, numbers.Real
_FLAGS = bool, np.bool_, type(None)
_INFOS = dict, Mapping, type(None)


class Actions(Protocol):
    def __getitem__(self, position: int, /) -> Any:
        """The action at `position`, as the environment takes it."""


class Locator:
    """Finds the row of what a stepped source shows."""

    rows: dict[Any, int]  # of the observations that need no second look

    def row_of(self, observation: Any, info: Any, terminated: bool = False) -> int:
        raise NotImplementedError

    def is_at(self, row: int, observation: Any, info: Any, terminated: bool) -> bool:
        """Whether the source has come back to where a run left it."""
        return self.row_of(observation, info, terminated) == row


class SteppedTask(Task, Locator):
    """`env` has Gymnasium's `reset`, `step` and `np_random`. It takes `actions`, and shows the labels `shown`."""

    world: type[World] = driven.SteppedWorld
    usual_steps = 100_000

    def __init__(
        self,
        name: str,
        how: str,
        env: Any,
        layout: Layout,
        actions: Actions,
        max_steps: int | None,
        shown: Any = None,
    ) -> None:
        self.name, self.how, self.env, self.layout, self.actions = name, how, env, layout, actions
        self.max_steps, self.rows = max_steps, {state: row for row, state in enumerate(shown or layout.states)}

    def values(self) -> dict[str, Any]:
        return {"action": self.layout.action}

    def through(self, env: Any) -> SteppedTask:
        task = self.renamed(self.name, self.max_steps)
        task.env = env
        return task

    def begin(self, seed: int | None = None) -> tuple[Any, Any]:
        """Reset the environment, and give its observation and info."""
        answer = self.env.reset(seed=seed)
        if not (isinstance(answer, (tuple, list)) and len(answer) == 2 and isinstance(answer[1], _INFOS)):
            raise TabrlError(f"{self.name}'s reset returned {answer!r}. {_RESET}.")
        if seed is not None and not hasattr(getattr(self.env, "unwrapped", self.env).np_random, "bit_generator"):
            raise TabrlError(f"{self.name}'s np_random is not a NumPy Generator. Leave it to Gymnasium: {_RESET}.")
        return answer[0], answer[1]

    def read(self, answer: Any) -> tuple[float, bool, bool]:
        """The reward, `terminated` and `truncated` in what `step` returned, each checked."""
        if not (isinstance(answer, (tuple, list)) and len(answer) == 5):
            raise TabrlError(
                f"{self.name}'s step returned {answer!r}. {_STEP}. In place of done, set terminated when the task "
                "itself ends, and truncated at a time limit."
            )
        _, reward, terminated, truncated, _ = answer
        if not (isinstance(reward, _REWARDS) or (hasattr(reward, "__float__") and np.ndim(reward) == 0)):
            raise TabrlError(f"{self.name} gave the reward {reward!r}. {_STEP}, with one number for the reward.")
        for flag in (terminated, truncated):
            if not (isinstance(flag, _FLAGS) or (np.size(flag) == 1 and flag in (0, 1))):
                raise TabrlError(f"{self.name} gave {flag!r} for a flag. {_STEP}, with True or False for both flags.")
        return float(reward), bool(terminated), bool(truncated)

    def explain(self, error: Exception, latest_answer: Any) -> None:
        """Raise a clearer error, if this one came of an environment that does not keep to Gymnasium's API."""
        if isinstance(error, TabrlError):
            return
        *_, (frame, _) = traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__") in _GO_BETWEENS:
            raise TabrlError(
                f"{self.name} does not keep to Gymnasium's API ({type(error).__name__}: {error}). {_RESET}; {_STEP}."
            ) from error
        if latest_answer is not None:
            self.read(latest_answer)

    def row_of(self, observation: Any, info: Any, terminated: bool = False) -> int:
        try:
            flat = type(observation) is np.ndarray and observation.ndim == 1  # the usual case, done quickly
            return self.rows[tuple(observation.tolist()) if flat else plain(observation)]
        except KeyError, TypeError:
            if terminated:
                return NONE
            raise TabrlError(f"{self.name} gave the observation {observation!r}, which is outside its space.") from None


class Tape:
    """Lets several learners have the same steps, while the environment is stepped once."""

    def __init__(self, env: Any) -> None:
        self.env, self.answers = env, []  # type: ignore[var-annotated]

    def player(self) -> Any:
        """An environment that gives the answers on the tape, and asks the real one once they run out."""
        played = 0

        def play(method: Any, *arguments: Any, **keywords: Any) -> Any:
            nonlocal played
            if played == len(self.answers):
                observation, *rest, info = method(*arguments, **keywords)
                kept = info and {name: info[name] for name in (MASK, CLOCK) if name in info}
                self.answers.append(copy.deepcopy((observation, *rest, kept or None)))
            played += 1
            return self.answers[played - 1]

        base = getattr(self.env, "unwrapped", self.env)
        return SimpleNamespace(reset=partial(play, self.env.reset), step=partial(play, self.env.step), unwrapped=base)


class FindingSteppedTask(FindingTask, SteppedTask):
    def __init__(self, name: str, how: str, env: Any, labels: Labels, actions: Actions, max_steps: int | None) -> None:
        self.name, self.how, self.env, self.actions, self.max_steps = name, how, env, actions, max_steps
        self.make_room_for(FIRST_CAPACITY, labels)

    def slot_world(self) -> type[World]:
        return slots.ClockedSteppedSlotWorld if self.world.clocked else slots.SteppedSlotWorld

    def visited(self, steps: int) -> Iterator[Any]:
        yield self.begin(0)[0]
        age = 0
        for action in np.random.default_rng(0).integers(len(self.layout.actions), size=steps).tolist():
            _, terminated, truncated = self.read(answer := self.env.step(self.actions[action]))
            age = 0 if terminated or truncated or age + 1 in (self.max_steps, LONGEST_SAMPLED) else age + 1
            yield answer[0] if age else self.begin()[0]

    def legal(self, state: Any, info: Any) -> tuple[int, ...] | None:
        """The positions of the actions that are legal now, or None if all are."""
        if self.simulator is not None:
            legal = self.simulator.legal
            return legal and tuple(at for at, action in enumerate(self.layout.actions) if legal(state, action))
        if not self.masks or (mask := info.get(MASK) if info else None) is None:
            return None
        if np.shape(mask) != (len(self.layout.actions),):
            raise TabrlError(
                f"{self.name}'s action_mask must have an item for each of its {len(self.layout.actions)} actions, "
                f"not the shape {np.shape(mask)}."
            )
        return tuple(np.asarray(mask).nonzero()[0].tolist())
