"""Rules that users write: compiled, checked, cached by their source, saved and resumed."""

import dataclasses
import inspect
import math

import numpy as np
import own_rules
import pytest
from hypothesis import given
from hypothesis import strategies as st
from studying import assert_identical

import tabrl
from tabrl import TabrlError

from helpers import Experience, alphas, assert_same, assert_values, examples, python, seeds
from reference import run

pytestmark = pytest.mark.interpreted

ONE_STEP = tabrl.MDP([[[(1, 0, 1, True)]]])
TASK = tabrl.envs.random_mdp(5, 3)
RATES = {"alpha": 0.5, "epsilon": 0.2}
EXAMPLES = [own_rules.MaxminQLearning(tables=3), own_rules.SpeedyQLearning(), own_rules.CountBonus(bonus=0.3)]


@pytest.mark.parametrize("rule", EXAMPLES, ids=repr)
@examples
@given(seeds, alphas, st.sampled_from([0.0, 1.5]))
def test_the_examples_equal_their_plain_twins(rule, seed, alpha, initial):
    rule, seen = dataclasses.replace(rule, alpha=alpha, initial=initial), Experience(seed)
    Q = run.action_values(rule, seen.episodes, seen.legal, 0.9, seed=seed)
    assert_values(tabrl.train(seen.log, rule, gamma=0.9, passes=1, seed=seed), Q)
    assert len(inspect.getsourcelines(type(rule))[0]) <= 20


class Best(tabrl.TargetRule):
    def bootstrap(self, step):
        return self.values.best(step.next_state)

    def trace_coefficient(self, state, pair, ratio):
        return 1.0 if self.values.value(pair) == self.values.best(state) else 0.0


class PlainTD(tabrl.UpdateRule):
    learns = "v"

    def update(self, step):
        target = step.reward + step.discount * self.target.next_value(step)
        self.learn(step.state, step.state, step.ratio * (target - self.values.value(step.state)))


class Optimistic(tabrl.ExplorationRule):
    c: float = 1
    taken = tabrl.per("pair", int)
    times = tabrl.per("state", int, fill=1)

    def score(self, state, pair):
        if self.taken[pair] == 0:
            return math.inf
        return self.values.value(pair) + self.c * math.sqrt(math.log(self.times[state]) / self.taken[pair])

    def chose(self, state, pair):
        self.taken[pair] += 1
        self.times[state] += 1


class Boltzmann(tabrl.ExplorationRule):
    def weight(self, state, pair):
        return math.exp(self.values.value(pair) / 2)


class ByEpisode(tabrl.Schedule):
    top: float = 1.0

    def value(self, visit, step, episode):
        return self.top / episode


@pytest.mark.parametrize(
    "own, built_in",
    [
        (Best(lam=0.8, **RATES), tabrl.QLearning(lam=0.8, **RATES)),
        (tabrl.QLearning(alpha=0.5, explore=Optimistic(c=2)), tabrl.QLearning(alpha=0.5, explore=tabrl.UCB(2))),
        (tabrl.ExpectedSarsa(alpha=0.2, explore=Boltzmann()), tabrl.ExpectedSarsa(alpha=0.2, explore=tabrl.Softmax(2))),
        (
            tabrl.QLearning(alpha=lambda k: k**-0.7, epsilon=ByEpisode()),
            tabrl.QLearning(alpha=tabrl.Inverse(0.7), epsilon=tabrl.Inverse(per="episode")),
        ),
    ],
    ids=lambda algorithm: repr(algorithm)[:50],
)
def test_a_built_in_rule_written_again_learns_the_same(own, built_in):
    assert_same(*(tabrl.train(TASK, algorithm, steps=2000, seed=0) for algorithm in (own, built_in)), 1e-9)


def test_a_rule_for_prediction():
    seen, rules = Experience(0), (PlainTD(alpha=0.1), tabrl.TD(alpha=0.1, importance="per-decision"))
    assert_same(*(tabrl.predict(seen.log, seen.pi, rule, passes=1) for rule in rules), 1e-12)
    with pytest.raises(TabrlError, match="belongs in predict"):
        tabrl.train(TASK, PlainTD())


