"""A task written as plain functions."""

import inspect
import itertools
import math
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..core import checks
from ..core.errors import TabrlError
from ..core.layout import Labels, Layout, check_size, plain
from ..jit.foreign import RESET
from ..jit.legal import legal_pairs
from ..jit.rows import row_of
from ..jit.simulating import Compiled, compile_simulator
from ..jit.unsupported import Unsupported
from . import worlds
from .stepped import HiddenSteppedTask, SteppedTask
from .task import Source, Task, usual_steps


class Simulator(Source):
    """A task written as plain functions. They are compiled if they can be, and are otherwise stepped from Python.

    Args:
        reset: `reset(rng)` gives an episode's first state: a number or a tuple of them. `rng` is NumPy's `Generator`.
        step: `step(state, action, rng)` gives `(next_state, reward, terminated)`.
        n_states: A row of the table is a whole number below this, or a tuple of them if this is a tuple.
        n_actions: Actions are the whole numbers below this.
        observe: `observe(state)` gives a state's row. Without it, a state is its own row.
        legal: `legal(row, action)` says whether an action is allowed. Without it, all are.
        max_steps: Cuts an episode after this many steps. The value beyond a cut still counts.
        name: For summaries and saved results.
    """

    def __init__(
        self,
        reset: Callable[..., Any],
        step: Callable[..., Any],
        n_states: int | tuple[int, ...],
        n_actions: int,
        observe: Callable[[Any], Any] | None = None,
        legal: Callable[[Any, int], Any] | None = None,
        max_steps: int | None = None,
        *,
        name: str = "Simulator",
    ) -> None:
        _check_signature("reset", reset, "rng")
        _check_signature("step", step, "state", "action", "rng")
        if observe is not None:
            _check_signature("observe", observe, "state")
        if legal is not None:
            _check_signature("legal", legal, "row", "action")
        self.reset, self.step, self.observe, self.legal, self.name = reset, step, observe, legal, name
        shape = tuple(checks.count("n_states", n) for n in np.ravel(n_states).tolist())
        self.n_states: Any = shape if np.ndim(n_states) else shape[0]
        self.n_actions = checks.count("n_actions", n_actions)
        self.max_steps = None if max_steps is None else checks.count("max_steps", max_steps)
        check_size(math.prod(shape), self.n_actions)

    @property
    def states(self) -> list[Any]:
        return list(self._labels())

    @property
    def actions(self) -> list[int]:
        return list(range(self.n_actions))

    def __repr__(self) -> str:
        return f"<{self.name}: {self.n_states} states, {self.n_actions} actions>"

    def _labels(self) -> Labels:
        shape = self.n_states
        return Labels(list(itertools.product(*map(range, shape))) if isinstance(shape, tuple) else range(shape))

    def layout(self) -> Layout:
        states, actions = self._labels(), Labels(range(self.n_actions))
        if self.legal is None:
            return Layout.full(states, actions)
        allowed = legal_pairs(self.legal, states, self.n_states, self.n_actions)
        if not allowed.any():
            raise TabrlError("legal allows no action in any state.")
        return Layout.of_pairs(states, actions, *np.nonzero(allowed))

    def task(self) -> Task:
        """Made anew for each call, so that an edited function or constant is always seen."""
        layout = self.layout()
        try:
            code = compile_simulator(*self._checked_functions(layout), layout, self.max_steps)
            return SimulatorTask(self, layout, code)
        except Unsupported as reason:
            how, rows = f"stepped from Python: {reason}", range(len(layout.states))
            kind = SteppedTask if self.observe is None else HiddenSteppedTask
            return kind(self.name, how, self.plain(layout), layout, self.actions, self.max_steps, rows)

    def plain(self, layout: Layout) -> "PlainSimulator":
        return PlainSimulator(self, *self._checked_functions(layout))

    def to_gymnasium(self) -> Any:
        from .exported import SimulatorEnv

        return SimulatorEnv(self)

    def _checked_functions(self, layout: Layout) -> tuple[Any, Any]:
        """`reset` and `step` with their answers checked. The same code runs compiled and in Python."""
        reset, step, shape = self.reset, self.step, self.n_states
        observe, hidden = self.observe or _itself, self.observe is not None
        stuck = np.packbits(layout.counts == 0, bitorder="little") if 0 in layout.counts else np.zeros(0, np.uint8)

        def locate(state: Any) -> int:
            seen = observe(state)
            row = row_of(seen, shape)
            if row < 0:
                raise Fault("state", seen)
            if len(stuck) and int(stuck[row >> 3]) >> (row & 7) & 1:
                raise Fault("stuck", seen)
            return row

        def begin(rng: Any) -> tuple[Any, int]:
            state = reset(rng)
            return state, locate(state)

        def move(state: Any, action: int, rng: Any) -> tuple[Any, int, float, bool]:
            after, reward, terminated = step(state, action, rng)
            if not math.isfinite(reward * 1.0):
                raise Fault("reward", reward, state, action)
            if not (terminated == 0 or terminated == 1):
                raise Fault("terminated", terminated, state, action)
            if not terminated:
                return after, locate(after), reward * 1.0, False
            # A last state is never looked up, so it may lie outside the table, or outside what `observe` expects.
            return after, -1 if hidden else row_of(observe(after), shape), reward * 1.0, True

        return begin, move

    def explain(self, error: Exception) -> Exception:
        """What to raise for an error from `_checked_functions`. One from the user's own code stays as it is."""
        if not isinstance(error, Fault):
            raised_in = traceback.extract_tb(error.__traceback__)[-1]
            if (
                isinstance(error, TypeError | ValueError)
                and raised_in.name == "move"
                and raised_in.filename == __file__
            ):
                return TabrlError(
                    f"step must return (next_state, reward, terminated), with a number for the reward: {error}."
                )
            return error
        kind, found, *where = map(plain, error.args)
        if kind == "reward":
            return TabrlError(
                f"step({where[0]!r}, {where[1]}) gave the reward {found!r}, which is not a finite number."
            )
        if kind == "terminated":
            return TabrlError(
                f"step({where[0]!r}, {where[1]}) gave {found!r} for terminated, which must be True or False. "
                "The order is (next_state, reward, terminated)."
            )
        if kind == "stuck":
            return TabrlError(f"The state {found!r} has no legal action. Allow one, or end the episode on reaching it.")
        gave = "observe gave the row" if self.observe else "The simulator reached the state"
        advice = "Raise n_states, or give observe= to turn a state into its row."
        return TabrlError(
            f"{gave} {found!r}, but a row is a whole number from 0 up, below n_states={self.n_states}. {advice}"
        )


