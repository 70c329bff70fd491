"""Many states of one simulator at once. Each is a row of the memory that `jit/simulators/abi.py` describes."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.codes import NONE, Floats
from ..core.errors import StatesNotNumeric
from ..core.layout import Labels, plain
from ..core.network import Singles
from ..jit.compiling import inlined, jitable, kernel
from ..jit.rng import STRIDE, mix
from ..jit.simulators.abi import DURATION, IS_LEGAL, RAISED, RESET, REWARD, STATE, STREAM
from ..sources.dynamics.checked_functions import no_legal_action
from ..sources.dynamics.simulator import SimulatorDynamics

type Wholes = NDArray[np.int64]
type Simulate = Callable[[int, int, int, int], int]

HAS_FAULT, FAULTY_ACTION, FAULTY_KEY, FAULTY_DRAW, FAULTY_MEMORY = range(5)  # the words that record a failed call
STEP_WORK = 0.04  # in the units of `lookahead.py`
WORD_WORK = 0.01
SLOTS = 1024  # of the hash table that merges equal successors


class ActionSpace(NamedTuple):
    """An action has one *choice* for each of its parts, and its position is their mixed-radix number."""

    parts: Wholes  # part p has the choices from parts[p] up to parts[p + 1]
    strides: Wholes
    n_actions: int
    restricts_choices: bool  # whether the simulator says which choices are legal
    restricts_actions: bool  # and which whole actions


def action_space(simulator: Any) -> ActionSpace:
    sizes = simulator.action_labels.part_sizes
    return ActionSpace(
        parts=np.array([0, *itertools.accumulate(sizes)]),
        strides=np.array([math.prod(sizes[part + 1 :]) for part in range(len(sizes))]),
        n_actions=simulator.n_actions,
        restricts_choices=simulator.legal_choice is not None,
        restricts_actions=simulator.legal is not None,
    )


class Successors(NamedTuple):
    """What some actions lead to from each of some states. Equal successors of a state are merged."""

    rewards: Floats  # (states, actions): the means
    durations: Floats
    memory: Wholes  # of each successor
    owners: Wholes  # the state that it came from
    weights: Floats  # (successors, actions): its probability times its discount


class Simulation:
    categories = Labels([])

    def __init__(self, dynamics: SimulatorDynamics) -> None:
        self.dynamics = dynamics
        self.simulate: Simulate = dynamics.code.simulate
        simulator = dynamics.simulator
        layout = dynamics.code.memory_layout
        assert layout.key is not None
        self.words = layout.words
        self._first_words = dynamics.first_words()
        self.step_work = STEP_WORK * (1 + layout.state.allocates) + WORD_WORK * layout.state.words
        self.state_words = layout.state.words
        self.is_clocked = bool(layout.clocked)
        self.hides_state = simulator.observe is not None
        self._observed = _spans(layout.key.numbers(8 * layout.key_at))
        self._hidden = _spans(layout.state.numbers(8 * STATE)) if self.hides_state else []
        self.actions = action_space(simulator)

    @property
    def walk_work(self) -> float:
        """Of one step of a walk, with the questions about legality that come before it."""
        space = self.actions
        questions = space.n_actions if space.restricts_actions else space.restricts_choices * int(space.parts[-1])
        return self.step_work * (1 + questions / 4)

    def observations(self, memory: Wholes) -> Floats:
        """The numbers that the actor sees."""
        numbers = _numbers(memory, self._observed)
        if not np.isfinite(numbers).all():
            state = self.label(memory[np.isfinite(numbers).all(axis=1).argmin()])
            raise StatesNotNumeric(
                f"A network needs finite numbers, and {state!r} was reached. Give observe= to bound it."
            )
        return numbers

    def states(self, memory: Wholes) -> Floats:
        """The numbers that the critic sees: those of the observation, and of any state that is hidden."""
        if not self.hides_state:
            return self.observations(memory)
        hidden = _numbers(memory, self._hidden)  # in which an infinity often marks an event that is not due
        return np.column_stack([np.where(np.isfinite(hidden), hidden, 0), self.observations(memory)])

    def label(self, row: Wholes) -> Any:
        return plain(self.dynamics.code.python.read_key(row.view(float)))

    def keep_only(self, memory: Wholes) -> None:
        """Says that no other rows will be used again."""

    def legal_actions(self, row: Wholes) -> Sequence[int]:
        actions = range(self.actions.n_actions)
        if not (self.actions.restricts_actions or self.actions.restricts_choices):
            return actions
        answers = [self.simulate(row.ctypes.data, IS_LEGAL - action, 0, 0) for action in actions]
        if RAISED in answers:
            raise self._error(row, IS_LEGAL - answers.index(RAISED), 0, 0)
        if not any(answers):
            raise no_legal_action(self.label(row))
        return np.flatnonzero(answers).tolist()

    def new_states(self, n: int, rng: np.random.Generator) -> Wholes:
        """Start states, each with a stream of random numbers of its own."""
        memory = np.tile(self._first_words.view(np.int64), (n, 1))
        memory[:, STREAM] = rng.integers(2**63, size=n)
        self.step(memory, np.full(n, RESET))
        return memory

    def step(self, memory: Wholes, actions: Wholes) -> tuple[Floats, NDArray[np.bool_]]:
        """Moves each state in place. Gives the rewards, and which episodes terminated."""
        terminated = self._call(_step, memory, actions)
        return memory.view(float)[:, REWARD].copy(), terminated

    def best_actions(self, memory: Wholes, scores: Singles) -> tuple[Wholes, Wholes]:
        """Each state's legal action with the highest sum of scores, and the best one with each choice, or NONE."""
        best, with_choice = self._call(_best_actions, memory, self.actions, scores)
        if best.min() == NONE:
            raise no_legal_action(self.label(memory[best.argmin()]))
        return best, with_choice

    def look_ahead(self, memory: Wholes, actions: Wholes, keys: Wholes, draws: int, gamma: float) -> Successors:
        """All the actions of a state meet the same quasi-Monte Carlo points. An action that is NONE is left out."""
        arguments = actions, keys, draws, gamma, self.state_words, self.is_clocked
        return Successors(*self._call(_look_ahead, memory, *arguments))

    def _call(self, function: Callable[..., Any], memory: Wholes, *arguments: object) -> Any:
        fault = np.zeros(FAULTY_MEMORY + self.words, np.int64)
        outcome = function(self.simulate, fault, memory, *arguments)
        if fault[HAS_FAULT]:
            raise self._error(fault[FAULTY_MEMORY:], *fault[FAULTY_ACTION:FAULTY_MEMORY].tolist())
        return outcome

    def _error(self, row: Wholes, action: int, key: int, draw: int) -> BaseException:
        return self.dynamics.repeat_in_python(action, row.view(float), key, draw)