RULE_FILE = """
import tabrl
SCALE = {scale}
def scaled(x):
    return {sign}x * SCALE
class Mine(tabrl.UpdateRule):
    def update(self, step):
        self.learn(step.state, step.pair, scaled(step.reward){more})
print(tabrl.train(tabrl.MDP([[[(1, 0, 1, True)]]]), Mine(alpha=1, epsilon=0), episodes=1).value(0))
"""


@pytest.mark.compiled
def test_an_edited_rule_runs_its_new_code_and_not_what_another_process_cached(capsys):
    """Each edit differs from the original alone: in a constant, and in the code."""
    original, *edited = (
        RULE_FILE.format(scale=scale, sign=sign, more=more)
        for scale, sign, more in [(2, "", ""), (3, "", ""), (2, "-", " + 1")]
    )
    assert python(original) == "2.0"
    exec("".join(edited), {"__name__": "__main__"})
    assert capsys.readouterr().out.split() == ["3.0", "-1.0"]


PAY = 1.0


class Paying(tabrl.UpdateRule):
    total = tabrl.variable(0.0)  # the loop has a field of this name too

    def update(self, step):
        self.total += 100
        self.learn(step.state, step.pair, PAY - self.values.value(step.pair))


@pytest.mark.compiled
def test_fields_do_not_collide_and_constants_are_read_anew(monkeypatch):
    first = tabrl.train(ONE_STEP, Paying(alpha=1, epsilon=0), episodes=2)
    monkeypatch.setitem(globals(), "PAY", 7.0)
    assert (first.returns.tolist(), first.value(0)) == ([1, 1], 1)
    assert tabrl.train(ONE_STEP, Paying(alpha=1, epsilon=0), episodes=2).value(0) == 7


def test_a_saved_run_resumes_with_its_own_rule_and_no_other(tmp_path, monkeypatch):
    rule = own_rules.MaxminQLearning(tables=3, **RATES)
    tabrl.train(TASK, rule, steps=300, seed=0).save(tmp_path / "run.npz")
    saved = tabrl.load(tmp_path / "run.npz")
    assert (repr(saved.algorithm), saved.algorithm.tables) == (repr(rule), 3)
    assert_same(tabrl.train(TASK, rule, resume=saved, steps=200), tabrl.train(TASK, rule, steps=500, seed=0))
    with pytest.raises(TabrlError, match="Give it again"):
        tabrl.train(TASK, resume=saved)
    with pytest.raises(TabrlError, match="learned by Maxmin"):
        tabrl.train(TASK, dataclasses.replace(rule, tables=2), resume=saved)
    monkeypatch.setattr(type(rule), "update", own_rules.CountBonus.update)
    with pytest.raises(TabrlError, match="has changed"):
        tabrl.train(TASK, rule, resume=saved)


def test_an_agent_with_its_own_rule_grows_and_is_saved(tmp_path):
    def wander(agent, first, last):
        for t in range(first, last):
            agent.observe(t % 100, agent.act(t % 100), math.sin(t), (t + 1) % 100, False)
        return agent

    rule = own_rules.MaxminQLearning(initial=2, **RATES)
    wander(tabrl.Agent(rule, None, 2, seed=0), 0, 50).save(tmp_path / "agent.npz")
    with pytest.raises(TabrlError, match="algorithm="):
        tabrl.load(tmp_path / "agent.npz")
    whole = wander(tabrl.Agent(rule, None, 2, seed=0), 0, 900)
    assert_same(wander(tabrl.load(tmp_path / "agent.npz", rule), 50, 900).result(), whole.result())


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class Halved(tabrl.QLearning):
    halvings: int = 1

    def __post_init__(self):
        object.__setattr__(self, "alpha", 0.5**self.halvings)


def test_a_subclass_of_a_built_in_rule_is_never_taken_for_its_base(tmp_path):
    tabrl.train(TASK, Halved(epsilon=0.2), steps=10).save(tmp_path / "run.npz")
    assert type(tabrl.load(tmp_path / "run.npz").algorithm).__name__ == "Halved"
    with pytest.raises(TabrlError, match="Give it again"):
        tabrl.train(TASK, resume=tabrl.load(tmp_path / "run.npz"))
    call = {"episodes": 5, "runs": 2, "out": tmp_path / "study.npz"}
    first = tabrl.sweep(TASK, {"mine": Halved(epsilon=0.2)}, **call)
    assert_identical(tabrl.sweep(TASK, {"mine": Halved(epsilon=0.2)}, **call), first)
    with pytest.raises(TabrlError, match="different sweep"):
        tabrl.sweep(TASK, {"mine": Halved(epsilon=0.2, halvings=2)}, **call)
    with pytest.raises(TabrlError, match="would never run"):
        type("Mine", (tabrl.QLearning,), {"update": Paying.update})


