"""The rules know only their interfaces: they work unchanged with a discount on each step, and with shared weights."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given

import tabrl
from tabrl.engine.runner import Runs
from tabrl.jit.composition import compose
from tabrl.jit.parts import shared
from tabrl.rules import n_step, targets
from tabrl.rules.interfaces import OPTIONAL_SLOTS, SLOTS, Timer, ValuesPart
from tabrl.training.jobs import control_job, prediction_jobs
from tabrl.training.request import Request

from helpers import Experience, examples, seeds

pytestmark = pytest.mark.interpreted

ALPHA, LAM = 0.1, 0.8


class LoggedDiscounts(Timer):
    discounts = shared()

    def discount(self):
        return self.discounts[self.dynamics.row - 1]


class SharedWeights(ValuesPart):
    """State s has two features: 1 on weight s, and ½ on the next weight."""

    def n_active(self, entry):
        return 2

    def active(self, entry, k):
        return (entry + k) % 4, 1 - k / 2

    def value(self, entry):
        return self.weight(entry) + self.weight((entry + 1) % 4) / 2

    def weight(self, k):
        return self.learner.with_pending_update(k, self.weights[k])

    def add(self, state, entry, change):
        self.weights[entry] += change
        self.weights[(entry + 1) % 4] += change / 2

    def add_to_weight(self, state, weight, change):
        self.weights[weight] += change


def weights_after(seen, algorithm, discounts, representation=None):
    (job,) = prediction_jobs(Request(algorithm=algorithm, gamma=0.9, passes=1), seen.log, [seen.pi])
    swapped = {"task_clock": LoggedDiscounts(discounts=discounts), "values": representation}
    runs = Runs(replace(job, wrap=lambda part: swapped.get(part.slot) or part), 0, range(1))
    runs.set_budget(len(discounts))
    runs.advance()
    return runs.memory.of(ValuesPart).weights[0]


def with_discounts(seed):
    seen = Experience(seed, on_policy=True, cut=0)
    discounts = np.random.default_rng(seed).uniform(-1, 1, seen.log.n_steps)
    stream = iter(discounts)
    return seen, discounts, [[(step, next(stream)) for step in episode] for episode in seen.episodes]


@pytest.mark.parametrize("view", ["forward", "offline", "monte carlo"])
@examples
@given(seeds)
def test_returns_follow_each_steps_own_discount(view, seed):
    (seen, discounts, episodes), v, lam = with_discounts(seed), defaultdict(float), 1 if view == "monte carlo" else LAM
    for episode in episodes:
        old, target, updates = v.copy(), 0, []
        for step, discount in reversed(episode):
            target = step.reward + (
                0 if step.terminated else discount * ((1 - lam) * old[step.next_state] + lam * target)
            )
            updates.insert(0, (step.state, target))
        for state, target in updates:
            v[state] += ALPHA * (target - (old if view == "offline" else v)[state])
    algorithm = tabrl.MonteCarlo(alpha=ALPHA, visit="every") if lam == 1 else tabrl.TD(alpha=ALPHA, lam=lam, view=view)
    np.testing.assert_allclose(weights_after(seen, algorithm, discounts)[-4:], [v[s] for s in range(4)], atol=1e-10)


@pytest.mark.parametrize("lam", [0, LAM])
@examples
@given(seeds)
def test_true_online_td_with_shared_weights(lam, seed):
    """Sutton and Barto, 12.5, with the discount of 12.8."""
    (seen, discounts, episodes), w = with_discounts(seed), np.zeros(4)
    features = np.eye(4) + np.roll(np.eye(4), 1, axis=1) / 2
    for episode in episodes:
        z, old, arriving = np.zeros(4), 0, 0
        for step, discount in episode:
            x, next_value = features[step.state], 0 if step.terminated else w @ features[step.next_state]
            error, moved = step.reward + discount * next_value - w @ x, w @ x - old
            z = arriving * lam * z + (1 - ALPHA * arriving * lam * z @ x) * x
            w, old, arriving = w + ALPHA * (error + moved) * z - ALPHA * moved * x, next_value, discount
    found = weights_after(seen, tabrl.TD(alpha=ALPHA, lam=lam), discounts, SharedWeights(initial=0))
    np.testing.assert_allclose(found, w, atol=1e-9)


def test_a_composition_is_checked_before_any_work():
    parts = control_job(Request(algorithm=tabrl.QLearning(), steps=1), "random_walk").parts
    with pytest.raises(tabrl.TabrlError, match="one part for its policy, and this one has none"):
        compose([part for part in parts if part.slot != "policy"], SLOTS, OPTIONAL_SLOTS)
    with pytest.raises(tabrl.TabrlError, match="QLearningTarget and SarsaTarget"):
        compose([*parts, targets.SarsaTarget()], SLOTS, OPTIONAL_SLOTS)
    with pytest.raises(tabrl.TabrlError, match="no setting 'm'"):
        n_step.NSteps(m=3)
    with pytest.raises(tabrl.TabrlError, match="needs the setting 'n'"):
        n_step.NSteps()
