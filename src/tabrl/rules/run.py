"""One run of one learner: the fields that all parts share, and what each kind of part provides.

A method whose body is `raise NotImplementedError` comes from the file named above it. The others are defaults.
An *entry* is a position in the table being learned: a pair for Q, a state for V.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.codes import EPISODE, NONE
from ..jit.parts import Counts, Floats, Part, per
from ..jit.rng import STRIDE, mix

TINY = 1e-300  # stands in for μ when an Agent's user takes an action that μ never would


class Step(NamedTuple):
    state: int
    pair: int
    reward: float
    next_state: int  # NONE if the step terminated
    next_pair: int
    ratio: float  # ρ
    link: float  # c: how much of this step's error reaches the step before it


class Run(Part):
    indptr: Counts  # state s owns pairs first[s] to first[s + 1] - 1
    gamma: float
    table: Floats = per("entry", fill="initial")
    visits: Counts = per("entry")

    steps: int
    episodes: int
    state: int = NONE
    began: int  # the value of `steps` when this episode began
    total: float  # this episode's reward so far
    journal: Annotated[NDArray[Any], EPISODE]
    journaled: int
    noted: int  # how many of its `notes` a part that keeps them is using

    # Separate streams, so that the same steps teach the same table whoever chose or produced them.
    world_stream: np.uint64
    acting_stream: np.uint64
    learning_stream: np.uint64

    def world_bits(self) -> Any:
        self.world_stream += STRIDE
        return mix(self.world_stream)

    def acting_bits(self) -> Any:
        self.acting_stream += STRIDE
        return mix(self.acting_stream)

    def learning_bits(self) -> Any:
        self.learning_stream += STRIDE
        return mix(self.learning_stream)

    # worlds.py: where steps come from

    def reset(self) -> int:
        raise NotImplementedError

    def behave(self, state: int) -> int:
        """The pair that is taken."""
        return self.choose(state)

    def respond(self, pair: int) -> tuple[float, int]:
        """The reward and the next state."""
        raise NotImplementedError

    def failed(self) -> bool:
        return False

    def final_state(self) -> int:
        """Where the last step landed, if it terminated. Learners have no use for it, but a log does."""
        raise NotImplementedError

    def row_size(self, state: int) -> int:
        return self.indptr[state + 1] - self.indptr[state]

    def pair_at(self, state: int, k: int) -> int:
        """The state's k-th legal pair."""
        return self.indptr[state] + k

    def allows(self, state: int, pair: int) -> bool:
        """Whether the pair is legal now. Only an Agent's user can take back an action that was legal before."""
        return True

    # tables.py: reading and writing values

    def value(self, entry: int) -> float:
        return self.table[entry]

    def assign(self, state: int, entry: int, value: float) -> None:
        self.table[entry] = value

    def rank(self, state: int) -> tuple[float, int]:
        """The row's best value, and the pair that has it, or minus the number of pairs that share it."""
        raise NotImplementedError

    def rerank(self, state: int) -> None:
        """Called when a row has changed other than through `assign`."""

    def prefetch_row(self, state: int, first_pair: int) -> None:
        pass

    def marked(self, state: int, is_new: bool) -> None:
        """Called when one of the row's entries is given a trace."""

    def dropped(self, state: int) -> None:
        """Called when one of the row's entries loses its trace."""

    def is_moving(self, state: int) -> bool:
        """Whether a trace changes the row on every step."""
        return False

    def greedy(self, state: int, bits: Any) -> int:
        raise NotImplementedError

    def greedy_share(self, state: int, pair: int) -> float:
        raise NotImplementedError

    # rates.py: α and ε

    def alpha_at(self, visits: int) -> float:
        raise NotImplementedError

    def exploration_at(self, state: int) -> float:
        """ε, the temperature or c, for the next choice in this state."""
        raise NotImplementedError

    def count_visit(self, state: int) -> None:
        pass

    # exploration.py: the policy

    def choose(self, state: int) -> int:
        raise NotImplementedError

    def pi(self, state: int, pair: int) -> float:
        raise NotImplementedError

    def mu(self, state: int, pair: int) -> float:
        return self.pi(state, pair)

    def expected(self, state: int) -> float:
        """Σ π Q."""
        raise NotImplementedError

    def count_choice(self, state: int, pair: int) -> None:
        pass

    def entry_changed(self, state: int, entry: int) -> None:
        pass

    def row_changed(self, state: int) -> None:
        pass

    # targets.py: what a step says about a value

    def entry(self, step: Any) -> int:
        return step.pair

    def ahead(self, step: Any) -> float:
        """B(S′), for a step that did not terminate."""
        raise NotImplementedError

    def beyond(self, step: Any) -> float:
        return 0.0 if step.next_state == NONE else self.ahead(step)

    def error(self, step: Any, beyond: float) -> float:
        """δ."""
        return self.net(step.reward) + self.gamma * beyond - self.value(self.entry(step))

    def ratio(self, state: int, pair: int) -> float:
        return 1.0

    def link(self, state: int, pair: int, ratio: float) -> float:
        return 1.0

    def net(self, reward: float) -> float:
        return reward

    def track_gain(self, alpha: float, error: float) -> None:
        pass

    def step_size(self, state: int, entry: int) -> float:
        """Count one more update of `entry`, and give its α."""
        self.visits[entry] += 1
        return self.alpha_at(self.visits[entry])

    def nudge(self, state: int, entry: int, error: float) -> None:
        """x ← x + α (G − x), given G − x."""
        alpha = self.step_size(state, entry)
        self.assign(state, entry, self.table[entry] + alpha * error)
        self.track_gain(alpha, error)

    def observe(self, state: int, pair: int, reward: float, next_state: int) -> None:
        ratio = self.ratio(state, pair)
        link = self.link(state, pair, ratio)
        self.count_step(state, pair, reward)
        self.credit(Step(state, pair, reward, next_state, NONE, ratio, link))

    def count_step(self, state: int, pair: int, reward: float) -> None:
        self.steps += 1
        self.total += reward
        self.count_visit(state)
        self.count_choice(state, pair)

    def close(self) -> None:
        """Make the pending updates: the episode is over."""
        self.settle()

    # credit.py, traces.py, monte_carlo.py and planning.py: which entries learn from a step

    def credit(self, step: Step) -> None:
        raise NotImplementedError

    def settle(self) -> None:
        pass

    def room(self) -> int:
        """How many more steps fit in the `notes`."""
        return 1 << 60