def rule_of(update=None, base=tabrl.UpdateRule, **members):
    return type("Mine", (base,), {"__module__": __name__} | members | ({"update": update} if update else {}))


def misspelt(self, step):
    self.learn(step.state, step.pair, self.bonsu)


def past_the_end(self, step):
    self.learn(step.state, step.pair, step.reward + step.discount * self.values.best(step.next_state))


@pytest.mark.compiled
@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: rule_of()(), "must define the method update"),
        (lambda: rule_of(base=tabrl.TargetRule)(), "must define the method bootstrap"),
        (lambda: rule_of(misspelt)(bonsu=1), "no option 'bonsu'"),
        (lambda: rule_of(misspelt)(), "Mine.update cannot be compiled.*bonsu"),
        (lambda: rule_of(misspelt, buffer=tabrl.per("pair"))(), "'buffer'.*Rename it"),
        (lambda: rule_of(misspelt, values=tabrl.per("pair"))(), "'values'.*Rename it"),
        (lambda: rule_of(misspelt, cost=tabrl.per("pair"))(), "'cost'.*Rename it"),
        (lambda: rule_of(misspelt, own=tabrl.per("pair", fill="start"))(), "needs the setting 'start'"),
        (lambda: rule_of(past_the_end)(), "outside its table"),
        (lambda: tabrl.QLearning(alpha=lambda k: 2 / k), r"alpha\(1\) must be"),
        (lambda: tabrl.QLearning(alpha=lambda k: k / 200, epsilon=0), "schedule gave a rate"),
        (lambda: tabrl.QLearning(explore=rule_of(base=tabrl.ExplorationRule)()), "score and weight"),
    ],
)
def test_slips_are_named(make, message):
    with pytest.raises(TabrlError, match=message):
        tabrl.train(ONE_STEP, make(), episodes=300)


def undiscounted(self, step):
    self.learn(step.state, step.pair, step.reward + self.target.next_value(step) - self.values.value(step.pair))


@pytest.mark.compiled
def test_check_rule():
    tabrl.check_rule(own_rules.CountBonus)
    with pytest.raises(TabrlError, match=r"step\.discount"):
        tabrl.check_rule(rule_of(undiscounted))
    with pytest.raises(TabrlError, match="counts no visits"):
        tabrl.check_rule(rule_of(lambda self, step: self.values.add(step.state, step.pair, 0.1)), values=False)


def test_initial_may_be_an_array_or_a_result(tmp_path):
    task = tabrl.MDP({"a": {"x": [(1, "b", 0, False)], "y": [(1, "b", 0, False)]}, "b": {"x": [(1, "b", 0, True)]}})
    rule = tabrl.QLearning(alpha=0.5, epsilon=0, initial=[[1, 3], [8, np.nan]])
    result = tabrl.train(task, rule, gamma=0.5, steps=1, seed=0)
    assert (result.value("a", "x"), result.value("a", "y")) == (1, 3.5)
    result.save(tmp_path / "run.npz")
    rest = tabrl.train(task, resume=tabrl.load(tmp_path / "run.npz"), steps=5)
    assert_same(rest, tabrl.train(task, rule, gamma=0.5, steps=6, seed=0))

    reordered = tabrl.MDP({"new": {"y": [(1, "a", 0, False)]}, "a": {"y": [(1, "new", 1, True)]}})
    warm = tabrl.train(reordered, tabrl.QLearning(alpha=1, epsilon=0, initial=result), gamma=1, steps=1)
    assert warm.v.tolist() == [3.5, 3.5]
    with pytest.raises(TabrlError, match=r"Give \(2, 2\) for Q"):
        tabrl.train(task, tabrl.QLearning(initial=np.zeros(3)))
