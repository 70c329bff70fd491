"""The kinds of part that make a run. One of each fills its slot, and the others reach it there: `self.values`.

A *pair* is a state with one of its legal actions, and a state's pairs are its *row*. An *entry* is what has a value: a
pair for Q, a state for V. A method marked `required` is what a part of that kind must write. The rest are defaults.
"""

from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from ..core.codes import NONE
from ..jit.parts import Part, growing, per, required, setting, variable
from ..jit.rng import STRIDE, below, mix, uniform

# Each slot, with the bytes that a run's record reserves for it. A part that fits leaves the later slots' fields where
# they were, so compositions that share those parts share their compiled methods too.
SLOTS = {
    "run": 192,
    "dynamics": 112,
    "task_clock": 24,
    "rows": 40,
    "state_index": 112,
    "alpha": 64,
    "exploration": 64,
    "correction": 0,
    "objective": 24,
    "target": 40,
    "values": 168,
    "policy": 104,
    "learner": 0,
}
# Only a learner that updates values step by step, which is a `ValueUpdater`, needs these.
OPTIONAL_SLOTS = ("values", "alpha", "exploration", "correction", "target", "objective")
UNLIMITED = 2**61


class Step(NamedTuple):
    """One step, as a rule of your own gets it.

    Attributes:
        state: the number of the state in which it began, which indexes a table of states.
        pair: the state with the action taken: a position in the table.
        reward: what it paid.
        discount: of what follows: γ^duration, negated if the turn passes.
        next_state: -1 if the step terminated.
        terminated: whether the task itself ended. A time limit is not an ending.
        next_pair: the next state with its action, or -1 if the step terminated. With `needs_next_action = True`, it
            is also -1 where an episode was truncated.
        ratio: ρ, the importance sampling ratio of its action. It is 1 on-policy.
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
    defers_updates: ClassVar[bool] = False  # whether it holds updates back until later in the episode

    if TYPE_CHECKING:
        run: Run
        dynamics: Sampler
        state_index: Indexer
        task_clock: Timer
        rows: Rows
        policy: PolicyPart
        learner: Learner
        values: ValuesPart
        alpha: Rate
        exploration: Rate
        correction: Correction
        target: Target
        objective: Objective


class Run(RunPart):
    """The counters and the random number streams. The engine's loop is one."""

    slot = "run"
    gamma = setting(float)
    max_steps = setting(int)

    steps = variable(0, count_of="step")
    episodes = variable(0, count_of="step")
    state = variable(NONE, position="state")
    episode_start = variable(0, count_of="step")  # the value of `steps` when this episode began
    episode_return = variable(0.0)  # undiscounted, so far

    # Separate streams, so that the same steps teach the same table whoever chose or produced them.
    dynamics_stream = variable(np.uint64(0))
    acting_stream = variable(np.uint64(0))
    learning_stream = variable(np.uint64(0))

    def dynamics_bits(self) -> Any:
        self.dynamics_stream += STRIDE
        return mix(self.dynamics_stream)

    def acting_bits(self) -> Any:
        self.acting_stream += STRIDE
        return mix(self.acting_stream)

    def learning_bits(self) -> Any:
        self.learning_stream += STRIDE
        return mix(self.learning_stream)

    def qmc_shift(self, pair: int) -> Any:
        """The random shift of the pair's quasi-Monte Carlo sequence. Its user must leave the learning stream alone."""
        return mix(self.learning_stream + np.uint64(pair) * STRIDE)

    def widen_reward_range(self, reward: float) -> None:
        """Note a reward that values hold, though no step may have paid it."""

    def episode_length(self) -> int:
        return self.steps - self.episode_start

    def count_step(self, state: int, pair: int, reward: float) -> None:
        self.steps += 1
        self.episode_return += reward * self.task_clock.player_sign()
        self.task_clock.tick()
        self.policy.count_choice(state, pair)


