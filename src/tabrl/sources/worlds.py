"""Worlds that run inside the loop: a transition table, a compiled simulator and a log."""

from typing import Any, ClassVar

import numpy as np

from ..core.codes import NONE
from ..jit.branches import rarely
from ..jit.parts import per, setting, shared, variable
from ..jit.rng import qmc_bits
from ..jit.simulators.abi import RAISED, REPORTED, RESET, REWARD, STREAM, call_simulator
from ..jit.spans import prefetch
from ..rules.alias import ALIAS, sample, sample_entry
from ..rules.interfaces import UNLIMITED, World


class TableWorld(World):
    """Each pair has an alias table, whose outcomes are the next state, or its complement if the step terminates."""

    is_sure: ClassVar[bool] = False
    aliases = shared(ALIAS)
    rewards = shared()  # of each entry; kept apart, since the next step need not wait for them
    width = setting(int)  # the slots of every pair, or 0 if they differ
    first_slot = shared(int)
    start_aliases = shared(ALIAS)
    landed = variable(0, cache=True)

    def reset(self) -> int:
        n_starts, bits = len(self.start_aliases) >> 1, self.run.world_bits()
        if n_starts == 1:
            return self.enter(self.start_aliases[0].outcome)
        return self.enter(sample(self.start_aliases, 0, n_starts, bits))

    def respond(self, pair: int) -> tuple[float, int]:
        own = self.own_pair(pair)
        if self.is_sure or self.width == 1:
            entry, lands = 2 * own, self.aliases[2 * own].outcome
        elif self.width:
            entry, lands = sample_entry(self.aliases, own * self.width, self.width, self.bits(pair, self.width))
        else:
            slot = self.first_slot[own]
            n_slots = self.first_slot[own + 1] - slot
            entry, lands = sample_entry(self.aliases, slot, n_slots, self.bits(pair, n_slots))
        self.drew(entry)
        return self.rewards[entry], self.enter(lands)

    def drew(self, entry: int) -> None:
        pass

    def time_limit(self) -> int:
        """A limit only cuts, so it would keep the default learner from states of the table that still count."""
        return self.run.max_steps if self.credit.is_ordinary() else UNLIMITED

    def bits(self, pair: int, n_slots: int) -> Any:
        rank = self.credit.draw_rank(pair)
        return qmc_bits(self.run.draw_key(pair), rank, n_slots) if rank else self.run.world_bits()

    def own_pair(self, pair: int) -> int:
        return pair

    def enter(self, state: int) -> int:
        self.landed = state
        return NONE if rarely(state < 0) else state

    def final_state(self) -> int:
        return ~self.landed


class SureTableWorld(TableWorld):
    """Each pair has one outcome. Knowing that, the compiler leaves out the drawing."""

    is_sure = True


class LargeTableWorld(TableWorld):
    """A large table misses the cache in several arrays, so this lets those misses overlap."""

    stride = setting(int)  # the pairs of every state

    def drew(self, entry: int) -> None:
        lands = self.aliases[entry].outcome
        prefetch(self.aliases, 2 * lands * self.stride * self.width)
        prefetch(self.rewards, 2 * lands * self.stride * self.width)
        self.values.prefetch_row(lands, lands * self.stride)
        self.rows.prefetch_row(lands)


class HiddenTableWorld(TableWorld):
    """The table's own states are hidden. The learner sees `observed[state]`."""

    observed = shared(np.int32)
    shift = shared(int)  # of each hidden state: from the learner's pairs to the table's own
    hidden = variable(0, position="hidden state")

    def own_pair(self, pair: int) -> int:
        return pair + self.shift[self.hidden]

    def enter(self, state: int) -> int:
        self.hidden = ~state if state < 0 else state
        return NONE if state < 0 else self.observed[state]

    def final_state(self) -> int:
        return self.observed[self.hidden]


class ReplayWorld(World):
    """The rows of a log, in order, again and again. The log chooses the actions."""

    first_states = shared(np.int32)  # of each episode
    lengths = shared(int)
    pairs = shared(np.int32)
    rewards = shared()
    next_states = shared(np.int32)
    probabilities = shared()
    row = variable(0, count_of="logged step")
    episode = variable(-1, position="logged episode")

    def reset(self) -> int:
        self.episode += 1
        if self.episode == len(self.lengths):
            self.episode = self.row = 0
        return self.first_states[self.episode]

    def time_limit(self) -> int:
        return self.lengths[self.episode]

    def behave(self, state: int) -> int:
        return self.pairs[self.row]

    def respond(self, pair: int) -> tuple[float, int]:
        self.row += 1
        return self.rewards[self.row - 1], self.next_states[self.row - 1]

    def mu(self, state: int, pair: int) -> float:
        return self.probabilities[self.row - 1]


class SimulatorWorld(World):
    unknown_rewards = True
    simulate = setting(int)  # the address of the compiled function
    action = shared(np.int32)  # of each pair
    memory = per("word")
    fault = variable(0, cache=True)
    last_action = variable(0, cache=True)
    last_key = variable(0, cache=True)
    last_rank = variable(0, cache=True)

    def reset(self) -> int:
        if self.run.steps == 0:
            self.reseed()
        return self.ask(RESET, 0, 0)

    def reseed(self) -> None:
        self.memory[STREAM] = np.uint64(self.run.world_stream).view(np.float64)

    def respond(self, pair: int) -> tuple[float, int]:
        rank = self.credit.draw_rank(pair)
        next_state = self.ask(self.action[pair], np.int64(self.run.draw_key(pair)) if rank else 0, rank)
        return self.memory[REWARD], next_state

    def ask(self, action: int, key: Any, rank: int) -> int:
        self.last_action, self.last_key, self.last_rank = action, key, rank
        row = call_simulator(self.simulate, self.memory, action, key, rank)
        self.fault = row == RAISED
        return row

    def failed(self) -> bool:
        return self.fault != 0

    def final_state(self) -> int:
        row = self.memory[REPORTED]
        return int(row) if 0 <= row < len(self.policy.state_visits) else NONE
