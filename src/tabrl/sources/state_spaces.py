"""A task's states, and how they get their rows: declared beforehand, hashed as they are reached, or for a while."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..algorithms.problem import Afterstates, LazyPolicies, ListedPolicies, Memory, Policies
from ..core.box import Box
from ..core.codes import Floats
from ..core.errors import TabrlError
from ..core.layout import Labels, Layout
from ..core.pair_policies import on_task
from ..core.policies import as_policy
from ..rules.interfaces import Indexer, Rows
from ..rules.rows import MaskedRows, RaggedRows, fixed_width
from .inputs import Inputs
from .parts import indexers

FIRST_CAPACITY = 64  # states
CACHED_STATES = 2**14  # more would not fit the processor's second-level cache, and slow each miss


class KeyLayout(NamedTuple):
    """Where a compiled simulator's memory holds what the learner sees."""

    at: int
    words: int
    numbers: Any  # a function that gives the type and the byte offset of each number
    code: Any  # the compiled simulator

    def records(self) -> NDArray[Any]:
        """Where each number lies, as compiled code reads it."""
        return np.array([indexers.number_at(*number) for number in self.numbers()], indexers.NUMBER)


class StateSpace:
    """The defaults here are for states that are declared."""

    layout: Layout  # of the rows that there is room for
    actions: Labels  # if its states are not declared. They may be too many for a `layout`
    is_declared: ClassVar[bool] = True  # whether each state's row is known before the state is reached
    uses_ring_buffer: ClassVar[bool] = False
    bounds: Floats | None = None  # (2, dimensions), if Gymnasium declares a `Box` of floats
    known: Labels | None = None  # all the states that there may be, if they are not declared and yet are known
    restricts_actions = False  # whether Python or the simulator says, state by state, which actions are legal
    inputs = Inputs()
    box: Box | None = None  # of its `inputs`, if they have been sampled

    @property
    def afterstates(self) -> Afterstates | None:
        """If those are what is valued."""
        return None if self.inputs.simulator is None else Afterstates(self.inputs.n_players)

    def notes(self, key: KeyLayout | None) -> dict[str, str]:
        """More lines for a summary."""
        return {} if key is None or self.inputs.are_plain else self._input_functions(key)[1]

    def _input_functions(self, key: KeyLayout) -> tuple[dict[str, Any], dict[str, str]]:
        assert self.box is not None
        return self.inputs.c_functions(key.code, self.box, len(self.actions))

    def _input_sizes(self) -> dict[str, int]:
        assert self.box is not None
        return {"input": self.box.dimensions, "dimension": self.box.dimensions + (0 if self.inputs.are_plain else 2)}

    def indexer(self, key: KeyLayout | None) -> Indexer:
        """`key` is None unless the dynamics are a compiled simulator."""
        return Indexer(n_rows=len(self.layout.states))

    def rows(self) -> Rows:
        return RaggedRows(indptr=self.indptr)

    def sizes(self) -> dict[str, int]:
        """Those that the fields of its `indexer` name."""
        return {}

    @cached_property
    def width(self) -> int:
        """The number of pairs in every row, if they always have the same few. Otherwise 0."""
        return fixed_width(self.indptr)

    # The loop's rows are the layout's, except in a log, which needs places for what it does not show.

    @property
    def indptr(self) -> NDArray[np.int64]:
        return self.layout.indptr

    @property
    def places(self) -> Any:
        """An index that picks the layout's pairs from the loop's."""
        return slice(0, self.layout.n_pairs)

    @cached_property
    def live(self) -> NDArray[np.bool_]:
        """The states in which an action may have to be chosen."""
        return self.layout.counts > 0

    @cached_property
    def terminal(self) -> NDArray[np.bool_]:
        """The states that are known to be worth 0, whatever a table started from."""
        return self.layout.counts == 0

    def legal_pairs(self, memory: Memory, run: int) -> NDArray[np.bool_]:
        """Which of the layout's pairs are legal now."""
        return np.ones(self.layout.n_pairs, bool)

    def policies(self, policy: object, behavior: object = None, needs_ratios: bool = True) -> Policies:
        """A target policy and a behavior policy, in the form that the loop takes them."""
        layout = self.layout
        target = on_task(policy, layout, self.live)
        pi = target.probability
        mu = pi if behavior is None else on_task(behavior, layout, self.live, "behavior").probability
        if (never := (pi > 0) & (mu == 0) & self.live[layout.state]).any():
            raise unsupported(layout.describe(np.argmax(never)), "the behavior")
        largest_ratio = layout.reduce(np.maximum, np.divide(pi, mu, out=np.zeros(len(pi)), where=mu > 0))
        differ = bool((np.abs(pi - mu) > 1e-12)[self.live[layout.state]].any())
        return ListedPolicies(target, pi, mu, largest_ratio, differ)


@dataclass(frozen=True, eq=False)
class DeclaredStates(StateSpace):
    layout: Layout
    afterstates: Afterstates | None = field(default=None, kw_only=True)


