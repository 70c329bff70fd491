"""A compiled simulator whose states get their rows as they are reached."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.codes import NONE
from ..jit.foreign import IS_LEGAL, RAISED, RESET, call_simulator
from ..jit.parts import per, setting, variable
from ..jit.rng import STRIDE
from ..rules.rows import MaskedRows
from .worlds import SimulatorWorld

FAILED, STUCK, FULL, UNASKED = range(1, 5)  # why the run waits for Python


class FindingWorld(SimulatorWorld):
    """A step whose state needs Python is kept `waiting`, and is given again once Python has seen to it."""

    if TYPE_CHECKING:
        rows: MaskedRows

    key_at = setting(int)  # in the simulator's memory
    key_words = setting(int)
    restricts = setting(int)  # whether there is a `legal` to ask

    keys = per("state", int, width="key_words")
    found_at = per("state", int, count_of="step")
    n_found = variable(0, count_of="state")
    n_asked = variable(0, count_of="state")
    waiting = variable(0)
    waiting_pair = variable(NONE, position="pair")
    slots = per("slot", np.int32, cache=True)  # a hash table of rows, never over half full
    n_slots = variable(0, cache=True)  # when it was filled

    simulate_step = SimulatorWorld.ask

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
        if row < 0:
            return row
        if self.n_slots != len(self.slots):
            self.fill_slots()
        slot = self.slot_of_key()
        self.fault = self.add(slot) if self.slots[slot] == NONE else 0
        if self.policy.is_asked and not self.fault and self.n_asked < self.n_found:
            self.fault = UNASKED
        self.waiting = self.fault
        return self.slots[slot]

    def final_state(self) -> int:
        return NONE

    def key_word(self, k: int) -> int:
        return np.float64(self.memory[self.key_at + k]).view(np.int64)  # type: ignore[return-value]

    def mixed(self, code: Any, word: int) -> Any:
        code = (code + np.uint64(word)) * STRIDE
        return code ^ (code >> np.uint64(32))

    def slot_of_key(self) -> int:
        """Where the row of the simulator's key is, or where it belongs."""
        code = np.uint64(0)
        for k in range(self.key_words):
            code = self.mixed(code, self.key_word(k))
        slot = np.int64(code) & (self.n_slots - 1)
        while self.slots[slot] != NONE:
            row, differs = self.slots[slot], 0
            for k in range(self.key_words):
                differs |= self.keys[row, k] ^ self.key_word(k)
            if not differs:
                break
            slot = (slot + 1) & (self.n_slots - 1)
        return slot  # type: ignore[return-value]

    def fill_slots(self) -> None:
        self.n_slots = len(self.slots)
        for slot in range(self.n_slots):
            self.slots[slot] = NONE
        for row in range(self.n_found):
            code = np.uint64(0)
            for k in range(self.key_words):
                code = self.mixed(code, self.keys[row, k])
            at = np.int64(code) & (self.n_slots - 1)
            while self.slots[at] != NONE:
                at = (at + 1) & (self.n_slots - 1)
            self.slots[at] = row

    def add(self, slot: int) -> int:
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
        self.slots[slot], self.found_at[row], self.n_found = row, self.run.steps, row + 1
        self.rows.n_legal[row] = n_legal
        self.values.refresh(row)
        self.policy.row_changed(row)
        return 0
