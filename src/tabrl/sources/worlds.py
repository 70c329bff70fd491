"""Worlds that run inside the loop: a transition table, a compiled simulator and a log."""

import numpy as np

from ..core.codes import NONE
from ..jit.foreign import RAISED, REPORTED, RESET, REWARD, STREAM, call_simulator
from ..jit.parts import Counts, Floats, Positions, per, prefetch
from ..rules.alias import Faces, roll, throw
from ..rules.loop import Loop


class TableWorld(Loop):
    """Each pair has a die, whose faces hold the next state, or its complement if the step terminates."""

    dice: Faces
    rewards: Floats  # of each face; kept apart, since the next step need not wait for them
    width: int  # the slots of every die, or 0 if they differ
    first_slot: Counts
    start_die: Faces
    stride: int  # the pairs of every state, if the table is large and they are all the same; else 0
    landed: int

    def reset(self) -> int:
        return self.enter(throw(self.start_die, 0, len(self.start_die) >> 1, self.world_bits()))

    def respond(self, pair: int) -> tuple[float, int]:
        die = self.die_of(pair)
        if self.width == 1:
            face = 2 * die
        elif self.width:
            face = roll(self.dice, die * self.width, self.width, self.world_bits())
        else:
            slot = self.first_slot[die]
            face = roll(self.dice, slot, self.first_slot[die + 1] - slot, self.world_bits())
        lands = self.dice[face].lands
        if self.stride:  # a large table misses the cache in several arrays, so let those misses overlap
            prefetch(self.dice, 2 * lands * self.stride * self.width)
            prefetch(self.rewards, 2 * lands * self.stride * self.width)
            self.prefetch_row(lands, lands * self.stride)
        return self.rewards[face], self.enter(lands)

    def die_of(self, pair: int) -> int:
        return pair

    def enter(self, state: int) -> int:
        self.landed = state
        return NONE if state < 0 else state

    def final_state(self) -> int:
        return ~self.landed


class HiddenTableWorld(TableWorld):
    """The table's own states are hidden. The learner sees `observed[state]`."""

    observed: Positions
    shift: Counts  # of each hidden state: from the learner's pairs to the table's own

    def die_of(self, pair: int) -> int:
        return pair + self.shift[self.landed]

    def enter(self, state: int) -> int:
        self.landed = state
        return NONE if state < 0 else self.observed[state]

    def final_state(self) -> int:
        return self.observed[~self.landed]


class ReplayWorld(Loop):
    """The rows of a log, in order, again and again. The log chooses the actions."""

    logged_state: Positions  # of each episode's first step
    logged_length: Counts
    logged_pair: Positions
    logged_reward: Floats
    logged_next_state: Positions
    logged_mu: Floats
    row: int
    logged_episode: int = -1

    def reset(self) -> int:
        self.logged_episode += 1
        if self.logged_episode == len(self.logged_length):
            self.logged_episode = self.row = 0
        self.max_steps = self.logged_length[self.logged_episode]
        return self.logged_state[self.logged_episode]

    def behave(self, state: int) -> int:
        return self.logged_pair[self.row]

    def respond(self, pair: int) -> tuple[float, int]:
        self.row += 1
        return self.logged_reward[self.row - 1], self.logged_next_state[self.row - 1]

    def mu(self, state: int, pair: int) -> float:
        return self.logged_mu[self.row - 1]


class SimulatorWorld(Loop):
    simulate: int
    action: Positions  # of each pair
    memory: Floats = per("word")
    fault: int
    last_action: int

    def reset(self) -> int:
        if self.steps == 0:
            self.memory[STREAM] = np.uint64(self.world_stream).view(np.float64)
        return self.ask(RESET)

    def respond(self, pair: int) -> tuple[float, int]:
        next_state = self.ask(self.action[pair])
        reward = self.memory[REWARD]
        self.measure(reward, next_state)
        return reward, next_state

    def ask(self, action: int) -> int:
        self.last_action = action
        row = call_simulator(self.simulate, self.memory, action)
        self.fault = row == RAISED
        return row

    def failed(self) -> bool:
        return self.fault != 0

    def final_state(self) -> int:
        row = self.memory[REPORTED]
        return int(row) if 0 <= row < len(self.indptr) - 1 else NONE