def _spans(numbers: list[tuple[np.dtype[Any], int]]) -> list[tuple[np.dtype[Any], slice]]:
    """Joins the numbers of one type that lie side by side. Each is given by its type and its offset in bytes."""
    spans: list[tuple[np.dtype[Any], slice]] = []
    for dtype, offset in numbers:
        first = at = offset // dtype.itemsize
        if spans and spans[-1][0] == dtype and spans[-1][1].stop == at:
            first = spans.pop()[1].start
        spans.append((dtype, slice(first, at + 1)))
    return spans


def _numbers(memory: Wholes, spans: list[tuple[np.dtype[Any], slice]]) -> Floats:
    return np.concatenate([memory.view(dtype)[:, span] for dtype, span in spans], axis=1, dtype=float)


@inlined
def _simulate(simulate: Simulate, fault: Wholes, memory: Wholes, i: int, action: int, key: int, draw: int) -> int:
    """A call that raises is recorded for Python to repeat. After that, every call terminates at once."""
    if fault[HAS_FAULT]:
        return NONE
    answer = simulate(int(np.int64(memory.ctypes.data)) + i * memory.strides[0], action, key, draw)
    if answer != RAISED:
        return answer
    fault[HAS_FAULT] = 1
    fault[FAULTY_ACTION] = action
    fault[FAULTY_KEY] = key
    fault[FAULTY_DRAW] = draw
    for word in range(memory.shape[1]):
        fault[FAULTY_MEMORY + word] = memory[i, word]
    return NONE


@kernel
def _step(simulate: Simulate, fault: Wholes, memory: Wholes, actions: Wholes) -> NDArray[np.bool_]:
    terminated = np.empty(len(memory), np.bool_)
    for i in range(len(memory)):
        terminated[i] = _simulate(simulate, fault, memory, i, actions[i], 0, 0) == NONE
    return terminated


