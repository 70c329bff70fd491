"""Count-based exploration, by value iteration on the counts. Two plans take turns to act.

The *novelty* plan seeks seldom-visited pairs and ignores rewards, so it needs no reward scale. The *optimistic* plan
adds an upper confidence bound (UCB) to each pair's value, which spends steps where the best choice is in doubt.
Neither need be exact: they decide only where to sample.
"""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.codes import NONE
from ..jit.parts import out_of_line, per, setting, variable
from .argmax import Argmax
from .interfaces import PolicyPart, Step

NOVELTY, OPTIMISTIC, FORCED = range(3)  # the two plans, and an action that overrides them

NOVELTY_SHARE = 0.3  # of the steps
FIRST_SWITCH = 300  # steps, before the optimistic plan first acts
SHORTEST_CYCLE = 1000  # steps, for a turn of each plan. It grows by a tenth of the steps taken.
NOVELTY_DISCOUNT = 0.995
UNVISITED = 2 / (1 - NOVELTY_DISCOUNT)  # a novelty value above that of any pair that has been visited
NOVELTY_DECAY = 0.9
DECAY_INTERVAL = 64  # visits of a pair
FORCING_INTERVAL = 16  # visits of a pair

UCB_Z = 3.0  # standard errors
MAX_DISCOUNT = 0.999  # of the optimistic plan, since at γ = 1 a cycle would keep its bonus for ever
MIN_LEAK = 0.1  # the least share of a value that leaves its state in one backup, under "average"
VISITS_TO_TRUST_QMC = 8  # before which a pair's bonus is that of independent draws
VISITS_TO_MEASURE_QMC = 64  # from which a pair's split halves count towards `error_ratio`
MIN_ERROR_RATIO = 0.1
MEAN_ABSOLUTE_NORMAL = 0.8

MIN_EPISODE = 32  # steps, before which no episode is truncated
LONG_EPISODE = 1000
ABSORBING_SHARE = 1 / 8  # of the mean visits of a pair: those in which every action must have led back to its state

# A sweep of value iteration costs 8 credits an outcome. A step earns more while states are still being discovered.
SWEEP_COST = 8
SWEEP_OVERHEAD = 50
EARLY_CREDIT = 16
LATE_CREDIT = 3
EARLY_STEPS = 2**17
RECENT_STEPS = 16


