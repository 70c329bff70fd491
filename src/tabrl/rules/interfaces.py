"""The kinds of part that make a run. One of each fills its slot, and the others reach it there: `self.values`.

A *pair* is a state with one of its legal actions, and a state's pairs are its *row*. An *entry* is what has a value: a
pair for Q, a state for V. A method marked `required` is what a part of that kind must write. The rest are defaults.
"""

from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from ..core.codes import NONE
from ..jit.parts import Part, growing, per, required, setting, variable
from ..jit.rng import STRIDE, below, mix, uniform

SLOTS = (
    "run",
    "world",
    "rows",
    "values",
    "policy",
    "alpha",
    "exploration",
    "correction",
    "target",
    "objective",
    "credit",
)
UNLIMITED = 2**61


class Step(NamedTuple):
    """One step, as a rule of your own gets it.

    Attributes:
        state: its row.
        pair: the state with the action taken: a position in the table.
        reward: what it paid.
        discount: of what follows: γ^duration, negated if the turn passes.
        next_state: -1 if the step terminated.
        terminated: whether the task itself ended. A time limit is not an ending.
        next_pair: -1 unless the target waits for the next action.
        ratio: ρ.
        trace_coefficient: c: how much of this step's error reaches the step before it.
        duration: 1, unless the task's steps take time.

    Example:
        error = step.reward + step.discount * self.target.next_value(step) - self.values.value(step.pair)
    """

    state: int
    pair: int
    reward: float
    discount: float
    next_state: int
    terminated: bool
    next_pair: int
    ratio: float
    trace_coefficient: float
    duration: float


class RunPart(Part):
    if TYPE_CHECKING:
        run: Run
        world: World
        rows: Rows
        values: Representation
        policy: Policy
        alpha: Rate
        exploration: Rate
        correction: Correction
        target: Target
        objective: Objective
        credit: Credit


class Run(RunPart):
    """The clocks and the random numbers. The engine's loop is one."""

    slot = "run"
    gamma = setting(float)
    max_steps = setting(int)

    steps = variable(0, count_of="step")
    episodes = variable(0, count_of="step")
    state = variable(NONE, position="state")
    began = variable(0, count_of="step")  # the value of `steps` when this episode began
    total = variable(0.0)  # this episode's reward so far

    # Separate streams, so that the same steps teach the same table whoever chose or produced them.
    world_stream = variable(np.uint64(0))
    acting_stream = variable(np.uint64(0))
    learning_stream = variable(np.uint64(0))

    def world_bits(self) -> Any:
        self.world_stream += STRIDE
        return mix(self.world_stream)

    def acting_bits(self) -> Any:
        self.acting_stream += STRIDE
        return mix(self.acting_stream)

    def learning_bits(self) -> Any:
        self.learning_stream += STRIDE
        return mix(self.learning_stream)

    def draw_key(self, pair: int) -> Any:
        """Where the pair's evenly spread sequence starts. A part that asks for one leaves the learning stream alone."""
        return mix(self.learning_stream + np.uint64(pair) * STRIDE)

    def count_step(self, state: int, pair: int, reward: float) -> None:
        self.steps += 1
        self.total += reward * self.world.side()
        self.world.tick()
        self.policy.count_choice(state, pair)


class World(RunPart):
    """Where steps come from."""

    slot = "world"
    in_python: ClassVar[bool] = False  # whether Python takes the steps, and hands each to the loop
    clocked: ClassVar[bool] = False  # whether steps may take time, or players take turns
    unknown_rewards: ClassVar[bool] = False  # whether the loop must measure their sizes

    def reset(self) -> int:
        """The first state of an episode."""
        raise NotImplementedError

    def behave(self, state: int) -> int:
        """The pair that is taken."""
        return self.policy.choose(state)

    def respond(self, pair: int) -> tuple[float, int]:
        """The reward and the next state."""
        raise NotImplementedError

    def discount(self) -> float:
        """Of the step just taken."""
        return self.run.gamma

    def duration(self) -> float:
        """Of the step just taken."""
        return 1.0

    def side(self) -> float:
        """1, or -1 if a game's second player took the step."""
        return 1.0

    def mean_duration(self) -> float:
        return 1.0

    def tick(self) -> None:
        """Called once for each step that is counted."""

    def reseed(self) -> None:
        """Called when the run's `world_stream` has been set anew."""

    def mu(self, state: int, pair: int) -> float:
        """How likely `behave` was to take the pair."""
        return self.policy.mu(state, pair)

    def time_limit(self) -> int:
        return self.run.max_steps

    def failed(self) -> bool:
        return False

    def final_state(self) -> int:
        """Where the last step landed, if it terminated. Learners have no use for it, but a log does."""
        return NONE