class Sampler(RunPart):
    """A task's dynamics: it draws start states and transitions."""

    slot = "dynamics"
    unknown_rewards: ClassVar[bool] = False  # whether the loop must record how large they get

    def reset(self) -> int:
        """Give the first state of an episode."""
        raise NotImplementedError

    def select_action(self, state: int) -> int:
        """Give the pair that is taken. The policy chooses it, except in a log."""
        return self.policy.choose(state)

    def step(self, pair: int) -> tuple[float, int]:
        """Give the reward, and the next state or NONE if the episode terminates."""
        raise NotImplementedError

    def mu(self, state: int, pair: int) -> float:
        """The probability that `select_action` had of taking the pair."""
        return self.policy.mu(state, pair)

    def is_legal(self, action: int) -> bool:
        """Whether the action at this position is allowed in the latest state."""
        return True

    def reseed(self) -> None:
        """Called when the run's `dynamics_stream` has been set anew."""

    def time_limit(self) -> int:
        return self.run.max_steps

    def needs_python(self) -> bool:
        """Whether the last call could not finish: it raised an error, or reached a state that Python must add."""
        return False

    def terminal_state(self) -> int:
        """The state in which the last step terminated. Only a log has a use for it."""
        return NONE

    # For exploring starts.

    def is_restorable(self) -> bool:
        """Whether each row stands for one whole state, which `restore` can go back to."""
        return False

    def can_restore(self, state: int) -> bool:
        return True

    def restore(self, state: int) -> None:
        """Make it the state from which the next step is taken."""

    # A semi-Markov clock asks these three about the step just taken.

    def duration(self) -> float:
        return 1.0

    def player_sign(self) -> float:
        """1, or -1 if a game's second player moved."""
        return 1.0

    def turn_sign(self) -> float:
        """1, or -1 if the other player is now to move."""
        return 1.0


class Indexer(RunPart):
    """Gives each state its row. This one is for declared states, whose rows the dynamics give directly."""

    slot = "state_index"
    locates: ClassVar[bool] = False  # whether a simulator must call `locate` for each state's row
    n_rows = setting(int)

    def locate(self, is_first: bool) -> int:
        """Give the row of the simulator's current state, or set the simulator's `fault`."""
        return NONE


class Timer(RunPart):
    """A task's clock. With this one, every step takes one unit of time, and there is one player."""

    slot = "task_clock"
    is_semi_markov: ClassVar[bool] = False

    def discount(self) -> float:
        """The discount of the step just taken."""
        return self.run.gamma

    def duration(self) -> float:
        return 1.0

    def player_sign(self) -> float:
        return 1.0

    def mean_duration(self) -> float:
        return 1.0

    def tick(self) -> None:
        """Called once for each step."""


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

    def list_legal(self, state: int) -> None:
        """Ask the dynamics which actions are legal in their latest state, which has just been given this row."""

    def prefetch_row(self, state: int) -> None:
        pass


class PolicyPart(RunPart):
    """Chooses actions, and gives their probabilities."""

    slot = "policy"
    is_lazy: ClassVar[bool] = False  # whether Python must give it the probabilities of each new state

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

    def count_choice(self, state: int, pair: int) -> None:
        """Called once the pair has been taken."""

    def on_observation(self, state: int, observation: Any) -> bool:
        """As for a `Learner`."""
        return True

    # For a policy that keeps a cache.

    def entry_changed(self, state: int, entry: int) -> None:
        pass

    def row_changed(self, state: int) -> None:
        pass

    def refresh(self, state: int) -> None:
        """Called for each state when a run is resumed."""


