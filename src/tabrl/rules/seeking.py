"""Exploration by planning on the counts. Two plans take turns to act.

The *curious* plan seeks seldom-tried pairs and ignores rewards, so it needs no reward scale. The *hopeful* plan adds
some standard errors to each pair's value, which spends steps where the best choice is in doubt. Neither need be
exact: they decide only where to sample.
"""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.codes import NONE
from ..jit.parts import per, setting, variable
from .given import Asked, GivenPolicy
from .interfaces import Policy, Step
from .ranking import Ranking

CURIOUS, HOPEFUL, DETOUR = range(3)
CURIOUS_SHARE = 0.3  # of the steps
PATIENCE = 0.995  # the curious plan's discount
UNTRIED = 2 / (1 - PATIENCE)  # more than any pair that has been tried can promise
FADE = 0.9
HOPE = 3.0  # standard errors
LONG_RUN = 0.999  # the hopeful plan's discount at γ = 1, where a loop would otherwise keep its hopes for ever


class Seeking(Ranking, Policy):
    if TYPE_CHECKING:
        credit: Any  # a `Counting`

    average = setting(int)
    may_cut = setting(int)
    horizon = setting(int)  # past this, discounted steps say little about the start's value; 0 with no discount

    q = per("pair", width=2)
    v = per("state", width=2)
    leader = per("state", np.int32, fill=NONE, width=3, position="pair")  # of each plan, and a detour
    found = per("state", np.int32, position="state")  # in the order in which they were
    n_found = variable(0, count_of="state")
    absorbing = per("state", np.int8)
    ranked = variable(0, cache=True)  # the plan that `value` reads

    mood = variable(CURIOUS, position="plan")
    next_turn = variable(300)
    effort = variable(0)  # saved up towards the next sweep, in eighths of an outcome
    last_discovery = variable(0)
    sweeps = variable(0)
    restart_value = variable(0.0)  # the curious plan's, of a new episode
    ends = variable(0)  # whether an episode has been seen to terminate
    centre = variable(0.0)  # taken from each reward of a task that never ends, to keep values from drifting
    evenness = variable(1.0)  # the size of errors, as a share of what independent draws would give
    observed_error = variable(0.0, cache=True)
    expected_error = variable(0.0, cache=True)

    def choose(self, state: int) -> int:
        if self.leader[state, CURIOUS] == NONE:
            self.discover(state, 0.0)
        if self.leader[state, DETOUR] != NONE:
            return self.leader[state, DETOUR]
        return self.leader[state, CURIOUS if self.v[state, CURIOUS] == UNTRIED else self.mood]

    def pi(self, state: int, pair: int) -> float:
        return float(pair == self.choose(state))

    def expected(self, state: int) -> float:
        return self.v[state, HOPEFUL]

    def gives_up(self, state: int) -> bool:
        age = self.run.steps - self.run.began
        if age < 32 or not self.may_cut:
            return False
        faded = age * self.world.mean_duration() >= self.horizon
        if self.absorbing[state] or (faded and age >= max(1000, 4 * self.n_found)):
            return True
        if self.mood == CURIOUS:
            return self.v[state, CURIOUS] < self.restart_value / 10
        return faded and self.horizon > 0

    def learn(self, step: Step) -> None:
        """Called once the step has been counted."""
        state, pair, tries, steps = step.state, step.pair, self.credit.tries[step.pair], self.run.steps
        self.leader[state, DETOUR] = self.neglected(state, tries) if tries % 16 == 0 and self.mood == HOPEFUL else NONE
        if step.terminated or step.discount < 0:  # a game's rewards have no centre
            self.ends, self.centre = 1, 0.0
        if not step.terminated and self.leader[step.next_state, CURIOUS] == NONE:
            self.discover(step.next_state, math.copysign(1.0, step.discount) * self.v[state, HOPEFUL])
        if (tries & -tries) * 8 > tries:  # its count has grown by a fifth or so
            if tries == 1:
                self.last_discovery = steps
                if self.leader[state, CURIOUS] == NONE:  # an Agent's user need not have asked for an action
                    self.discover(state, 0.0)
            for plan in (CURIOUS, HOPEFUL):
                self.q[pair, plan] = self.backup(state, pair, plan)
                self.rerank(state, plan)
        elif self.mood == CURIOUS and tries % 64 == 0:  # between sweeps, a way that leads to nothing new grows dull
            self.q[pair, CURIOUS] *= FADE
            self.rerank(state, CURIOUS)
        if steps >= self.next_turn:
            self.mood = 1 - self.mood
            self.next_turn += int((1000 + steps / 10) * (CURIOUS_SHARE if self.mood == CURIOUS else 1 - CURIOUS_SHARE))
        size = self.credit.n_outcomes + self.n_found
        self.effort += 16 if steps < 2**17 or steps - self.last_discovery < 16 else 3
        if self.effort >= 8 * (size + 50):
            self.effort = 0
            self.sweep(self.mood)

    def neglected(self, state: int, tries: int) -> int:
        """The state's least tried pair, if it lags the square root of another's `tries`. Bad luck must not bury one."""
        least = self.rows.pair(state, 0)
        for k in range(1, self.rows.size(state)):
            pair = self.rows.pair(state, k)
            least = pair if self.credit.tries[pair] < self.credit.tries[least] else least
        return least if self.credit.tries[least] < math.sqrt(tries) else NONE

    def discover(self, state: int, guess: float) -> None:
        self.found[self.n_found], self.n_found = state, self.n_found + 1
        self.v[state, HOPEFUL] = guess
        for pair in range(self.rows.start(state), self.rows.start(state + 1)):
            self.q[pair, CURIOUS], self.q[pair, HOPEFUL] = UNTRIED, -np.inf
        self.rerank_both(state)

    def rerank_both(self, state: int) -> None:
        for plan in (CURIOUS, HOPEFUL):
            self.rerank(state, plan)

    def row_changed(self, state: int) -> None:
        self.leader[state, DETOUR] = NONE
        if self.leader[state, CURIOUS] != NONE:
            self.rerank_both(state)

    def value(self, pair: int) -> float:
        return self.q[pair, self.ranked]

    def rerank(self, state: int, plan: int) -> None:
        self.ranked = plan
        self.leader[state, plan] = leader = self.greedy(state, self.run.acting_bits())
        if self.q[leader, plan] > -np.inf:
            self.v[state, plan] = self.q[leader, plan]

    def backup(self, state: int, pair: int, plan: int) -> float:
        """A tried pair's value under one plan. Steps back to the same state are summed to the end at once."""
        block, share, here = self.credit.blocks[pair], 1 / self.credit.tries[pair], self.v[state, plan]
        mean = square = signed = signs = staying = 0.0
        best = -np.inf
        for at in range(block.start, block.start + block.capacity):
            outcome = self.credit.buffer[at]
            if plan == CURIOUS:  # an ending leads back to the start, so that it is not shunned
                reward, discount, ending = 0.0, PATIENCE, self.restart_value
            else:
                reward, discount, ending = (
                    outcome.reward - self.centre * self.credit.span(outcome),
                    outcome.discount,
                    0.0,
                )
                discount = discount if self.average or abs(discount) < LONG_RUN else discount * LONG_RUN
            next_value = ending if outcome.next_state == NONE else self.v[outcome.next_state, plan]
            change = reward + discount * next_value - here
            mean += outcome.count * change
            square += outcome.count * change * change
            best = max(best, change if outcome.count else -np.inf)
            signed, signs = signed + outcome.signed * change, signs + outcome.signed
            staying += outcome.count * discount * (outcome.next_state == state)
        mean, bonus = mean * share, share * share
        if plan == HOPEFUL:
            variance = max(0.0, (square + block.squares) * share - mean * mean)
            errors = HOPE * max(self.evenness, math.sqrt(math.sqrt(8 * share)) if share < 1 / 8 else 1.0)
            # Hope must not feed on itself, so no pair is worth more than its best outcome.
            bonus = min(
                errors * math.sqrt(variance * share), (best - mean) / 2 + errors * math.sqrt(block.squares) * share
            )
            if share < 1 / 64:
                self.observed_error += abs(signed + block.signed - signs * mean)
                self.expected_error += 0.8 * math.sqrt(variance / share)  # the mean size of a normal error
        return here + (mean + bonus) / max(1 - staying * share, 1 - LONG_RUN if not self.average else 0.1)

    def fade(self) -> None:
        """Curiosity that has been spent would take hundreds of sweeps to leave a loop, and hide what is left."""
        common = UNTRIED
        for k in range(self.n_found):
            common = min(common, self.v[self.found[k], CURIOUS])
        self.restart_value = FADE * (self.restart_value - common / 2)
        for k in range(self.n_found):
            state = self.found[k]
            if self.v[state, CURIOUS] != UNTRIED:
                self.v[state, CURIOUS] = FADE * (self.v[state, CURIOUS] - common / 2)

    def sweep(self, plan: int) -> None:
        """Mostly from the state found last, which carries values back towards the start."""
        self.sweeps += 1
        if plan == CURIOUS:
            self.fade()
        self.observed_error = self.expected_error = drift = weight = at_starts = n_starts = 0.0
        for k in range(self.n_found):
            state = self.found[k if self.sweeps % 4 == 0 else self.n_found - 1 - k]
            before, visits, absorbing = self.v[state, plan], 0, True
            for j in range(self.rows.size(state)):
                pair = self.rows.pair(state, j)
                block, tries = self.credit.blocks[pair], self.credit.tries[pair]
                if tries:
                    self.q[pair, plan] = self.backup(state, pair, plan)
                visits += tries
                absorbing &= tries > 32 and block.size == 1 and self.credit.buffer[block.start].next_state == state
            self.rerank(state, plan)
            self.absorbing[state] = absorbing
            drift, weight = drift + visits * (self.v[state, plan] - before), weight + visits
            at_starts += self.credit.starts[state] * self.v[state, CURIOUS]
            n_starts += self.credit.starts[state]
        self.restart_value = at_starts / n_starts
        if plan == HOPEFUL:
            self.centre += 0.0 if self.ends else drift / weight / 4 / self.world.mean_duration()
            if self.expected_error:
                self.evenness = min(1.0, max(0.1, self.observed_error / self.expected_error))


class Following(GivenPolicy, Seeking):
    """Prediction. The given policy takes the hopeful plan's turns, and every episode that is logged."""

    may_wander = setting(int)

    seek = Seeking.choose

    def choose(self, state: int) -> int:
        curious = self.seek(state)
        return curious if self.wanders() else self.draw_behavior(state, self.run.acting_bits())

    def wanders(self) -> bool:
        return self.may_wander != 0 and self.mood == CURIOUS and not self.credit.is_ordinary()

    cuts = Seeking.gives_up

    def gives_up(self, state: int) -> bool:
        if self.credit.is_ordinary():  # a logged episode runs on, unless it is stuck
            age = self.run.steps - self.run.began
            return self.may_cut != 0 and age >= 32 and (self.absorbing[state] != 0 or age >= 100_000)
        return self.cuts(state)


class FollowingAsked(Asked, Following):
    pass