class Fault(Exception):
    """Compiled code cannot format a message, so it raises the facts."""


def _itself(state: Any) -> Any:
    return state


def _check_signature(name: str, function: Any, *arguments: str) -> None:
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        raise TabrlError(f"{name} must be a function that can be called as {name}({', '.join(arguments)}).") from None
    except ValueError:  # a built-in with no signature
        pass


class SimulatorTask(Task):
    how = "compiled from its functions"
    world = worlds.SimulatorWorld

    def __init__(self, simulator: Simulator, layout: Layout, code: Compiled) -> None:
        self.simulator, self.layout, self.code = simulator, layout, code
        self.name, self.max_steps, self.words, self.identity = (
            simulator.name,
            simulator.max_steps,
            code.words,
            code.state_type,
        )
        self.usual_steps = usual_steps(layout) // 2

    @property
    def hides_state(self) -> bool:
        return self.simulator.observe is not None

    def values(self) -> dict[str, Any]:
        return {"simulate": self.code.address, "action": self.layout.action}

    def explain_fault(self, action: int, memory: NDArray[Any], key: int = 0, k: int = 0) -> Exception:
        """What Python raises when it takes that step."""
        try:
            self.code.plain.step(memory.copy(), int(action), int(key), int(k))
        except Exception as error:
            where = "reset" if action == RESET else f"step({self.code.plain.read(memory)!r}, {action})"
            error.add_note(f"Raised by the simulator's {where}.")
            return self.simulator.explain(error)
        return TabrlError(f"A step of {self.name} failed, but not when it was repeated. Was memory short?")


class PlainSimulator:
    """The functions behind Gymnasium's `reset` and `step`, with rows for observations."""

    def __init__(self, simulator: Simulator, begin: Any, move: Any) -> None:
        self.simulator, self.begin, self.move = simulator, begin, move
        self.np_random, self.state = np.random.default_rng(), None

    def reset(self, seed: int | None = None) -> tuple[int, None]:
        if seed is not None:
            self.np_random = np.random.default_rng(seed)
        try:
            self.state, row = self.begin(self.np_random)
        except Fault as fault:
            raise self.simulator.explain(fault) from None
        return row, None

    def step(self, action: int) -> tuple[int, float, bool, bool, None]:
        try:
            self.state, row, reward, terminated = self.move(self.state, action, self.np_random)
        except (Fault, TypeError, ValueError) as error:
            if (explained := self.simulator.explain(error)) is error:
                raise
            raise explained from None
        return row, reward, terminated, False, None