class Learner(RunPart):
    """Receives every step. It may update values, count transitions, or only record what happens."""

    slot = "learner"
    buffer = growing(np.int8)  # a part that remembers steps gives it a type of its own
    buffered = variable(0, count_of="step")
    headroom = variable(4, cache=True)  # how much of the buffer Python leaves free when it makes room

    @required
    def update(self, step: Step) -> None:
        pass

    def flush(self) -> None:
        """Make the pending updates: the episode is over."""

    def on_step(self, state: int, pair: int, reward: float, next_state: int) -> None:
        discount = self.task_clock.discount()
        duration = self.task_clock.duration()
        self.run.count_step(state, pair, reward)
        self.update(Step(state, pair, reward, discount, next_state, next_state == NONE, NONE, 1.0, 0.0, duration))

    def on_episode_end(self) -> None:
        self.flush()

    def between_episodes(self) -> None:
        """Called after an episode has been logged."""

    def on_observation(self, state: int, observation: Any) -> bool:
        """Called with the numbers of a new row's state, or of a pair's afterstate. Gives whether they are valid."""
        return self.policy.on_observation(state, observation)

    def on_row_change(self, state: int) -> None:
        """Called when a row is new, or its legal actions have changed."""
        self.policy.row_changed(state)

    def should_truncate(self, state: int) -> bool:
        """Whether to cut the episode on reaching this state."""
        return False

    def begin_episode(self) -> int:
        """Give its first state. If the dynamics then need Python, this is called again."""
        return self.dynamics.reset()

    def is_logging(self) -> bool:
        """Whether this episode is an ordinary one, whose return is logged."""
        return True

    def qmc_index(self, pair: int) -> int:
        """k, to ask for the k-th point of the pair's quasi-Monte Carlo sequence, or 0 for an independent draw."""
        return 0

    def steps_until_full(self) -> int:
        """How many more steps can be taken before Python must enlarge the buffer."""
        return UNLIMITED

    def with_pending_update(self, weight: int, stored: float) -> float:
        """The weight including its pending lazy-trace update."""
        return stored

    def store_pending_updates(self) -> None:
        """Store each weight `with_pending_update`. The run need not be able to go on afterwards."""

    def refresh(self) -> None:
        """Called once when a run is resumed, to rebuild caches."""

    def refresh_row(self, state: int) -> None:
        """Called for each state when a run is resumed."""
        self.policy.refresh(state)

    def prefetch_row(self, state: int, first_pair: int) -> None:
        pass

    def prefetch_update(self, pair: int) -> None:
        pass


class ValueUpdater(Learner):
    """A learner that updates values step by step. It decides which entries learn from a step, and when.

    The rest of the rule is in the parts below: the values, the target with its δ, the step size and the rate of
    exploration, the off-policy correction, and the objective.
    """

    def on_step(self, state: int, pair: int, reward: float, next_state: int) -> None:
        self.target.observe(state, pair, reward, next_state)

    def on_episode_end(self) -> None:
        self.target.close()

    def on_observation(self, state: int, observation: Any) -> bool:
        return self.values.encode(state, observation)

    def on_row_change(self, state: int) -> None:
        self.values.refresh(state)
        self.policy.row_changed(state)

    def refresh_row(self, state: int) -> None:
        self.values.refresh(state)
        self.policy.refresh(state)

    def prefetch_row(self, state: int, first_pair: int) -> None:
        self.values.prefetch_row(state, first_pair)

    def prefetch_update(self, pair: int) -> None:
        self.values.prefetch_update(pair)

    def trace_coefficient(self, state: int, pair: int, ratio: float) -> float:
        """A rule that looks further than one step asks the target."""
        return 0.0

    def step_size(self, state: int, entry: int) -> float:
        """Count one more update of `entry`, and give its α."""
        alpha = self.alpha.rate(self.values.count_visit(entry), self.run.steps, self.run.episodes + 1)
        return self.target.adjust_alpha(state, alpha)

    def learn(self, state: int, entry: int, error: float) -> None:
        """x ← x + α (G − x), given G − x."""
        alpha = self.step_size(state, entry)
        self.apply_error(state, entry, alpha, error)
        self.objective.learn(alpha, error)

    def apply_error(self, state: int, entry: int, alpha: float, error: float) -> None:
        self.values.add(state, entry, alpha * error)

    def one_step_update(self, step: Step) -> None:
        self.learn(step.state, self.target.entry(step), self.target.td_error(step, self.target.next_value(step)))

    def random(self) -> float:
        return uniform(self.run.learning_bits())

    def integers(self, n: int) -> int:
        return below(self.run.learning_bits(), n)


class DeferringUpdater(ValueUpdater):
    """The base of a user's rule that has a `flush`."""

    defers_updates = True


