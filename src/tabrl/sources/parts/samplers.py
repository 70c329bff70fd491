"""The parts that produce steps: from a transition table, a compiled simulator, a log, or Python."""

from typing import Any

import numpy as np

from ...core.codes import NONE
from ...jit.branches import rarely
from ...jit.parts import per, setting, shared, variable
from ...jit.rng import qmc_bits
from ...jit.simulators.abi import (
    DURATION,
    IS_LEGAL,
    RAISED,
    REPORTED,
    RESET,
    REWARD,
    SIDE,
    STATE,
    STREAM,
    TURN,
    call_simulator,
)
from ...jit.spans import prefetch
from ...rules.alias import ALIAS, sample, sample_entry
from ...rules.interfaces import UNLIMITED, Sampler
from ...rules.recorders import MetricSampler

# Why a simulator waits for Python.
NO_FAULT, RAISED_ERROR, NO_LEGAL_ACTION, TABLE_FULL, NEEDS_POLICY, NOT_FINITE, POLICY_FAILED, BAD_INPUT = range(8)
UNREACHED = 2**30  # the depth of a row that has no snapshot


class TableSampler(Sampler):
    """Each pair has an alias table, whose outcomes are the next state, or its complement if the step terminates."""

    aliases = shared(ALIAS)
    rewards = shared()  # of each entry; kept apart, since the next step need not wait for them
    durations = shared()  # of each entry, under a semi-Markov clock
    width = setting(int)  # the buckets of every pair, or 0 if they differ
    first_bucket = shared(int)
    start_aliases = shared(ALIAS)
    last_outcome = variable(0, cache=True)
    last_duration = variable(1.0, cache=True)

    def reset(self) -> int:
        n_starts = len(self.start_aliases) >> 1
        bits = self.run.dynamics_bits()
        if n_starts == 1:
            return self.enter(self.start_aliases[0].outcome)
        return self.enter(sample(self.start_aliases, 0, n_starts, bits))

    def step(self, pair: int) -> tuple[float, int]:
        own = self.table_pair(pair)
        if self.width == 1:
            entry = 2 * own
            outcome = self.aliases[entry].outcome
        elif self.width:
            entry, outcome = sample_entry(self.aliases, own * self.width, self.width, self.bits(pair, self.width))
        else:
            bucket = self.first_bucket[own]
            n_buckets = self.first_bucket[own + 1] - bucket
            entry, outcome = sample_entry(self.aliases, bucket, n_buckets, self.bits(pair, n_buckets))
        self.prefetch_next(entry)
        if self.task_clock.is_semi_markov:
            self.last_duration = self.durations[entry]
        return self.rewards[entry], self.enter(outcome)

    def duration(self) -> float:
        return self.last_duration

    def prefetch_next(self, entry: int) -> None:
        pass

    def time_limit(self) -> int:
        """A limit only truncates, so it would keep the default learner from states of the table that still count."""
        return self.run.max_steps if self.learner.is_logging() else UNLIMITED

    def is_restorable(self) -> bool:
        return True

    def bits(self, pair: int, n_buckets: int) -> Any:
        k = self.learner.qmc_index(pair)
        return qmc_bits(self.run.qmc_shift(pair), k, n_buckets) if k else self.run.dynamics_bits()

    def table_pair(self, pair: int) -> int:
        return pair

    def enter(self, outcome: int) -> int:
        self.last_outcome = outcome
        return NONE if rarely(outcome < 0) else outcome

    def terminal_state(self) -> int:
        return ~self.last_outcome


class LargeTableSampler(TableSampler):
    """A large table misses the cache in several arrays, so this lets those misses overlap."""

    stride = setting(int)  # the pairs of every state

    def prefetch_next(self, entry: int) -> None:
        state = self.aliases[entry].outcome
        prefetch(self.aliases, 2 * state * self.stride * self.width)
        prefetch(self.rewards, 2 * state * self.stride * self.width)
        self.learner.prefetch_row(state, state * self.stride)
        self.rows.prefetch_row(state)


