"""The inputs of a learner's values: the numbers in a state, in its afterstates, or that a function gives for those."""

import copy
import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..algorithms.features import FeatureFunction, Features
from ..algorithms.problem import Afterstates
from ..core.box import Box
from ..core.codes import Floats
from ..core.errors import LocationNote, TabrlError, innermost_frame
from ..core.layout import Labels, Layout, plain, state_label
from ..core.records import as_numbers, by_value
from ..jit.simulators.input_function import LARGEST, InputFunction, compile_inputs, in_python
from ..jit.user_code.unsupported import Unsupported
from .action_functions import first_player, itself, label_by_position, legal_by_position

_SHAPE = "afterstate must return (afterstate, reward), with a finite number for the reward"


@dataclass(frozen=True, eq=False)
class Inputs:
    features: Features | None = None
    simulator: Any = None  # whose afterstates are valued, if any are
    takes_arrays: bool = False  # whether a state is a Gymnasium `Box`, which compiled code holds as a tuple
    by_digest: bool = False  # whether a table only needs to tell afterstates apart, and Python can do that

    @property
    def are_plain(self) -> bool:
        """Whether they are just the numbers in the state."""
        return self.simulator is None and not isinstance(self.features, FeatureFunction)

    @property
    def n_players(self) -> int:
        """An `observe` may hide who is to move, so it must show both players the board alike."""
        simulator = self.simulator
        return 2 if simulator is not None and simulator.player is not None and simulator.observe is None else 1

    @cached_property
    def function(self) -> Callable[[Any, int], tuple[Any, float, int]]:
        """`(observation, action) -> (inputs, reward, player)`. It is made of closures, so that it compiles."""
        convert: Callable[[Any], Any] = _digest if self.by_digest else itself
        if isinstance(self.features, FeatureFunction):
            convert = self.features.code()
        if self.simulator is None:
            as_given = _as_array if self.takes_arrays else itself
            return lambda seen, action: (convert(as_given(seen)), 0.0, 0)
        afterstate = self.simulator.afterstate
        label_of = label_by_position(self.simulator.action_labels.names)
        player = self.simulator.player if self.n_players == 2 else first_player

        def of_afterstate(seen: Any, action: int) -> tuple[Any, float, int]:
            mover = 1 if player(seen) == 1 else 0  # first, since afterstate may change a list in place
            after, reward = afterstate(seen, label_of(action))
            return convert(after), reward * 1.0, mover

        return of_afterstate

    def answer(self, state: object, action: int) -> tuple[Any, float, int]:
        """The same in Python, with errors that say where."""
        function = self.function
        try:
            answer = function(state if self.simulator is None else copy.deepcopy(state), action)
        except Exception as error:
            if self.simulator is not None and isinstance(error, TypeError | ValueError) and _is_ours(error):
                raise TabrlError(f"{_SHAPE}: {error}.") from None
            error.add_note(LocationNote(f"Raised by {self._call(state, action)}."))
            raise
        if np.ndim(answer[1]) or not abs(answer[1]) < LARGEST:
            raise TabrlError(f"{_SHAPE}, and {self._call(state, action)} gave {answer[1]!r}.")
        return answer

    def _call(self, state: object, action: int) -> str:
        if self.simulator is None:
            return f"features({plain(state)!r})"
        call = f"afterstate({plain(state)!r}, {self.simulator.action_labels[action]!r})"
        return f"features of {call}" if isinstance(self.features, FeatureFunction) else call

    def point(self, state: object, action: int) -> tuple[Floats, float, int]:
        given, reward, player = self.answer(state, action)
        try:
            numbers = as_numbers(given)
        except TabrlError:
            numbers = np.array([np.nan])
        if not np.abs(numbers).max(initial=0) < LARGEST:
            raise TabrlError(
                f"{self._call(state, action)} gave {given!r:.80}, which is not made of finite numbers below 2**53."
            )
        return numbers, reward, player

    def as_written(self, box: Box, state: object, action: int) -> Floats:
        """What the loop is given: a point that fits the box, then the reward and the player."""
        numbers, reward, player = self.point(state, action)
        if len(numbers) > box.dimensions or (len(numbers) < box.dimensions and not box.is_ragged):
            limit = "there is room for" if box.is_ragged else "elsewhere it gave"
            raise TabrlError(f"{self._call(state, action)} gave {len(numbers)} numbers, and {limit} {box.dimensions}.")
        written = np.full(box.dimensions + 2, np.nan)
        written[: len(numbers)] = numbers
        written[-2:] = reward, player
        return written

    def actions_in(self, state: object) -> list[int]:
        """Those that have inputs of their own. Without afterstates, one stands for all."""
        if self.simulator is None:
            return [0]
        is_legal = legal_by_position(self.simulator)
        return [action for action in range(self.simulator.n_actions) if is_legal(state, action)]

    def box_of(self, states: Iterable[Any]) -> Box:
        """From one action in each of some states."""
        rng = np.random.default_rng(0)
        pairs = (
            (state, actions[rng.integers(len(actions))]) for state in states if (actions := self.actions_in(state))
        )
        if isinstance(self.features, FeatureFunction):
            return self.features.box_of([copy.copy(self.answer(*pair)[0]) for pair in pairs])
        points = [self.point(*pair)[0] for pair in pairs]
        if len(lengths := sorted(set(map(len, points)))) != 1:
            raise TabrlError(f"Each afterstate must have as many numbers as the others, and they have {lengths}.")
        return Box.around(np.array(points))

    def listed(self, layout: Layout) -> Afterstates:
        """The afterstates of declared states. If each is a state too, they are listed as the states are."""
        answers = [
            self.answer(layout.states[state], action)
            for state, action in zip(layout.state.tolist(), layout.action.tolist(), strict=True)
        ]
        afterstates, rewards, players = zip(*answers, strict=True)
        labels = list(map(state_label, afterstates))
        distinct = Labels(list(dict.fromkeys(labels)))
        listed = layout.states if (layout.states.find_all(distinct) >= 0).all() else distinct
        positions = np.array(list(map(listed.find, labels)))
        return Afterstates(self.n_players, listed, positions, np.array(rewards), np.array(players))

    def c_functions(self, code: Any, box: Box, n_actions: int) -> tuple[dict[str, Any], dict[str, str]]:
        """The settings of an `InputReader` beside a compiled simulator, and a line for the summary if it is slow."""
        inputs = InputFunction(self.function, partial(self.as_written, box), box.dimensions, box.is_ragged, n_actions)
        settings = {"in_python": in_python(code, inputs), "of_afterstates": self.simulator is not None}
        try:
            return settings | {"compiled": compile_inputs(code, inputs)}, {}
        except Unsupported as reason:
            what = "features" if isinstance(self.features, FeatureFunction) else "afterstates"
            return settings | {"compiled": 0}, {what: f"computed in Python: {reason}"}


def _as_array(numbers: tuple[float, ...]) -> Any:
    return np.array(numbers)


def _digest(afterstate: object) -> tuple[int, ...]:
    digest = hashlib.sha256(repr(by_value(state_label(afterstate))).encode()).digest()
    return int.from_bytes(digest[:6]), int.from_bytes(digest[6:12])


def _is_ours(error: Exception) -> bool:
    return innermost_frame(error).f_code.co_name == "of_afterstate"