class Target(RunPart):
    """The TD target R + γ B(S′), and so the TD error. A subclass writes B, the value that it bootstraps from."""

    slot = "target"

    if TYPE_CHECKING:
        learner: ValueUpdater

    @required
    def bootstrap(self, step: Any) -> float:
        """B(S′), for a step that did not terminate."""
        raise NotImplementedError

    def entry(self, step: Any) -> int:
        return step.pair

    def next_value(self, step: Any) -> float:
        return 0.0 if step.next_state == NONE else self.bootstrap(step)

    def td_error(self, step: Any, next_value: float) -> float:
        """δ = R + γ B(S′) − x, where x is the value of the step's entry."""
        return self.objective.net_reward(step) + step.discount * next_value - self.values.value(self.entry(step))

    def trace_coefficient(self, state: int, pair: int, ratio: float) -> float:
        return 1.0

    def adjust_alpha(self, state: int, alpha: float) -> float:
        return alpha

    def observe(self, state: int, pair: int, reward: float, next_state: int) -> None:
        """Make a `Step` of the transition, and give it to the learner."""
        ratio = self.correction.ratio(state, pair)
        discount = self.task_clock.discount()
        duration = self.task_clock.duration()
        coefficient = self.learner.trace_coefficient(state, pair, ratio)
        self.run.count_step(state, pair, reward)
        self.learner.update(
            Step(state, pair, reward, discount, next_state, next_state == NONE, NONE, ratio, coefficient, duration)
        )

    def close(self) -> None:
        """The episode is over."""
        self.learner.flush()


class ValuesPart(RunPart):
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

    if TYPE_CHECKING:  # see argmax.py

        def max_and_argmax(self, state: int) -> tuple[float, int]: ...
        def best(self, state: int) -> float: ...
        def greedy(self, state: int, bits: Any) -> int: ...
        def greedy_share(self, state: int, pair: int) -> float: ...
        def assign(self, state: int, entry: int, value: float) -> None: ...

    def encode(self, state: int, observation: Any) -> bool:
        """Store the active features of some numbers in this row. Gives whether the features are defined for them."""
        return True

    def count_visit(self, entry: int) -> int:
        """Count one more update of the entry's value, and give how many it has had."""
        self.visits[entry] += 1
        return self.visits[entry]

    def dot(self, vector: Any, entry: int) -> float:
        """vᵀx, for a vector with an item for each weight, and the entry's features x."""
        total = 0.0
        for k in range(self.n_active(entry)):
            weight, x = self.active(entry, k)
            total += vector[weight] * x
        return total

    def add_to(self, vector: Any, entry: int, change: float) -> None:
        """v ← v + change x."""
        for k in range(self.n_active(entry)):
            weight, x = self.active(entry, k)
            vector[weight] += change * x

    # For values that keep a cache.

    def refresh(self, state: int) -> None:
        """Called when a row has changed other than through this part."""

    def prefetch_row(self, state: int, first_pair: int) -> None:
        pass

    def prefetch_update(self, pair: int) -> None:
        """Called when a compiled simulator is about to take this pair."""

    def on_trace_added(self, state: int, is_new: bool) -> None:
        """Called when one of the row's weights is given a trace."""

    def on_trace_dropped(self, state: int) -> None:
        """Called when one of the row's weights loses its trace."""

    def may_change_unseen(self, state: int) -> bool:
        """Whether the row's values can change with no call on it, through a trace or a shared weight."""
        return False


class Rate(RunPart):
    """A step size or a rate of exploration, as the run goes on."""

    varies: ClassVar[bool] = True

    @required
    def rate(self, visit: int, step: int, episode: int) -> float:
        """Each counts from 1."""
        raise NotImplementedError


class Correction(RunPart):
    """The importance sampling ratio ρ. This one is for on-policy steps."""

    slot = "correction"

    def ratio(self, state: int, pair: int) -> float:
        return 1.0


class Objective(RunPart):
    """What is maximised. This one is the discounted return."""

    slot = "objective"

    def net_reward(self, step: Any) -> float:
        """The part of the step's reward that counts."""
        return step.reward

    def learn(self, alpha: float, error: float) -> None:
        pass
