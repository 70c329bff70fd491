"""The parts that give rows to states that are not declared: a hash table, a cache, or a ring buffer."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.codes import NONE
from ...jit.parts import per, setting, shared, variable
from ...jit.rng import STRIDE, below, mix
from ...jit.simulators.abi import call_simulator
from ...jit.spans import address_of
from ...rules.interfaces import Indexer
from .samplers import BAD_INPUT, NEEDS_POLICY, NO_FAULT, NO_LEGAL_ACTION, TABLE_FULL, SimulatorSampler

DOUBLE, SINGLE, SIGNED, UNSIGNED = range(4)
NUMBER = np.dtype([(name, int) for name in ("kind", "word", "bits_above", "bits_unused")])


class UndeclaredIndexer(Indexer):
    """The base of these, and the whole of one whose rows Python finds. It has what a `LazyFixedPolicy` may ask."""

    def key_hash(self) -> Any:
        return np.uint64(0)

    def on_policy_found(self) -> None:
        """Called when the policy has given the newest row its probabilities, with no need of Python."""


class KeyReader(UndeclaredIndexer):
    """Reads a compiled simulator's *key*: the words of its memory that hold what the learner sees."""

    if TYPE_CHECKING:
        dynamics: SimulatorSampler

    locates = True
    key_at = setting(int)

    def key_word(self, k: int) -> int:
        return np.float64(self.dynamics.memory[self.key_at + k]).view(np.int64)  # type: ignore[return-value]

    def number(self, number: Any) -> float:
        """The one that a `NUMBER` record describes."""
        if number.kind == DOUBLE:
            return self.dynamics.memory[self.key_at + number.word]
        bits = self.key_word(number.word) << number.bits_above
        if number.kind == UNSIGNED:
            return float(np.uint64(bits) >> np.uint64(number.bits_unused))
        whole = bits >> number.bits_unused
        return float(whole) if number.kind == SIGNED else float(np.int32(whole).view(np.float32))


class RowDescriber(KeyReader):
    has_legal = setting(int)  # whether the simulator has a `legal` to ask

    def describe(self, row: int) -> None:
        """Give a new row its legal actions and its features, or set the simulator's `fault`."""
        self.dynamics.fault = NO_FAULT
        if self.has_legal:
            self.rows.list_legal(row)
        if self.rows.size(row) == 0:
            self.dynamics.fail(NO_LEGAL_ACTION)
        if self.dynamics.fault == NO_FAULT:
            self.encode(row)

    def encode(self, row: int) -> None:
        pass


class KeyHasher(KeyReader):
    key_words = setting(int)

    def key_hash(self) -> Any:
        code = np.uint64(0)
        for k in range(self.key_words):  # as in Zobrist hashing, no word waits for the one before it
            code += mix(np.uint64(np.int64(self.key_word(k))) + np.uint64(k + 1) * STRIDE)
        return code


class CacheIndexer(KeyHasher):
    """A direct-mapped cache: a key's hash picks its row, which it takes over from any other key.

    Keys with the same 64-bit hash count as one. That is about one chance in 2**50 for each miss.
    """

    hashes = per("state", np.uint64, cache=True)

    def locate(self, is_first: bool) -> int:
        code = self.key_hash()
        row = int(np.int64(code)) & (self.n_rows - 1)
        self.dynamics.fault = NO_FAULT
        if self.hashes[row] != code:
            self.learner.on_row_change(row)
            self.hashes[row] = code if self.dynamics.fault == NO_FAULT else np.uint64(0)
        return row


