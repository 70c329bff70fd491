"""A user's rule reads the next action, takes schedules as options, and gets a report from `check_rule`."""

import numpy as np
import pytest

import tabrl
from tabrl import Inverse, Linear, TabrlError

pytestmark = pytest.mark.interpreted

TASK = tabrl.envs.random_mdp(5, 3)
RATES = {"alpha": 0.5, "epsilon": 0.3}
TWO_STEPS = tabrl.MDP([[[(1, 1, 0, False)]], [[(1, 0, 0, True)]]])


def value_of_next_pair(rule, step):
    return rule.values.value(step.next_pair)


class OwnSarsa(tabrl.TargetRule):
    def bootstrap(self, step):
        return self.values.value(step.next_pair)


class SarsaThroughAFunction(tabrl.TargetRule):
    def bootstrap(self, step):
        return value_of_next_pair(self, step)


class SarsaUpdate(tabrl.UpdateRule):
    def update(self, step):
        ahead = 0.0 if step.terminated else self.values.value(step.next_pair)
        self.learn(step.state, step.pair, step.reward + step.discount * ahead - self.values.value(step.pair))


@pytest.mark.parametrize("kind", [OwnSarsa, SarsaThroughAFunction, SarsaUpdate])
def test_a_rule_that_reads_the_next_pair_is_given_it(kind):
    own, built_in = (tabrl.train("random_walk", one(**RATES), episodes=20, seed=1) for one in (kind, tabrl.Sarsa))
    assert built_in.q.any()
    np.testing.assert_allclose(own.q, built_in.q)


@pytest.mark.parametrize("kind", [OwnSarsa, SarsaUpdate])
def test_a_truncated_episode_has_a_next_pair_too(kind):
    loop = tabrl.MDP([[[(1, 0, 1, False)]]], max_steps=1)
    assert tabrl.train(loop, kind(alpha=1), gamma=0.5, episodes=3).q.item() == 1 + 0.5 + 0.25


class Bonus(tabrl.TargetRule):
    """On TWO_STEPS with α = 1 and γ = 1, Q of the first state is the latest bonus."""

    bonus: float = 0.0

    def bootstrap(self, step):
        return self.bonus


class BonusUpdate(tabrl.UpdateRule):
    bonus: float = 0.0

    def update(self, step):
        self.learn(step.state, step.pair, self.bonus - self.values.value(step.pair))


class BonusAtTheEnd(tabrl.UpdateRule):
    bonus: float = 0.0

    def update_episode(self, length):
        step = self.step_at(0)
        self.learn(step.state, step.pair, self.bonus - self.values.value(step.pair))


class Tenfold(tabrl.Schedule):
    def value(self, visit, step, episode):
        return 10 * episode


@pytest.mark.parametrize("kind", [Bonus, BonusUpdate, BonusAtTheEnd])
@pytest.mark.parametrize(
    ("schedule", "fourth"), [(Inverse(), 1 / 4), (Linear(8, 0), 2), (lambda k: k * k, 16), (Tenfold(), 40)]
)
def test_an_option_follows_its_schedule(kind, schedule, fourth):
    result = tabrl.train(TWO_STEPS, kind(alpha=1, bonus=schedule), gamma=1, episodes=4)
    assert result.value(0, 0) == pytest.approx(fourth)


class Threshold(tabrl.ExplorationRule):
    level: float = 0.0

    def score(self, state, pair):
        return pair * (self.level - 0.3)


def test_an_exploration_rule_counts_the_visits_of_the_state():
    bandit = tabrl.MDP([[[(1, 0, 0, True)], [(1, 0, 1, True)]]])
    result = tabrl.train(bandit, tabrl.QLearning(explore=Threshold(level=Inverse())), episodes=5)
    assert result.returns.tolist() == [1, 1, 1, 0, 0]  # 1 / k falls below 0.3 at k = 4


class QSigma(tabrl.TargetRule):
    sigma: float = 0.5

    def bootstrap(self, step):
        expected = self.policy.expected(step.next_state)
        return self.sigma * self.values.value(step.next_pair) + (1 - self.sigma) * expected


@pytest.mark.compiled
def test_a_scheduled_option_compiles_and_resumes_from_a_file(tmp_path):
    rule = QSigma(sigma=Linear(1, 0, over=200), **RATES)
    whole = tabrl.train(TASK, rule, steps=101, max_steps=7, seed=0)
    tabrl.train(TASK, rule, steps=40, max_steps=7, seed=0).save(tmp_path / "part.npz")
    resumed = tabrl.train(TASK, rule, steps=61, resume=tabrl.load(tmp_path / "part.npz"))
    np.testing.assert_array_equal(resumed.q, whole.q)
    assert whole.tables["sigma"] == pytest.approx(0.5, abs=0.006)


def test_visits_of_continuous_states_cannot_be_counted():
    with pytest.raises(TabrlError, match="bonus goes by a state's visits"):
        tabrl.train("MountainCar-v0", Bonus(bonus=Inverse(), features=tabrl.Tiles()), steps=1)


def test_check_rule_takes_a_schedule_that_spans_the_budget():
    assert "resumes exactly" in tabrl.check_rule(QSigma(sigma=Linear(1, 0)), values=False).passed


def test_check_rule_reports_what_passed_and_what_it_left_out():
    report = str(tabrl.check_rule(SarsaUpdate, values=False))
    assert report.startswith("SarsaUpdate passes 3 checks.")
    assert "passed   resumes exactly" in report and report.count("skipped  learns the exact values") == 4


class OwnTD(tabrl.UpdateRule):
    learns = "v"

    def update(self, step):
        target = step.reward + step.discount * self.target.next_value(step)
        self.learn(step.state, step.state, target - self.values.value(step.state))


@pytest.mark.compiled
def test_check_rule_passes_td_prediction_even_with_a_constant_step_size():
    assert not tabrl.check_rule(OwnTD(alpha=0.5)).skipped