class HiddenTableSampler(TableSampler):
    """The table's own states are hidden. The learner sees `observed[state]`."""

    observed = shared(np.int32)
    shift = shared(int)  # of each hidden state: from the learner's pairs to the table's own
    hidden = variable(0, position="hidden state")

    def table_pair(self, pair: int) -> int:
        return pair + self.shift[self.hidden]

    def is_restorable(self) -> bool:
        return False

    def enter(self, outcome: int) -> int:
        self.hidden = ~outcome if outcome < 0 else outcome
        return NONE if outcome < 0 else self.observed[outcome]

    def terminal_state(self) -> int:
        return self.observed[self.hidden]


class LogSampler(Sampler):
    """Replays the rows of a log in order, again and again. The log chooses the actions."""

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

    def select_action(self, state: int) -> int:
        return self.pairs[self.row]

    def step(self, pair: int) -> tuple[float, int]:
        self.row += 1
        return self.rewards[self.row - 1], self.next_states[self.row - 1]

    def mu(self, state: int, pair: int) -> float:
        return self.probabilities[self.row - 1]


class SimulatorSampler(MetricSampler):
    """Calls a compiled simulator. A step whose next state needs Python is kept `waiting`, and then given again."""

    unknown_rewards = True
    simulate = setting(int)  # the address of the compiled function
    action = shared(np.int32)  # of each pair
    memory = per("word", fill="first_words")
    metrics_at = setting(int)  # in the memory
    fault = variable(NO_FAULT, cache=True)
    waiting = variable(0)
    waiting_pair = variable(NONE, position="pair")

    # The arguments of the latest call, with which Python repeats one that raised an error.
    last_action = variable(0, cache=True)
    last_qmc_shift = variable(0, cache=True)
    last_qmc_index = variable(0, cache=True)

    def reset(self) -> int:
        if self.run.steps == 0 and not self.waiting:
            self.reseed()
        return self.next_row(RESET, 0, 0)

    def reseed(self) -> None:
        self.memory[STREAM] = np.uint64(self.run.dynamics_stream).view(np.float64)

    def select_action(self, state: int) -> int:
        if not self.is_waiting():
            self.waiting_pair = self.policy.choose(state)
        return self.waiting_pair

    def step(self, pair: int) -> tuple[float, int]:
        self.learner.prefetch_update(pair)
        k = self.learner.qmc_index(pair)
        next_state = self.next_row(self.action[pair], np.int64(self.run.qmc_shift(pair)) if k else 0, k)
        return self.memory[REWARD], next_state

    def is_waiting(self) -> bool:
        return self.state_index.locates and self.waiting != 0

    def next_row(self, action: int, qmc_shift: Any, qmc_index: int) -> int:
        row = 0 if self.is_waiting() else self.call(action, qmc_shift, qmc_index)
        if self.state_index.locates and row >= 0:
            row = self.state_index.locate(action == RESET)
            self.waiting = self.fault
        return row

    def call(self, action: int, qmc_shift: Any, qmc_index: int) -> int:
        self.last_action = action
        self.last_qmc_shift = qmc_shift
        self.last_qmc_index = qmc_index
        row = call_simulator(self.simulate, self.memory, action, qmc_shift, qmc_index)
        self.fault = RAISED_ERROR if row == RAISED else NO_FAULT
        return row

    def is_legal(self, action: int) -> bool:
        """After a fault it asks no more, so that Python can repeat the query that failed."""
        if self.fault != NO_FAULT:
            return True
        answer = call_simulator(self.simulate, self.memory, IS_LEGAL - action, 0, 0)
        if answer == RAISED:
            self.last_action = IS_LEGAL - action
            self.fault = RAISED_ERROR
        return answer != 0

    def fail(self, fault: int) -> None:
        """The first fault stands."""
        if self.fault == NO_FAULT:
            self.fault = fault

    def needs_python(self) -> bool:
        return self.fault != NO_FAULT

    def terminal_state(self) -> int:
        row = self.memory[REPORTED]
        return int(row) if not self.state_index.locates and 0 <= row < self.state_index.n_rows else NONE

    def metric(self, k: int) -> float:
        return self.memory[self.metrics_at + k]

    def duration(self) -> float:
        return self.memory[len(self.memory) + DURATION]

    def player_sign(self) -> float:
        return self.memory[len(self.memory) + SIDE]

    def turn_sign(self) -> float:
        return self.memory[len(self.memory) + TURN]