class Rows(RunPart):
    """Which pairs each state has."""

    slot = "rows"

    @required
    def start(self, state: int) -> int:
        """The first of the places that the state's pairs may have."""
        raise NotImplementedError

    @required
    def size(self, state: int) -> int:
        raise NotImplementedError

    @required
    def pair(self, state: int, k: int) -> int:
        """The state's k-th legal pair."""
        raise NotImplementedError

    def allows(self, state: int, pair: int) -> bool:
        """Whether the pair is legal now. Only an Agent's user can take back an action that was legal before."""
        return True

    def prefetch_row(self, state: int) -> None:
        pass


class Representation(RunPart):
    """How values are read and changed. An entry's value is the sum of its active features times their weights."""

    slot = "values"
    weights = per("weight", fill="initial")
    visits = per("entry", int, count_of="step")

    @required
    def value(self, entry: int) -> float:
        raise NotImplementedError

    @required
    def add(self, state: int, entry: int, change: float) -> None:
        """Add `change` times each active feature to its weight."""

    @required
    def add_to_weight(self, state: int, weight: int, change: float) -> None:
        pass

    @required
    def n_active(self, entry: int) -> int:
        raise NotImplementedError

    @required
    def active(self, entry: int, k: int) -> tuple[int, float]:
        """The weight of the entry's k-th active feature, and that feature's size."""
        raise NotImplementedError

    if TYPE_CHECKING:  # see ranking.py

        def rank(self, state: int) -> tuple[float, int]: ...
        def best(self, state: int) -> float: ...
        def greedy(self, state: int, bits: Any) -> int: ...
        def greedy_share(self, state: int, pair: int) -> float: ...
        def assign(self, state: int, entry: int, value: float) -> None: ...

    def encode(self, state: int, observation: Any) -> None:
        """Called where states are not numbered, to say which one this row now stands for."""

    # For a representation that keeps a cache.

    def refresh(self, state: int) -> None:
        """Called when a row has changed other than through this part."""

    def prefetch_row(self, state: int, first_pair: int) -> None:
        pass

    def marked(self, state: int, is_new: bool) -> None:
        """Called when one of the row's weights is given a trace."""

    def dropped(self, state: int) -> None:
        """Called when one of the row's weights loses its trace."""

    def is_moving(self, state: int) -> bool:
        """Whether a trace changes the row on every step."""
        return False


class Rate(RunPart):
    """A step size or a rate of exploration, as the run goes on."""

    varies: ClassVar[bool] = True

    @required
    def rate(self, visit: int, step: int, episode: int) -> float:
        """Each counts from 1."""
        raise NotImplementedError


class Policy(RunPart):
    """How an action is chosen, how likely each is, and what a state is worth under that choice."""

    slot = "policy"
    is_asked: ClassVar[bool] = False  # whether Python must tell it about each state that is found
    state_visits = per("state", int, count_of="step")  # kept only for a rate that varies

    @required
    def choose(self, state: int) -> int:
        raise NotImplementedError

    @required
    def pi(self, state: int, pair: int) -> float:
        raise NotImplementedError

    @required
    def expected(self, state: int) -> float:
        """Σ π Q."""
        raise NotImplementedError

    def mu(self, state: int, pair: int) -> float:
        return self.pi(state, pair)

    def rate(self, state: int) -> float:
        """ε, the temperature or c, for the next choice in this state."""
        return self.exploration.rate(self.state_visits[state] + 1, self.run.steps + 1, self.run.episodes + 1)

    def count_choice(self, state: int, pair: int) -> None:
        if self.exploration.varies:
            self.state_visits[state] += 1
        self.chose(state, pair)

    def gives_up(self, state: int) -> bool:
        """Whether to cut the episode on reaching this state."""
        return self.credit.is_spent()

    def chose(self, state: int, pair: int) -> None:
        """Called once the pair has been taken."""

    def random(self) -> float:
        return uniform(self.run.acting_bits())

    def integers(self, n: int) -> int:
        return below(self.run.acting_bits(), n)

    # For a policy that keeps a cache.

    def entry_changed(self, state: int, entry: int) -> None:
        pass

    def row_changed(self, state: int) -> None:
        pass

    def refresh(self, state: int) -> None:
        """Called for each state when a run is resumed."""


