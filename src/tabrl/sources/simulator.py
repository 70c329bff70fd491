"""A task written as plain functions."""

import annotationlib
import copy
import inspect
import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..core import checks
from ..core.errors import TabrlError
from ..core.layout import Labels, Layout, action_labels_in, check_listable, check_size
from ..core.product import MOST_LISTED, Product, ProductLabels
from ..jit.simulators.compiler import compile_simulator
from ..jit.simulators.legal_pairs import legal_pairs
from ..jit.simulators.spec import SimulatorSpec
from ..jit.user_code.unsupported import Unsupported
from .action_functions import legal_by_position
from .clock import Clock
from .dynamics.checked_functions import checked_functions
from .dynamics.python_env import DeclaredRowFinder, PythonEnvDynamics
from .dynamics.python_metrics import PythonMetrics
from .dynamics.python_simulator import PythonSimulator
from .dynamics.simulator import SimulatorDynamics
from .state_spaces import FIRST_CAPACITY, DeclaredStates, HashedStates
from .task import Dynamics, Source, Task, usual_steps

HASHED_STEPS = 20_000_000  # a budget, where the number of states is not known


class Simulator(Source):
    """A task written as plain functions. They are compiled if they can be, and are otherwise stepped from Python.

    Args:
        reset: `reset(rng)` gives an episode's first state. `rng` is NumPy's `Generator`. Numbers compile, and so do
            tuples, named tuples, and lists and arrays of a fixed length. Any other hashable state is stepped.
        step: `step(state, action, rng)` gives `(next_state, reward, terminated)`. A fourth item is the step's
            duration, a number of 0 or more. `gamma` and "average" are then per unit of time. A last item such
            as `{"lost": lost}`, or a named tuple, gives metrics: numbers that `evaluate` reports and `train` can bound.
        n_states: Without it, states are stored as they are reached. With it, what the learner sees is a whole number
            below this, or a tuple of them if this is a tuple.
        n_actions: Actions are the whole numbers below this.
        observe: `observe(state)` gives what the learner sees. Without it, that is the state.
        legal: `legal(state, action)` says whether an action is allowed, given what the learner sees.
            Its answers may be kept, so they must depend on nothing else.
        max_steps: Cuts an episode after this many steps. The value beyond a cut still counts.
        actions: The actions' labels, in place of `n_actions`. A `Product` gives actions of several parts.
        player: For a two-player, zero-sum game: `player(state)` is 0 or 1, whoever is to move. A reward goes to the
            one who moved, and a value is for the one to move.
        afterstate: `afterstate(state, action)` gives `(afterstate, reward)` from what the learner sees: the part of a
            step that chance has no share in. `step` still takes the whole step, and gives the whole reward. Rules such
            as `TD` and `Sarsa` then learn one value for each afterstate.
        name: For summaries and saved results.

    Raises:
        TabrlError: if a function cannot be called with these arguments, or neither `actions` nor `n_actions` is given.

    Example:
        >>> Simulator(lambda rng: 0, lambda x, push, rng: (x + push, -1, abs(x + push) == 3), actions=[-1, 1])
        <Simulator: states as they are reached, 2 actions>
    """

    multipliers: Mapping[str, float] = {}  # by metric, on the copy that `penalised` makes
    afterstate: Callable[[Any, Any], Any] | None = None

    def __init__(
        self,
        reset: Callable[..., Any],
        step: Callable[..., Any],
        n_states: int | tuple[int, ...] | None = None,
        n_actions: int | None = None,
        observe: Callable[[Any], Any] | None = None,
        legal: Callable[[Any, Any], Any] | None = None,
        max_steps: int | None = None,
        *,
        actions: Iterable[Any] | None = None,
        player: Callable[[Any], Any] | None = None,
        afterstate: Callable[[Any, Any], Any] | None = None,
        name: str = "Simulator",
    ) -> None:
        _check_signature("reset", reset, "rng")
        _check_signature("step", step, "state", "action", "rng")
        for role, function in {"observe": observe, "legal": legal, "player": player, "afterstate": afterstate}.items():
            if function is not None:
                _check_signature(role, function, "state", *["action"] * (role in ("legal", "afterstate")))
        self.reset = reset
        self.step = step
        self.observe = observe
        self.legal = legal
        self.player = player
        if afterstate is not None:  # a simulator's attributes are in the fingerprints that saved studies hold
            self.afterstate = afterstate
        self.name = name
        self.n_actions, self._actions = _checked_actions(n_actions, actions)
        if self.legal_choice is not None:
            _check_signature("Product's legal", self.legal_choice, "state", "part", "choice")
        is_large = self.action_labels.too_many_to_list
        if is_large and legal is not None:
            raise TabrlError(
                f"legal would have to be asked about each of {self.n_actions:,} actions, and the limit is "
                f"{MOST_LISTED:,}. State legality part by part, with Product(legal=), as legal(state, part, choice)."
            )
        self.max_steps = None if max_steps is None else checks.count("max_steps", max_steps)
        self.n_states: Any = None
        if n_states is None:
            if not is_large:
                check_size(FIRST_CAPACITY, self.n_actions)
            return
        shape = tuple(checks.count("n_states", n) for n in np.ravel(n_states).tolist())
        self.n_states = shape if np.ndim(n_states) else shape[0]
        try:
            check_size(math.prod(shape), 1 if is_large else self.n_actions)
        except TabrlError as error:
            raise TabrlError(f"{error} Leave out n_states, and only the states that are reached are stored.") from None

    @property
    def states(self) -> list[Any]:
        return list(self._labels())

    @property
    def actions(self) -> Any:
        """A list of their labels, or the `Product` that was given."""
        return self._actions if isinstance(self._actions, Product) else list(self.action_labels)

    @property
    def action_labels(self) -> Labels:
        if isinstance(self._actions, Product):
            return ProductLabels(self._actions)
        return Labels(self._actions or range(self.n_actions))

    @property
    def legal_choice(self) -> Callable[[Any, int, Any], Any] | None:
        """The `legal` of its `Product`, which judges one part at a time."""
        return self._actions.legal if isinstance(self._actions, Product) else None

    @property
    def restricts_actions(self) -> bool:
        return self.legal is not None or self.legal_choice is not None

    def actions_for_pairs(self) -> Any:
        """Its actions, for a simulator that wraps it and shows `(something more, what this one shows)`."""
        if (legal := self.legal_choice) is None:
            return self.actions
        return Product(*self.actions.parts, legal=lambda pair, part, choice: legal(pair[1], part, choice))

    def __repr__(self) -> str:
        states = "states as they are reached" if self.n_states is None else f"{self.n_states} states"
        return f"<{self.name}: {states}, {self.n_actions} actions>"

    def _labels(self) -> Labels:
        if (shape := self.n_states) is None:
            raise TabrlError(f"{self.name} finds its states as it goes. See a result's .states, or give n_states.")
        return Labels(list(itertools.product(*map(range, shape))) if isinstance(shape, tuple) else range(shape))

    def layout(self) -> Layout:
        states = self._labels()
        actions = self.action_labels
        if not self.restricts_actions:
            return Layout.full(states, actions)
        check_listable(actions)
        allowed = legal_pairs(legal_by_position(self), states, self.n_states, self.n_actions)
        if not allowed.any():
            raise TabrlError("legal allows no action in any state.")
        return Layout.of_pairs(states, actions, *np.nonzero(allowed))

    def task(self) -> Task:
        """Made anew for each call, so that an edited function or constant is always seen."""
        layout = None if self.n_states is None or self.action_labels.too_many_to_list else self.layout()
        try:
            code = compile_simulator(checked_functions(self, layout), self.spec(layout))
        except Unsupported as reason:
            return self.python_task(str(reason), layout)
        dynamics = SimulatorDynamics(self, code, HASHED_STEPS if layout is None else usual_steps(layout) // 2)
        return self._task(dynamics, layout, semi_markov=bool(code.memory_layout.clocked))

    def spec(self, layout: Layout | None) -> SimulatorSpec:
        part_sizes = self._actions.sizes if isinstance(self._actions, Product) else ()
        return SimulatorSpec(layout, self.n_actions, self.max_steps, self.player is not None, part_sizes)

    def python_task(self, why_not_compiled: str, layout: Layout | None) -> Task:
        env = PythonSimulator(self, layout)
        dynamics = PythonEnvDynamics(
            self.name,
            why_not_compiled,
            env,
            range(self.n_actions),
            None if layout is None else DeclaredRowFinder(self.name, range(len(layout.states))),
            simulator=self,
            metrics=env.metrics,
        )
        return self._task(dynamics, layout, semi_markov=True)  # Python cannot tell whether step will give a duration

    def _task(self, dynamics: Dynamics, layout: Layout | None, semi_markov: bool) -> Task:
        hashed = HashedStates(self.action_labels, restricts_actions=self.restricts_actions)
        return Task(
            self.name,
            dynamics,
            hashed if layout is None else DeclaredStates(layout),
            Clock(self.max_steps, semi_markov=semi_markov, two_player=self.player is not None),
            partially_observable=self.observe is not None,
        )

    def to_gymnasium(self) -> Any:
        """This task as a Gymnasium environment. Observations and actions are positions in `states` and `actions`.

        Returns:
            A `gymnasium.Env`.

        Raises:
            TabrlError: if the simulator was made without `n_states`.
        """
        from .exported import SimulatorEnv

        return SimulatorEnv(self)


def penalised(task: Task, multipliers: Mapping[str, float]) -> Task:
    """A simulator's task, whose reward is less each of these metrics times its multiplier. Nothing is compiled."""
    dynamics = task.dynamics
    simulator = copy.copy(dynamics.simulator)
    simulator.multipliers = multipliers
    if isinstance(dynamics, SimulatorDynamics):
        return replace(task, dynamics=replace(dynamics, simulator=simulator))
    assert isinstance(dynamics, PythonEnvDynamics)
    env = copy.copy(dynamics.env)
    env.metrics = PythonMetrics(simulator)
    return replace(task, dynamics=replace(dynamics, simulator=simulator, env=env, metrics=env.metrics))


def _checked_actions(n_actions: Any, actions: Any) -> tuple[int, list[Any] | Product | None]:
    """Their number, and their labels unless those are their positions."""
    if (n_actions is None) == (actions is None):
        raise TabrlError("Give actions, a list of their labels, or else n_actions for the whole numbers below it.")
    if actions is None:
        return checks.count("n_actions", n_actions), None
    if isinstance(actions, Product):
        return len(actions), actions
    if isinstance(actions, str) or not isinstance(actions, Iterable):
        raise TabrlError(f"actions must list the actions, not be {actions!r}. For a count of them, use n_actions.")
    labels = action_labels_in(actions, "actions")
    are_positions = all(type(label) is int and label == at for at, label in enumerate(labels))
    return len(labels), None if are_positions else labels


def _check_signature(name: str, function: Any, *arguments: str) -> None:
    try:
        inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF).bind(*arguments)
    except TypeError:
        call = f"{name.split()[-1]}({', '.join(arguments)})"
        raise TabrlError(f"{name} must be a function that can be called as {call}.") from None
    except ValueError:  # a built-in with no signature
        pass