@kernel
def _best_actions(
    simulate: Simulate, fault: Wholes, memory: Wholes, space: ActionSpace, scores: Singles
) -> tuple[Wholes, Wholes]:
    best = np.full(len(memory), NONE)
    with_choice = np.full(scores.shape, NONE)
    for i in range(len(memory)):
        if space.restricts_actions:
            best[i] = _search_actions(simulate, fault, memory, i, space, scores[i], with_choice[i])
        else:
            best[i] = _choose_by_part(simulate, fault, memory, i, space, scores[i], with_choice[i])
    return best, with_choice


@jitable
def _choose_by_part(
    simulate: Simulate, fault: Wholes, memory: Wholes, i: int, space: ActionSpace, scores: Singles, with_choice: Wholes
) -> int:
    parts = space.parts
    best = 0
    for part in range(len(space.strides)):
        chosen = NONE
        for choice in range(parts[part], parts[part + 1]):
            query = IS_LEGAL - space.n_actions - choice
            if not space.restricts_choices or _simulate(simulate, fault, memory, i, query, 0, 0) == 1:
                with_choice[choice] = 0
                chosen = choice if chosen == NONE or scores[choice] > scores[chosen] else chosen
        if chosen == NONE:
            return NONE
        best += (chosen - parts[part]) * space.strides[part]
    for part in range(len(space.strides)):
        chosen = parts[part] + best // space.strides[part] % (parts[part + 1] - parts[part])
        for choice in range(parts[part], parts[part + 1]):
            if with_choice[choice] != NONE:
                with_choice[choice] = best + (choice - chosen) * space.strides[part]
    return best


@jitable
def _search_actions(
    simulate: Simulate, fault: Wholes, memory: Wholes, i: int, space: ActionSpace, scores: Singles, with_choice: Wholes
) -> int:
    parts = space.parts
    choices = np.empty(len(space.strides), np.int64)
    highest = np.full(len(scores), -np.inf)  # of the actions with each choice
    best = NONE
    best_score = -np.inf
    for action in range(space.n_actions):
        if _simulate(simulate, fault, memory, i, IS_LEGAL - action, 0, 0) != 1:
            continue
        score = 0.0
        for part in range(len(choices)):
            choices[part] = parts[part] + action // space.strides[part] % (parts[part + 1] - parts[part])
            score += scores[choices[part]]
        for choice in choices:
            if score > highest[choice]:
                highest[choice] = score
                with_choice[choice] = action
        if score > best_score:
            best_score = score
            best = action
    return best


@kernel
def _look_ahead(
    simulate: Simulate,
    fault: Wholes,
    memory: Wholes,
    actions: Wholes,
    keys: Wholes,
    draws: int,
    gamma: float,
    state_words: int,
    is_clocked: bool,
) -> tuple[Floats, Floats, Wholes, Wholes, Floats]:
    n_states, n_tried = actions.shape
    words = memory.shape[1]
    rewards = np.zeros(actions.shape)
    durations = np.zeros(actions.shape)
    most = actions.size * draws
    successors = np.empty((most, words), np.int64)
    as_floats = successors.view(np.float64)
    owners = np.empty(most, np.int64)
    weights = np.empty((most, n_tried))
    hashes = np.zeros(SLOTS, np.uint64)
    places = np.zeros(SLOTS, np.int64)
    n = 0
    for i in range(n_states):
        for tried in range(n_tried):
            for draw in range(1, 1 + (0 if actions[i, tried] == NONE else draws)):
                for word in range(words):
                    successors[n, word] = memory[i, word]
                terminated = _simulate(simulate, fault, successors, n, actions[i, tried], keys[i], draw) == NONE
                duration = as_floats[n, words + DURATION] if is_clocked else 1.0
                rewards[i, tried] += as_floats[n, REWARD] / draws
                durations[i, tried] += duration / draws
                if terminated:
                    continue
                code = np.uint64(keys[i])
                for word in range(STATE, STATE + state_words):
                    code = (code ^ (code >> np.uint64(32))) * STRIDE + np.uint64(successors[n, word])
                code = mix(code)
                slot = code % np.uint64(SLOTS)
                if hashes[slot] != code:
                    hashes[slot] = code
                    places[slot] = n
                    owners[n] = i
                    for column in range(n_tried):
                        weights[n, column] = 0
                    n += 1
                weights[places[slot], tried] += (gamma if duration == 1 else gamma**duration) / draws
    return rewards, durations, successors[:n], owners[:n], weights[:n]