class CachedSimulatorSampler(SimulatorSampler):
    """Each row has one pair, whose action is set when a state is given the row."""

    action = per("state", int, cache=True)


class RestorableSimulatorSampler(SimulatorSampler):
    """Keeps a snapshot of the simulator's state for each row. Two states in one row show that state is hidden."""

    state_words = setting(int)
    may_hide_state = setting(int)
    hides_state = variable(0)
    snapshots = per("state", int, width="state_words")
    depth = per("state", np.int32, fill=UNREACHED)  # the fewest steps in which a row has been reached

    plain_reset = SimulatorSampler.reset
    plain_step = SimulatorSampler.step

    def reset(self) -> int:
        row = self.plain_reset()
        self.take_snapshot(row, 0)
        return row

    def step(self, pair: int) -> tuple[float, int]:
        reward, row = self.plain_step(pair)
        self.take_snapshot(row, self.depth[self.run.state] + 1)
        return reward, row

    def take_snapshot(self, row: int, depth: int) -> None:
        if row < 0 or self.fault != NO_FAULT:
            return
        if self.depth[row] == UNREACHED:
            for k in range(self.state_words):
                self.snapshots[row, k] = self.state_word(k)
        elif self.may_hide_state and not self.hides_state:
            for k in range(self.state_words):
                self.hides_state |= self.snapshots[row, k] != self.state_word(k)
        self.depth[row] = min(self.depth[row], depth)

    def state_word(self, k: int) -> int:
        return np.float64(self.memory[STATE + k]).view(np.int64)  # type: ignore[return-value]

    def is_restorable(self) -> bool:
        return self.hides_state == 0

    def can_restore(self, state: int) -> bool:
        """A simulator need not work past its time limit, so no step is taken that an episode could not have taken."""
        return self.depth[state] < min(self.run.max_steps, UNREACHED)

    def restore(self, state: int) -> None:
        for k in range(self.state_words):
            self.memory[STATE + k] = np.int64(self.snapshots[state, k]).view(np.float64)


class ExternalSampler(Sampler):
    """Python takes the steps, and hands each to the loop."""

    unknown_rewards = True


class PythonEnvSampler(ExternalSampler, MetricSampler):
    """For an environment that tabrl steps from Python."""

    action = shared(np.int32)  # of each pair
    metrics = shared()  # which a simulator's step writes in place
    chosen = variable(NONE, position="pair")  # the pair that has been offered, and not yet taken
    last_state = variable(0, cache=True)
    reseeded = variable(0, cache=True)  # whether each episode has a seed of its own

    # Under a semi-Markov clock, Python sets these before it hands a step over.
    last_duration = variable(1.0, cache=True)
    last_player_sign = variable(1.0, cache=True)
    last_turn_sign = variable(1.0, cache=True)

    def reseed(self) -> None:
        self.reseeded = 1

    def terminal_state(self) -> int:
        return self.last_state

    def metric(self, k: int) -> float:
        return self.metrics[k]

    def duration(self) -> float:
        return self.last_duration

    def player_sign(self) -> float:
        return self.last_player_sign

    def turn_sign(self) -> float:
        return self.last_turn_sign


class CachedPythonEnvSampler(PythonEnvSampler):
    """Each row has one pair, whose action is set when a state is given the row."""

    action = per("state", int, cache=True)
