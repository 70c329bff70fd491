"""The dynamics of an environment that is stepped from Python."""

import copy
import numbers
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from ...core.backend import Backend
from ...core.codes import NONE
from ...core.errors import TabrlError, innermost_frame
from ...core.layout import Labels, Layout, plain
from ...rules.interfaces import ValuesPart
from ...rules.model import LearnedModel
from ..action_functions import legal_by_position
from ..parts.samplers import CachedPythonEnvSampler, PythonEnvSampler
from ..state_spaces import CachedStates, HashedStates, StateSpace
from ..task import Dynamics
from .python_metrics import PythonMetrics

_RESET = "reset(self, *, seed=None, options=None) must call super().reset(seed=seed), and return (observation, info)"
_STEP = "step must return (observation, reward, terminated, truncated, info)"
# Code that only passes an environment's calls and answers on. An error raised there is about their form.
_PASS_THROUGH_MODULES = (
    __name__,
    "tabrl.sources.gym.masks",
    "gymnasium.core",
    "gymnasium.wrappers.common",
    "gymnasium.utils.passive_env_checker",
)
# keys of a step's info
MASK = "action_mask"
CLOCK = "tabrl_clock"
_REWARDS = float, int, np.bool_, numbers.Real
_FLAGS = bool, np.bool_, type(None)
_INFOS = dict, Mapping, type(None)


class Actions(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, position: int, /) -> Any:
        """The action at `position`, as the environment takes it."""


class RowFinder:
    """Finds the row of what an environment shows."""

    rows: dict[Any, int]  # a shortcut, for the observations that need no other check

    def row_of(self, observation: object, info: object, terminated: bool = False) -> int:
        raise NotImplementedError

    def find(self, state: object) -> int | None:
        """The row that a state already has, where rows are given as states are reached."""
        return None

    def is_at(self, row: int, observation: object, info: object, terminated: bool) -> bool:
        """Whether the environment has come back to where a run left it."""
        return self.row_of(observation, info, terminated) == row


class DeclaredRowFinder(RowFinder):
    def __init__(self, name: str, observations: Iterable[Hashable]) -> None:
        self.name = name
        self.rows = {observation: row for row, observation in enumerate(observations)}

    def row_of(self, observation: Any, info: Any, terminated: bool = False) -> int:
        try:
            flat = type(observation) is np.ndarray and observation.ndim == 1  # the usual case, done quickly
            return self.rows[tuple(observation.tolist()) if flat else plain(observation)]
        except KeyError, TypeError:
            if terminated:
                return NONE
            raise outside_space(self.name, observation) from None


def outside_space(name: str, observation: object) -> TabrlError:
    return TabrlError(f"{name} gave the observation {observation!r}, which is outside its space.")