class CountBasedExploration(Argmax, PolicyPart):
    if TYPE_CHECKING:
        learner: Any  # a `Counting`

    average = setting(int)
    can_reset = setting(int)
    effective_horizon = setting(int)  # past which discounted steps say little about the start; 0 with no discount

    q = per("pair", width=2)
    v = per("state", width=2)
    argmax = per("state", np.int32, fill=NONE, width=3, position="pair")  # of each plan, and the forced pair
    found = per("state", np.int32, position="state")  # in the order of their discovery
    n_found = variable(0, count_of="state")
    absorbing = per("state", np.int8)
    plan_being_read = variable(0, cache=True)  # by `value`

    active_plan = variable(NOVELTY, position="plan")
    next_switch = variable(FIRST_SWITCH)
    sweep_credit = variable(0)
    last_discovery = variable(0)
    sweeps = variable(0)
    restart_value = variable(0.0)  # the novelty of a new episode
    is_episodic = variable(0)  # whether an episode has terminated, or a turn has passed
    reward_rate = variable(0.0)  # taken from each reward of a task that never ends, to keep values from drifting
    error_ratio = variable(1.0)  # the size of errors, as a share of what independent draws would give
    observed_error = variable(0.0, cache=True)
    expected_error = variable(0.0, cache=True)

    def choose(self, state: int) -> int:
        self.discover_if_new(state, 0.0)
        if self.argmax[state, FORCED] != NONE:
            return self.argmax[state, FORCED]
        return self.argmax[state, NOVELTY if self.v[state, NOVELTY] == UNVISITED else self.active_plan]

    def pi(self, state: int, pair: int) -> float:
        return float(pair == self.choose(state))

    def expected(self, state: int) -> float:
        return self.v[state, OPTIMISTIC]

    def should_truncate(self, state: int) -> bool:
        """Whether a new episode would be worth more to the active plan than the rest of this one."""
        length = self.run.episode_length()
        if length < MIN_EPISODE or not self.can_reset:
            return False
        if self.absorbing[state]:
            return True
        if self.active_plan == NOVELTY:
            return self.v[state, NOVELTY] < self.restart_value / 10
        if self.effective_horizon:
            return length * self.task_clock.mean_duration() >= self.effective_horizon
        return length >= max(LONG_EPISODE, 4 * self.n_found)

    def note_arrival(self, step: Step) -> None:
        """Called once the step has been counted."""
        if step.terminated or step.discount < 0:  # a game's rewards have no rate
            self.is_episodic = 1
            self.reward_rate = 0.0
        if not step.terminated:
            self.discover_if_new(step.next_state, math.copysign(1.0, step.discount) * self.v[step.state, OPTIMISTIC])

    def update_plans(self, step: Step) -> None:
        state = step.state
        visits = self.learner.visits[step.pair]
        may_force = visits % FORCING_INTERVAL == 0 and self.active_plan == OPTIMISTIC
        self.argmax[state, FORCED] = self.forced_pair(state, visits) if may_force else NONE
        self.update_pair(state, step.pair, visits)
        self.schedule()

    def update_pair(self, state: int, pair: int, visits: int) -> None:
        if (visits & -visits) * 8 > visits:  # its count has grown by a fifth or so since its last backup
            if visits == 1:
                self.last_discovery = self.run.steps
                self.discover_if_new(state, 0.0)  # an Agent's user need not have asked for an action
            for plan in (NOVELTY, OPTIMISTIC):
                self.q[pair, plan] = self.backup(state, pair, plan)
                self.update_argmax(state, plan)
        elif self.active_plan == NOVELTY and visits % DECAY_INTERVAL == 0:
            self.q[pair, NOVELTY] *= NOVELTY_DECAY
            self.update_argmax(state, NOVELTY)

    def schedule(self) -> None:
        """Switch plans when a turn is over, and sweep once the steps have paid for it."""
        steps = self.run.steps
        if steps >= self.next_switch:
            self.active_plan = 1 - self.active_plan
            share = NOVELTY_SHARE if self.active_plan == NOVELTY else 1 - NOVELTY_SHARE
            self.next_switch += int((SHORTEST_CYCLE + steps / 10) * share)
        is_early = steps < EARLY_STEPS or steps - self.last_discovery < RECENT_STEPS
        self.sweep_credit += EARLY_CREDIT if is_early else LATE_CREDIT
        if self.sweep_credit >= SWEEP_COST * (self.learner.n_outcomes + self.n_found + SWEEP_OVERHEAD):
            self.sweep_credit = 0
            self.sweep(self.active_plan)

    def forced_pair(self, state: int, visits: int) -> int:
        """Forced exploration: the state's least visited pair, if it lags the square root of another's `visits`."""
        least = self.least_visited(state)
        return least if self.learner.visits[least] < math.sqrt(visits) else NONE

    def least_visited(self, state: int) -> int:
        least = self.rows.pair(state, 0)
        for k in range(1, self.rows.size(state)):
            pair = self.rows.pair(state, k)
            least = pair if self.learner.visits[pair] < self.learner.visits[least] else least
        return least

    def discover_if_new(self, state: int, initial_value: float) -> None:
        if self.argmax[state, NOVELTY] == NONE:
            self.discover(state, initial_value)

    @out_of_line
    def discover(self, state: int, initial_value: float) -> None:
        self.found[self.n_found] = state
        self.n_found += 1
        self.v[state, OPTIMISTIC] = initial_value
        for pair in range(self.rows.start(state), self.rows.start(state + 1)):
            self.q[pair, NOVELTY] = UNVISITED
            self.q[pair, OPTIMISTIC] = -np.inf
        self.update_argmaxes(state)

    def row_changed(self, state: int) -> None:
        self.argmax[state, FORCED] = NONE
        if self.argmax[state, NOVELTY] != NONE:
            self.update_argmaxes(state)

    def value(self, pair: int) -> float:
        return self.q[pair, self.plan_being_read]

    def update_argmaxes(self, state: int) -> None:
        for plan in (NOVELTY, OPTIMISTIC):
            self.update_argmax(state, plan)

    @out_of_line
    def update_argmax(self, state: int, plan: int) -> None:
        self.plan_being_read = plan
        self.argmax[state, plan] = best = self.greedy(state, self.run.acting_bits())
        if self.q[best, plan] > -np.inf:
            self.v[state, plan] = self.q[best, plan]

    def backup(self, state: int, pair: int, plan: int) -> float:
        """A visited pair's value under one plan. Self-transitions are summed in closed form."""
        block = self.learner.blocks[pair]
        share = 1 / self.learner.visits[pair]
        value = self.v[state, plan]
        mean = square = split_half = imbalance = self_transition = 0.0
        best = -np.inf
        for at in range(block.start, block.start + block.capacity):
            outcome = self.learner.buffer[at]
            if plan == NOVELTY:
                reward = 0.0
                discount = NOVELTY_DISCOUNT
                terminal_value = self.restart_value  # termination leads back to the start, so it is not avoided
            else:
                reward = outcome.reward - self.reward_rate * self.learner.discounted_duration(outcome)
                discount = outcome.discount
                discount = discount if self.average or abs(discount) < MAX_DISCOUNT else discount * MAX_DISCOUNT
                terminal_value = 0.0
            next_value = terminal_value if outcome.next_state == NONE else self.v[outcome.next_state, plan]
            error = reward + discount * next_value - value
            mean += outcome.count * error
            square += outcome.count * error * error
            best = max(best, error if outcome.count else -np.inf)
            split_half += outcome.split_half * error
            imbalance += outcome.split_half
            self_transition += outcome.count * discount * (outcome.next_state == state)
        mean *= share
        bonus = share * share
        if plan == OPTIMISTIC:
            variance = max(0.0, (square + block.squares) * share - mean * mean)
            bonus = self.ucb_bonus(share, variance, best - mean, block.squares)
            if share < 1 / VISITS_TO_MEASURE_QMC:
                self.observed_error += abs(split_half + block.split_half - imbalance * mean)
                self.expected_error += MEAN_ABSOLUTE_NORMAL * math.sqrt(variance / share)
        return value + (mean + bonus) / max(1 - self_transition * share, MIN_LEAK if self.average else 1 - MAX_DISCOUNT)

    def ucb_bonus(self, share: float, variance: float, best_above_mean: float, reward_squares: float) -> float:
        """z standard errors, for a pair with 1 / `share` visits. It is capped below the best observed outcome."""
        min_ratio = math.sqrt(math.sqrt(VISITS_TO_TRUST_QMC * share)) if share < 1 / VISITS_TO_TRUST_QMC else 1.0
        z = UCB_Z * max(self.error_ratio, min_ratio)
        return min(z * math.sqrt(variance * share), best_above_mean / 2 + z * math.sqrt(reward_squares) * share)

    def decay_novelty(self) -> None:
        """Decay the novelty values, so that stale bonuses leave cycles in a few sweeps and not in hundreds."""
        lowest = UNVISITED
        for k in range(self.n_found):
            lowest = min(lowest, self.v[self.found[k], NOVELTY])
        self.restart_value = NOVELTY_DECAY * (self.restart_value - lowest / 2)
        for k in range(self.n_found):
            state = self.found[k]
            if self.v[state, NOVELTY] != UNVISITED:
                self.v[state, NOVELTY] = NOVELTY_DECAY * (self.v[state, NOVELTY] - lowest / 2)

    def sweep(self, plan: int) -> None:
        """Gauss-Seidel value iteration. Three sweeps in four run backwards, which carries values to the start."""
        self.sweeps += 1
        if plan == NOVELTY:
            self.decay_novelty()
        self.observed_error = self.expected_error = 0.0
        drift = all_visits = novelty_at_starts = n_starts = 0.0
        for k in range(self.n_found):
            state = self.found[k if self.sweeps % 4 == 0 else self.n_found - 1 - k]
            before = self.v[state, plan]
            visits = self.sweep_state(state, plan)
            drift += visits * (self.v[state, plan] - before)
            all_visits += visits
            novelty_at_starts += self.learner.starts[state] * self.v[state, NOVELTY]
            n_starts += self.learner.starts[state]
        self.restart_value = novelty_at_starts / n_starts
        if plan == OPTIMISTIC:
            self.reward_rate += 0.0 if self.is_episodic else drift / all_visits / 4 / self.task_clock.mean_duration()
            if self.expected_error:
                self.error_ratio = min(1.0, max(MIN_ERROR_RATIO, self.observed_error / self.expected_error))

    def sweep_state(self, state: int, plan: int) -> int:
        """Back up each of the state's visited pairs, and give the state's visits."""
        state_visits = 0
        absorbing = True
        enough = max(MIN_EPISODE, ABSORBING_SHARE * self.run.steps / (self.n_found * self.rows.size(state)))
        for k in range(self.rows.size(state)):
            pair = self.rows.pair(state, k)
            block = self.learner.blocks[pair]
            visits = self.learner.visits[pair]
            if visits:
                self.q[pair, plan] = self.backup(state, pair, plan)
            state_visits += visits
            absorbing &= visits > enough and block.size == 1 and self.learner.buffer[block.start].next_state == state
        self.update_argmax(state, plan)
        self.absorbing[state] = absorbing
        return state_visits
