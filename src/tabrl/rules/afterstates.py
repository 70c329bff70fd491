"""Values of afterstates (Sutton and Barto, 6.8):   Q(s, a) = r(s, a) + U(after(s, a)).

r is the reward that chance has no share in, and U is the value of all that follows, to the player who moved. The
entries are still pairs, so every rule that learns Q learns U.

An observation here is an afterstate's numbers, followed by r and the player.
"""

import functools
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.codes import NONE
from ..jit.parts import fields_of, mixed_in, per, shared, variable
from ..jit.rng import STRIDE, below, mix
from .features import LinearValues
from .interfaces import RunPart

REWARD, PLAYER = range(-2, 0)  # from the end of an observation


class ListedAfterstates(RunPart):
    """A mixin for linear values in which a pair has the features of its afterstate."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    rewards = shared()

    def value(self, entry: int) -> float:
        return self.rewards[entry] + self.linear_value(entry)


class EncodedAfterstates(ListedAfterstates):
    """The same where states are not declared. Each player has a column of weights."""

    rewards = per("pair")
    column_of = per("pair", np.int32, count_of="last column")

    def encode(self, pair: int, observation: Any) -> bool:
        self.rewards[pair] = observation[len(observation) + REWARD]
        self.run.widen_reward_range(self.rewards[pair])
        self.column_of[pair] = int(observation[len(observation) + PLAYER])
        return self.linear_encode(pair, observation)


@functools.cache
def encoding_afterstates(kind: type) -> type:
    """`kind` keeps the features of each row. This keeps those of each pair."""
    by_pair = {name: replace(field, size="pair") for name, field in fields_of(kind).items() if field.size == "state"}
    mixed = mixed_in(EncodedAfterstates, kind, "linear")
    return type(f"{mixed.__name__}ByPair", (mixed,), by_pair | {"__module__": __name__})


class AfterstateTable(LinearValues):
    """An afterstate has the weight, and the count of visits, of the first pair that leads to it."""

    first_pair = shared(np.int32)
    rewards = shared()

    def value(self, entry: int) -> float:
        first = self.first_pair[entry]
        return self.rewards[entry] + self.learner.with_pending_update(first, self.weights[first])

    def assign(self, state: int, entry: int, value: float) -> None:
        self.weights[self.first_pair[entry]] = value - self.rewards[entry]

    def n_active(self, entry: int) -> int:
        return 1

    def active(self, entry: int, k: int) -> tuple[int, float]:
        return self.first_pair[entry], 1.0

    def count_visit(self, entry: int) -> int:
        self.visits[self.first_pair[entry]] += 1
        return self.visits[self.first_pair[entry]]


class HashedAfterstateTable(AfterstateTable):
    """Finds afterstates as they are reached, by linear probing. Those with the same 63-bit hash count as one."""

    first_pair = per("pair", np.int32, fill="pairs", count_of="last pair")
    rewards = per("pair")
    hashes = per("pair", np.uint64)  # 0 for a pair that has no afterstate yet
    buckets = per("pair bucket", np.int32, cache=True)
    n_buckets = variable(0, cache=True)  # when they were filled

    def encode(self, pair: int, observation: Any) -> bool:
        if self.n_buckets != len(self.buckets):
            self.rehash()
        self.rewards[pair] = observation[len(observation) + REWARD]
        self.run.widen_reward_range(self.rewards[pair])
        code = np.uint64(int(observation[len(observation) + PLAYER]))
        for d in range(len(observation) + REWARD):
            code = mix(code + STRIDE) + np.float64(observation[d] + 0.0).view(np.uint64)  # -0.0 + 0.0 is 0.0
        self.hashes[pair] = mix(code) | np.uint64(1)
        self.first_pair[pair] = self.first_with_hash(pair)
        return True

    def first_with_hash(self, pair: int) -> int:
        """If there is none, it is this pair from now on."""
        bucket = below(np.uint64(self.hashes[pair]), self.n_buckets)
        while self.buckets[bucket] != NONE and self.hashes[self.buckets[bucket]] != self.hashes[pair]:
            bucket = bucket + 1 if bucket + 1 < self.n_buckets else 0
        if self.buckets[bucket] == NONE:
            self.buckets[bucket] = pair
        return self.buckets[bucket]

    def rehash(self) -> None:
        self.n_buckets = len(self.buckets)
        for bucket in range(self.n_buckets):
            self.buckets[bucket] = NONE
        for pair in range(len(self.hashes)):
            if self.hashes[pair] and self.first_pair[pair] == pair:
                self.first_with_hash(pair)
