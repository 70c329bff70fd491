"""A compiled simulator whose states get their rows as they are reached."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.codes import NONE
from ..jit.parts import per, required, setting, variable
from ..jit.rng import STRIDE
from ..jit.simulators.abi import IS_LEGAL, RAISED, RESET, call_simulator
from ..rules.rows import MaskedRows
from .worlds import SimulatorWorld

FAILED, STUCK, FULL, UNASKED = range(1, 5)  # why the run waits for Python


class KeyedWorld(SimulatorWorld):
    """A step whose state needs Python is kept `waiting`, and is given again once Python has seen to it."""

    key_at = setting(int)  # in the simulator's memory
    waiting = variable(0)
    waiting_pair = variable(NONE, position="pair")

    simulate_step = SimulatorWorld.ask

    @required
    def locate(self, first: bool) -> int:
        """The row of the simulator's key, unless it sets `fault`."""
        raise NotImplementedError

    def reset(self) -> int:
        if self.run.steps == 0 and not self.waiting:
            self.reseed()
        return self.ask(RESET, 0, 0)

    def behave(self, state: int) -> int:
        if not self.waiting:
            self.waiting_pair = self.policy.choose(state)
        return self.waiting_pair

    def ask(self, action: int, key: Any, rank: int) -> int:
        row = 0 if self.waiting else self.simulate_step(action, key, rank)
        if row >= 0:
            row = self.locate(action == RESET)
            self.waiting = self.fault
        return row

    def final_state(self) -> int:
        return NONE

    def key_word(self, k: int) -> int:
        return np.float64(self.memory[self.key_at + k]).view(np.int64)  # type: ignore[return-value]


class FindingWorld(KeyedWorld):
    if TYPE_CHECKING:
        rows: MaskedRows

    key_words = setting(int)
    restricts = setting(int)  # whether there is a `legal` to ask

    keys = per("state", int, width="key_words")
    found_at = per("state", int, count_of="step")
    n_found = variable(0, count_of="state")
    n_asked = variable(0, count_of="state")
    buckets = per("bucket", np.int32, cache=True)  # a hash table of rows, never over half full
    n_buckets = variable(0, cache=True)  # when it was filled

    def locate(self, first: bool) -> int:
        if self.n_buckets != len(self.buckets):
            self.fill_buckets()
        bucket = self.bucket_of_key()
        self.fault = self.add(bucket) if self.buckets[bucket] == NONE else 0
        if self.policy.is_asked and not self.fault and self.n_asked < self.n_found:
            self.fault = UNASKED
        return self.buckets[bucket]

    def mixed(self, code: Any, word: int) -> Any:
        code = (code + np.uint64(np.int64(word))) * STRIDE
        return code ^ (code >> np.uint64(32))

    def bucket_of_key(self) -> int:
        """Where the row of the simulator's key is, or where it belongs."""
        code = np.uint64(0)
        for k in range(self.key_words):
            code = self.mixed(code, self.key_word(k))
        bucket = np.int64(code) & (self.n_buckets - 1)
        while self.buckets[bucket] != NONE:
            row, differs = self.buckets[bucket], 0
            for k in range(self.key_words):
                differs |= self.keys[row, k] ^ self.key_word(k)
            if not differs:
                break
            bucket = (bucket + 1) & (self.n_buckets - 1)
        return bucket  # type: ignore[return-value]

    def fill_buckets(self) -> None:
        self.n_buckets = len(self.buckets)
        for bucket in range(self.n_buckets):
            self.buckets[bucket] = NONE
        for row in range(self.n_found):
            code = np.uint64(0)
            for k in range(self.key_words):
                code = self.mixed(code, self.keys[row, k])
            at = np.int64(code) & (self.n_buckets - 1)
            while self.buckets[at] != NONE:
                at = (at + 1) & (self.n_buckets - 1)
            self.buckets[at] = row

    def add(self, bucket: int) -> int:
        """Give the key a row, or say why that cannot be done."""
        row, n_legal = self.n_found, 0
        if row == len(self.found_at):
            return FULL
        for action in range(self.rows.n_actions):
            legal = call_simulator(self.simulate, self.memory, IS_LEGAL - action, 0, 0) if self.restricts else 1
            if legal == RAISED:
                self.last_action = IS_LEGAL - action
                return FAILED
            self.rows.legal[self.rows.start(row) + n_legal] = action
            n_legal += legal
        if n_legal == 0:
            return STUCK
        for k in range(self.key_words):
            self.keys[row, k] = self.key_word(k)
        self.buckets[bucket], self.found_at[row], self.n_found = row, self.run.steps, row + 1
        self.rows.n_legal[row] = n_legal
        self.values.refresh(row)
        self.policy.row_changed(row)
        return 0