@dataclass(frozen=True, eq=False)
class PythonEnvDynamics(Dynamics):
    name: str
    why_not_compiled: str
    env: Any  # with Gymnasium's `reset`, `step` and `np_random`
    actions: Actions
    row_finder: RowFinder | None = None  # if its states are declared
    read_mask: Callable[[Any], Any] | None = None  # gives a flag for each action, if `info` holds masks
    simulator: Any = None
    by_positions: bool = False
    read_late_mask: Callable[[Any], Any] | None = None  # as `read_mask`, if a step may show one where `reset` did not
    metrics: PythonMetrics | None = None  # of its simulator

    backend = Backend.PYTHON
    usual_steps = 100_000

    @property
    def how(self) -> str:  # type: ignore[override]
        return f"stepped from Python: {self.why_not_compiled}"

    @property
    def has_masks(self) -> bool:
        """Whether `info` says which actions are legal, which may change between visits."""
        return self.read_mask is not None

    def sampler(self, states: StateSpace) -> PythonEnvSampler:
        metrics = np.zeros(0) if self.metrics is None else self.metrics.latest
        if isinstance(states, CachedStates):
            return CachedPythonEnvSampler(metrics=metrics)
        return PythonEnvSampler(action=states.layout.action, metrics=metrics)

    def sizes(self) -> dict[str, int]:
        return {"word": 0 if self.metrics is None else len(self.metrics.latest)}

    def metric_names(self) -> tuple[str, ...]:
        return () if self.metrics is None else self.metrics.names()

    def hashed_states(self, actions: Labels, known: Labels | None = None, bounds: Any = None) -> HashedStates:
        kind = ChangingMaskStates if self.has_masks else HashedStates
        return kind(actions, known=known, bounds=bounds, restricts_actions=self.has_masks)

    def with_positions(self, layout: Layout) -> Self:
        return replace(self, by_positions=True)

    def defining_code(self) -> object:
        return self.env if self.simulator is None else self.simulator

    def random_states(self, steps: int, max_steps: int) -> Iterator[Any]:
        observation, info = self.reset(0)
        yield observation
        length = 0
        for drawn in np.random.default_rng(0).integers(len(self.actions), size=steps).tolist():
            allowed = self.legal(observation, info) or self.allowed(None)
            answer = self.env.step(self.actions[allowed[drawn % len(allowed)]])
            _, terminated, truncated = self.read(answer)
            length = 0 if terminated or truncated or length + 1 == max_steps else length + 1
            observation, info = (answer[0], answer[4]) if length else self.reset()
            yield observation

    def legal(self, state: Any, info: Any) -> Sequence[int]:
        """The positions of the actions that are legal now."""
        if self.simulator is not None and self.simulator.restricts_actions:
            is_legal = legal_by_position(self.simulator)
            return [at for at in range(len(self.actions)) if is_legal(state, at)]
        return self.allowed(info)

    def allowed(self, info: Any) -> Sequence[int]:
        """The positions of the actions that the mask in `info` allows."""
        if self.read_mask is None or (mask := info.get(MASK) if info else None) is None:
            return range(len(self.actions))
        try:
            return self.read_mask(mask).nonzero()[0].tolist()
        except (ValueError, TypeError, IndexError) as error:
            wanted = error if type(error) is ValueError else "the form of its action space"
            raise TabrlError(f"{self.name}'s action_mask must have {wanted}, and it is {mask!r}.") from None

    def check_late_mask(self, info: object) -> None:
        """Refuse a mask that bars an action. The run was set up without masks, since `reset` gave none."""
        if not isinstance(info, _INFOS) or not info or info.get(MASK) is None:
            return
        if len(replace(self, read_mask=self.read_late_mask).allowed(info)) < len(self.actions):
            raise TabrlError(
                f"{self.name}'s step gave an action_mask that bars an action, but its reset gave no mask. Return one "
                "in reset's info too, with all ones if every action is legal at the start."
            )

    def reset(self, seed: int | None = None) -> tuple[Any, Any]:
        """Reset the environment, and give its observation and info."""
        answer = self.env.reset(seed=seed)
        if not (isinstance(answer, (tuple, list)) and len(answer) == 2 and isinstance(answer[1], _INFOS)):
            raise TabrlError(f"{self.name}'s reset returned {answer!r}. {_RESET}.")
        if seed is not None and not hasattr(getattr(self.env, "unwrapped", self.env).np_random, "bit_generator"):
            raise TabrlError(f"{self.name}'s np_random is not a NumPy Generator. Leave it to Gymnasium: {_RESET}.")
        return answer[0], answer[1]

    def read(self, answer: object) -> tuple[float, bool, bool]:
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

    def explain(self, error: Exception, latest_answer: object) -> None:
        """Raise a clearer error, if this one came of an environment that does not keep to Gymnasium's API."""
        if isinstance(error, TabrlError):
            return
        if innermost_frame(error).f_globals.get("__name__") in _PASS_THROUGH_MODULES:
            raise TabrlError(
                f"{self.name} does not keep to Gymnasium's API ({type(error).__name__}: {error}). {_RESET}; {_STEP}."
            ) from error
        if latest_answer is not None:
            self.read(latest_answer)


class ChangingMaskStates(HashedStates):
    """A state's mask may differ between visits, so an action counts if the latest allows it, or if it was tried."""

    def legal_pairs(self, memory: Any, run: int) -> NDArray[np.bool_]:
        legal = super().legal_pairs(memory, run)
        if not memory.job.entries.q:
            return legal
        visits = memory.of(ValuesPart if memory.job.has_values else LearnedModel).visits
        return legal | (visits[run, : len(legal)] > 0)


class RecordedEnv:
    """Lets several learners have the same steps, while the environment is stepped once."""

    def __init__(self, env: Any) -> None:
        self.env = env
        self.answers: list[Any] = []

    def replay(self) -> Any:
        """An environment that gives the recorded answers, and asks the real one once they run out."""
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