class Correction(RunPart):
    """ρ, for a step that another policy chose. This one is for steps that need none."""

    slot = "correction"

    def ratio(self, state: int, pair: int) -> float:
        return 1.0


class Objective(RunPart):
    """What is maximised. This one is the discounted return."""

    slot = "objective"

    def net(self, step: Any) -> float:
        """The part of the step's reward that counts."""
        return step.reward

    def learn(self, alpha: float, error: float) -> None:
        pass


class Target(RunPart):
    """What a step says about a value."""

    slot = "target"

    @required
    def bootstrap(self, step: Any) -> float:
        """B(S′), for a step that did not terminate."""
        raise NotImplementedError

    def entry(self, step: Any) -> int:
        return step.pair

    def next_value(self, step: Any) -> float:
        return 0.0 if step.next_state == NONE else self.bootstrap(step)

    def error(self, step: Any, next_value: float) -> float:
        """δ."""
        return self.objective.net(step) + step.discount * next_value - self.values.value(self.entry(step))

    def trace_coefficient(self, state: int, pair: int, ratio: float) -> float:
        return 1.0

    def limited(self, state: int, alpha: float) -> float:
        return alpha

    def observe(self, state: int, pair: int, reward: float, next_state: int) -> None:
        ratio, discount, duration = self.correction.ratio(state, pair), self.world.discount(), self.world.duration()
        coefficient = self.credit.trace_coefficient(state, pair, ratio)
        self.run.count_step(state, pair, reward)
        self.credit.update(
            Step(state, pair, reward, discount, next_state, next_state == NONE, NONE, ratio, coefficient, duration)
        )

    def close(self) -> None:
        """The episode is over."""
        self.credit.flush()


class Credit(RunPart):
    """Which entries learn from a step, and when."""

    slot = "credit"
    buffer = growing(np.int8)  # for a part that remembers steps, which gives it a type of its own
    buffered = variable(0, count_of="step")
    headroom = variable(4, cache=True)  # how much of the buffer Python leaves free when it makes room

    @required
    def update(self, step: Step) -> None:
        pass

    def flush(self) -> None:
        """Make the pending updates: the episode is over."""

    def space(self) -> int:
        """How many more steps can be taken before Python must make room."""
        return UNLIMITED

    def trace_coefficient(self, state: int, pair: int, ratio: float) -> float:
        """A rule that looks further than one step asks the target."""
        return 0.0

    def current(self, weight: int, stored: float) -> float:
        """The weight with the updates that it has been given and not yet been paid."""
        return stored

    def pay(self) -> None:
        """Store every `current` weight. The run need not be able to go on afterwards."""

    def refresh(self) -> None:
        """Called when a run is resumed."""

    def begin_episode(self) -> None:
        """Called between two episodes."""

    def is_ordinary(self) -> bool:
        """Whether this episode's outcomes are drawn independently. Only such an episode is logged."""
        return True

    def is_spent(self) -> bool:
        """Whether the rest of this episode is of no use."""
        return False

    def draw_rank(self, pair: int) -> int:
        """k, to ask for the pair's k-th outcome from an evenly spread sequence; 0 for an independent draw."""
        return 0

    def step_size(self, state: int, entry: int) -> float:
        """Count one more update of `entry`, and give its α."""
        self.values.visits[entry] += 1
        alpha = self.alpha.rate(self.values.visits[entry], self.run.steps, self.run.episodes + 1)
        return self.target.limited(state, alpha)

    def learn(self, state: int, entry: int, error: float) -> None:
        """x ← x + α (G − x), given G − x."""
        alpha = self.step_size(state, entry)
        self.apply_error(state, entry, alpha, error)
        self.objective.learn(alpha, error)

    def apply_error(self, state: int, entry: int, alpha: float, error: float) -> None:
        self.values.add(state, entry, alpha * error)

    def back_up(self, step: Step) -> None:
        """The one-step update."""
        self.learn(step.state, self.target.entry(step), self.target.error(step, self.target.next_value(step)))

    def random(self) -> float:
        return uniform(self.run.learning_bits())

    def integers(self, n: int) -> int:
        return below(self.run.learning_bits(), n)