@dataclass(frozen=True, eq=False)
class MaskedStates(StateSpace):
    """Every row has a place for every action, and a mask of the legal ones. An Agent's numbered states are these."""

    actions: Labels
    capacity: int = FIRST_CAPACITY

    width = 0

    @cached_property
    def layout(self) -> Layout:  # type: ignore[override]
        return Layout.full(Labels(range(self.capacity)), self.actions)

    def rows(self) -> MaskedRows:
        return _masked_rows(self.layout)

    def legal_pairs(self, memory: Memory, run: int) -> NDArray[np.bool_]:
        width = len(self.actions)
        masks = memory.of(MaskedRows)
        n_legal = masks.n_legal[run]
        legal = np.repeat(n_legal == width, width)
        restricted = np.flatnonzero(n_legal < width)
        at, places = np.nonzero(np.arange(width) < n_legal[restricted, None])
        rows = restricted[at]
        legal[rows * width + masks.legal[run][rows * width + places]] = True
        return legal


@dataclass(frozen=True, eq=False)
class HashedStates(MaskedStates):
    """States get their rows as they are reached, in a table that doubles. Each run numbers its own."""

    known: Labels | None = None
    bounds: Floats | None = None
    restricts_actions: bool = False

    is_declared = False

    def indexer(self, key: KeyLayout | None) -> Indexer:
        if key is None:  # Python keeps the hash table
            return indexers.UndeclaredIndexer(n_rows=self.capacity)
        return indexers.HashIndexer(
            n_rows=self.capacity, key_at=key.at, key_words=key.words, has_legal=self.restricts_actions
        )

    def sizes(self) -> dict[str, int]:
        return {"bucket": 2 * self.capacity}

    def policies(self, policy: object, behavior: object = None, needs_ratios: bool = True) -> LazyPolicies:
        return _lazy_policies(policy, behavior)


@dataclass(frozen=True, eq=False)
class HashedAfterstates(HashedStates):
    """Each new state's afterstates are looked up in a table too."""

    inputs: Inputs = field(default_factory=Inputs)
    box: Box | None = None

    def indexer(self, key: KeyLayout | None) -> Indexer:
        if key is None:
            return indexers.InputHolder(n_rows=self.capacity)
        return indexers.AfterstateHashIndexer(**super().indexer(key).settings, **self._input_functions(key)[0])

    def sizes(self) -> dict[str, int]:
        return super().sizes() | self._input_sizes() | {"pair bucket": 2 * self.layout.n_pairs}


@dataclass(frozen=True, eq=False)
class ContinuousStates(StateSpace):
    """The latest few states have rows in a ring buffer."""

    actions: Labels
    box: Box = field()
    lookback: int = field()  # how many steps back a learner may read a state
    inputs: Inputs = field(default_factory=Inputs)

    is_declared = False
    uses_ring_buffer = True

    @cached_property
    def layout(self) -> Layout:  # type: ignore[override]
        return Layout.full(Labels(range(self.lookback + 4)), self.actions)

    def indexer(self, key: KeyLayout | None) -> Indexer:
        n_rows = len(self.layout.states)
        if key is None:
            return indexers.RingBufferIndexer(n_rows=n_rows)
        settings = {"n_rows": n_rows, "key_at": key.at, "numbers": key.records(), "has_legal": self.restricts_actions}
        if self.inputs.are_plain:
            return indexers.SimulatorRingBufferIndexer(**settings)
        return indexers.FunctionRingBufferIndexer(**settings, **self._input_functions(key)[0])

    def sizes(self) -> dict[str, int]:
        return self._input_sizes()

    def policies(self, policy: object, behavior: object = None, needs_ratios: bool = True) -> Policies:
        """Only the uniform policy is the same in every row."""
        if not self.restricts_actions and all(isinstance(one, str | None) for one in (policy, behavior)):
            return super().policies(policy, behavior)
        return _lazy_policies(policy, behavior)


class MaskedContinuousStates(ContinuousStates):
    restricts_actions = True
    width = 0

    def rows(self) -> MaskedRows:
        return _masked_rows(self.layout)


@dataclass(frozen=True, eq=False)
class CachedStates(StateSpace):
    """For a rollout of a policy that acts in any state. A row holds a recent state's action, as its only pair.

    So nothing grows with the number of states or of actions.
    """

    actions: Labels

    is_declared = False

    @cached_property
    def layout(self) -> Layout:  # type: ignore[override]
        """The sampler holds each pair's action, so those here are unused."""
        rows = Labels(range(CACHED_STATES))
        return Layout(rows, self.actions, np.arange(len(rows) + 1), np.zeros(len(rows), np.int32))

    def indexer(self, key: KeyLayout | None) -> Indexer:
        if key is None:  # Python keeps the cache
            return super().indexer(key)
        return indexers.CacheIndexer(n_rows=len(self.layout.states), key_at=key.at, key_words=key.words)


def _masked_rows(layout: Layout) -> MaskedRows:
    return MaskedRows(n_actions=len(layout.actions), actions=layout.action)


def _lazy_policies(policy: object, behavior: object) -> LazyPolicies:
    same_name = isinstance(policy, str) and isinstance(behavior, str) and behavior == policy
    if behavior is None or behavior is policy or same_name:
        return LazyPolicies(as_policy(policy), None)
    return LazyPolicies(as_policy(policy), as_policy(behavior, "behavior"))


def unsupported(where: str, actor: str) -> TabrlError:
    return TabrlError(
        f"The policy takes {where}, and {actor} never does, so its value cannot be learned. "
        "Give a policy that it covers."
    )