class HashIndexer(KeyHasher, RowDescriber):
    """Gives each new key the next row. The hash table has linear probing, and is never over half full."""

    keys = per("state", int, width="key_words")
    found_at = per("state", int, count_of="step")
    n_found = variable(0, count_of="state")
    n_with_policy = variable(0, count_of="state")  # the rows that have a lazy policy's probabilities
    buckets = per("bucket", np.int32, cache=True)
    n_buckets = variable(0, cache=True)  # when they were filled

    def locate(self, is_first: bool) -> int:
        if self.n_buckets != len(self.buckets):
            self.rehash()
        bucket = self.bucket_of_key()
        fault = self.add(bucket) if self.buckets[bucket] == NONE else NO_FAULT
        if self.policy.is_lazy and not fault and self.n_with_policy < self.n_found:
            fault = NEEDS_POLICY
        self.dynamics.fault = fault
        return self.buckets[bucket]

    def on_policy_found(self) -> None:
        self.n_with_policy = self.n_found

    def bucket_of_key(self) -> int:
        """Where the row of the simulator's key is, or where it belongs."""
        code = np.uint64(0)
        for k in range(self.key_words):
            code = self.mix(code, self.key_word(k))
        bucket = below(code, self.n_buckets)
        while self.buckets[bucket] != NONE and not self.has_key(self.buckets[bucket]):
            bucket = (bucket + 1) & (self.n_buckets - 1)
        return bucket

    def mix(self, code: Any, word: int) -> Any:
        """Quicker than `key_hash`, and enough to spread keys. Some floats differ only in their high bits."""
        return ((code << np.uint64(29) | code >> np.uint64(35)) + np.uint64(np.int64(word))) * STRIDE

    def has_key(self, row: int) -> bool:
        """Word by word, since a vector load would wait for the simulator's stores to finish."""
        k = 0
        while k < self.key_words and self.keys[row, k] == self.key_word(k):
            k += 1
        return k == self.key_words

    def rehash(self) -> None:
        self.n_buckets = len(self.buckets)
        for bucket in range(self.n_buckets):
            self.buckets[bucket] = NONE
        for row in range(self.n_found):
            code = np.uint64(0)
            for k in range(self.key_words):
                code = self.mix(code, self.keys[row, k])
            at = below(code, self.n_buckets)
            while self.buckets[at] != NONE:
                at = (at + 1) & (self.n_buckets - 1)
            self.buckets[at] = row

    def add(self, bucket: int) -> int:
        """Give the key a row, or give the fault that prevents it."""
        row = self.n_found
        if row == self.n_rows:
            return TABLE_FULL
        self.describe(row)
        if self.dynamics.fault != NO_FAULT:
            return self.dynamics.fault
        for k in range(self.key_words):
            self.keys[row, k] = self.key_word(k)
        self.buckets[bucket] = row
        self.found_at[row] = self.run.steps
        self.n_found += 1
        self.learner.on_row_change(row)
        return self.dynamics.fault  # which a policy that acts on the key may have set


class InputHolder(UndeclaredIndexer):
    """It holds the numbers from which a row's values are computed, or those of a pair's afterstate."""

    observation = per("dimension")


class InputReader(InputHolder, RowDescriber):
    """Calls the functions that `jit/simulators/input_function.py` describes."""

    compiled = setting(int)  # their addresses, of which this one may be 0
    in_python = setting(int)
    of_afterstates = setting(int)

    def encode(self, row: int) -> None:
        memory = self.dynamics.memory
        out = address_of(self.observation)
        for k in range(self.rows.size(row) if self.of_afterstates else 1):
            pair = self.rows.pair(row, k)
            action = pair - self.rows.start(row)
            status = call_simulator(self.compiled, memory, action, out, 0) if self.compiled else NONE
            if status == NONE:
                status = call_simulator(self.in_python, memory, action, out, 0)
            if status == NONE or not self.learner.on_observation(
                pair if self.of_afterstates else row, self.observation
            ):
                self.dynamics.fail(BAD_INPUT)


class AfterstateHashIndexer(InputReader, HashIndexer):
    """It also tells the values where each pair of a new row leads."""


class RingBufferIndexer(InputHolder):
    """States with features need not recur, so each has a row only while the learner may look back at it."""

    latest = variable(0, position="state")

    def advance(self, is_first: bool) -> int:
        """Give the next row. The last row is spare, for an Agent's look at any state."""
        self.latest = 0 if is_first or self.latest + 2 == self.n_rows else self.latest + 1
        return self.latest


class SimulatorRingBufferIndexer(RingBufferIndexer, RowDescriber):
    """Takes the observation from a compiled simulator's key."""

    numbers = shared(NUMBER)  # where each lies in the key
    has_policy = variable(0)  # whether Python has given the latest row a lazy policy's probabilities

    def locate(self, is_first: bool) -> int:
        if not self.dynamics.waiting:
            self.advance(is_first)
            self.has_policy = 0
        self.dynamics.fault = NO_FAULT
        if self.dynamics.waiting != NEEDS_POLICY:
            self.describe(self.latest)
        if self.policy.is_lazy and not self.has_policy:
            self.dynamics.fail(NEEDS_POLICY)
        return self.latest

    def encode(self, row: int) -> None:
        for d in range(len(self.numbers)):
            self.observation[d] = self.number(self.numbers[d])
        if not self.learner.on_observation(row, self.observation):
            self.dynamics.fail(BAD_INPUT)


class FunctionRingBufferIndexer(InputReader, SimulatorRingBufferIndexer):
    """Takes the observation from a function of the key."""


def number_at(dtype: np.dtype[Any], offset: int) -> tuple[int, int, int, int]:
    """The `NUMBER` record of one that lies `offset` bytes into a key."""
    kind = DOUBLE if dtype == np.dtype(float) else {"f": SINGLE, "i": SIGNED, "u": UNSIGNED, "b": UNSIGNED}[dtype.kind]
    return kind, offset // 8, 64 - 8 * (offset % 8 + dtype.itemsize), 64 - 8 * dtype.itemsize
