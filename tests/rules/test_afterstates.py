"""Learners keep one value for each afterstate, in a table or with features, for one player or two."""

from dataclasses import replace

import numpy as np
import pytest

import tabrl
from tabrl.algorithms import compare, pack, unpack
from tabrl.jit.hashing.fingerprint import Match

pytestmark = pytest.mark.interpreted
FULL = 4
DEMANDS = (0, 1, 2, 3)


def ordered(stock, order):
    return stock + order, -0.4 * order - 0.3 * (order > 0)


def sell(stock, order, rng):
    stock, reward = ordered(stock, order)
    sold = min(stock, rng.integers(len(DEMANDS)))
    return stock - sold, reward + sold - 0.1 * (stock - sold), False


def shop(n_states=None, step=sell, afterstate=ordered):
    return tabrl.Simulator(
        lambda rng: 0, step, n_states, FULL + 1, legal=lambda stock, order: stock + order <= FULL, afterstate=afterstate
    )


def watched_shop(steps, afterstate=ordered):
    """It is stepped from Python."""
    n_steps = 0

    def step(stock, order, rng):
        nonlocal n_steps
        n_steps += 1
        outcome = sell(stock, order, rng)
        steps.append((stock, order, *outcome[:2]))
        return outcome

    return shop(step=step, afterstate=afterstate)


def afterstate_td(steps, alpha):
    """Q-learning on afterstates, as plainly as it can be written. `alpha` takes the afterstate's count of updates."""
    values = np.zeros(FULL + 1)
    counts = np.zeros(FULL + 1)

    def q(stock, order):
        after, reward = ordered(stock, order)
        return reward + values[after]

    for stock, order, next_stock, reward in steps:
        best = max(q(next_stock, other) for other in range(FULL + 1 - next_stock))
        counts[stock + order] += 1
        values[stock + order] += alpha(counts[stock + order]) * (reward + 0.9 * best - q(stock, order))
    return {(stock, order): q(stock, order) for stock in range(FULL + 1) for order in range(FULL + 1 - stock)}


def steps_of(source, rule, n):
    table = tabrl.explain(source, rule, gamma=0.9, steps=n, seed=0)
    return list(table[["state", "action", "next_state", "reward"]].itertuples(index=False))


def assert_q(result, expected):
    assert {pair: result.value(*pair) for pair in expected} == pytest.approx(expected, rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("n_states", [None, FULL + 1])
def test_a_table_counts_and_learns_by_afterstate(n_states, tmp_path):
    rule = tabrl.TD(alpha=tabrl.Inverse(), epsilon=0.5)
    tabrl.train(shop(n_states), rule, gamma=0.9, steps=7, seed=0).save(tmp_path / "part.npz")
    result = tabrl.train(shop(n_states), resume=tabrl.load(tmp_path / "part.npz"), steps=193)
    assert_q(result, afterstate_td(steps_of(shop(n_states), rule, 200), lambda k: 1 / k))
    assert result.visits[0].sum() == 200 and result.visits[0, 3] == result.visits[2, 1] > 0


def named(stock, order):
    after, reward = ordered(stock, order)
    return f"{after} in stock", reward


@pytest.mark.parametrize(
    "features, afterstate", [(None, named), (lambda after: after, ordered), (tabrl.NTuples([(0,)], 5), ordered)]
)
def test_a_simulator_that_is_stepped_from_python(features, afterstate):
    steps = []
    rule = tabrl.QLearning(alpha=0.2, epsilon=0.5, features=features)
    result = tabrl.train(watched_shop(steps, afterstate), rule, gamma=0.9, steps=200, seed=0)
    assert_q(result, afterstate_td(steps[-200:], lambda k: 0.2))


@pytest.mark.parametrize(
    "rule",
    [
        tabrl.Sarsa(alpha=0.2, epsilon=0.5, lam=0.8),
        tabrl.ExpectedSarsa(alpha=0.2, explore=tabrl.Softmax(), n=3),
        tabrl.MonteCarlo(alpha=0.2, epsilon=0.5, visit="every"),
        tabrl.TD(alpha=tabrl.TemporalCoherence(), epsilon=0.5),
    ],
    ids=repr,
)
def test_one_feature_for_each_afterstate_is_the_table(rule):
    def learn(n_states, features):
        return tabrl.train(shop(n_states), replace(rule, features=features), gamma=0.9, steps=150, max_steps=9, seed=0)

    table = learn(FULL + 1, None)
    expected = {(stock, order): table.value(stock, order) for stock in range(4) for order in range(FULL + 1 - stock)}
    for n_states, features in [(None, None), (None, lambda after: after), (FULL + 1, np.eye(FULL + 1))]:
        assert_q(learn(n_states, features), expected)


def take(position, n):
    heap, _ = position
    return heap - n, heap == n


def nim(heap=9, **options):
    """Whoever takes the last object wins, so a multiple of 4 is lost."""

    def step(position, n, rng):
        left, won = take(position, n)
        return (left, 1 - position[1]), won, won

    options |= {"legal": lambda position, n: n <= position[0], "player": lambda position: position[1]}
    return tabrl.Simulator(lambda rng: (heap, 0), step, actions=[1, 2, 3], afterstate=take, **options)


@pytest.mark.parametrize("features", [None, lambda left: left])
@pytest.mark.parametrize("options", [{}, {"n_states": (10, 2)}])
def test_self_play_finds_the_values_of_nim(features, options):
    result = tabrl.train(nim(**options), tabrl.TD(alpha=1, epsilon=1, features=features), gamma=1, steps=600, seed=0)
    for heap in range(1, 8):
        assert result.value((heap, 1)) == (1 if heap % 4 else -1)
        assert heap % 4 in (0, result.action((heap, 1)))
    against_random = tabrl.evaluate(nim(**options), result, opponent="uniform", episodes=10, seed=0)
    assert against_random.value == 1


def test_features_work_in_a_game_without_afterstates():
    game = nim()
    game.afterstate = None
    rule = tabrl.QLearning(alpha=1, epsilon=1, features=lambda position: position[0])
    result = tabrl.train(game, rule, gamma=1, steps=600, seed=0)
    assert [result.value((heap, 0)) for heap in range(1, 9)] == [1, 1, 1, -1] * 2


@pytest.mark.compiled
def test_many_afterstates_stay_apart_as_the_table_grows():
    """Each move wins or loses at once in the end, so a collision or a lost link would show as a wrong value."""
    result = tabrl.train(nim(301), tabrl.TD(alpha=1, epsilon=1), gamma=1, steps=300_000, seed=0)
    assert [result.value((heap, 0)) for heap in range(1, 280)] == [1 if heap % 4 else -1 for heap in range(1, 280)]
    assert result.visits[result.states.index((5, 0)), 0] == result.visits[result.states.index((6, 0)), 1]


def test_a_horizon_keeps_the_afterstates_of_each_step_apart():
    result = tabrl.train(shop(), tabrl.TD(alpha=tabrl.Inverse(), epsilon=1), gamma=1, horizon=2, steps=4000, seed=0)
    assert result.value((1, 1), 1) - ordered(1, 1)[1] == pytest.approx(result.value((1, 2), 0))
    assert result.value((1, 2), 0) == pytest.approx(1.25 - 0.1 * 0.75, abs=0.15)


def test_a_saved_result_plays_in_its_simulator_and_asks_for_it_to_act(tmp_path):
    result = tabrl.train(shop(), tabrl.TD(features=tabrl.Fourier(2)), gamma=0.9, steps=300, seed=0)
    result.save(path := tmp_path / "result.npz")
    settings = {"gamma": 0.9, "episodes": 3, "max_steps": 10, "seed": 0}
    played = [tabrl.evaluate(shop(), one, **settings).value for one in (tabrl.load(path), result.action)]
    assert played[0] == pytest.approx(played[1])
    with pytest.raises(tabrl.TabrlError, match="source=simulator"):
        tabrl.load(path).value(0, 1)
    assert tabrl.load(path, source=shop()).value(0, 1) == result.value(0, 1)


@pytest.mark.parametrize("n_states", [None, FULL + 1])
@pytest.mark.parametrize(
    "afterstate, message",
    [
        (lambda stock, order: stock + order, r"must return \(afterstate, reward\)"),
        (lambda stock, order: (stock, "dear"), r"must return \(afterstate, reward\)"),
        (lambda stock, order: (stock, np.nan), "gave nan"),
        (None, "give the Simulator an afterstate"),
    ],
)
def test_refusals(n_states, afterstate, message):
    with pytest.raises(tabrl.TabrlError, match=message):
        tabrl.train(shop(n_states, afterstate=afterstate), tabrl.TD(), steps=10)


def test_an_afterstate_that_a_float_cannot_hold_is_refused():
    with pytest.raises(tabrl.TabrlError, match=r"below 2\*\*53"):
        tabrl.train(shop(afterstate=lambda stock, order: (2**60 + stock + order, 0)), tabrl.TD(), steps=10)


def test_a_rule_that_was_saved_before_td_could_explore_is_the_same_rule():
    rule = tabrl.TD(alpha=lambda k: 1 / k)
    packed = pack(rule)
    del packed["options"]["epsilon"], packed["options"]["explore"]
    assert compare(rule, unpack(packed)) is Match.SAME
    assert compare(replace(rule, epsilon=0.1), unpack(packed)) is Match.CHANGED


@pytest.mark.parametrize("n_states", [None, FULL + 1])
def test_each_setting_of_a_sweep_learns_as_it_would_alone(n_states):
    def first_value(result):
        return result.value(0)

    rules = [tabrl.TD(), tabrl.DoubleQLearning(), tabrl.TD(features=tabrl.Fourier(2)), tabrl.ActorCritic()]
    study = tabrl.sweep(shop(n_states), rules, steps=50, runs=1, seed=0, measure=first_value)
    alone = [first_value(tabrl.train(shop(n_states), rule, steps=50, seed=0)) for rule in rules]
    assert study.scores[:, 0].tolist() == pytest.approx(alone)


@pytest.mark.parametrize("n_states, features", [(None, None), (2, None), (None, lambda after: after)])
def test_a_prize_that_no_step_has_paid_yet_is_no_divergence(n_states, features):
    def afterstate(state, action):
        return state, 1e6 * state * action

    source = tabrl.Simulator(lambda rng: 0, lambda *_: (1, 0, False), n_states, 2, afterstate=afterstate)
    assert tabrl.train(source, tabrl.TD(alpha=1, features=features), gamma=1, steps=1).value(0) == 1e6


@pytest.mark.parametrize("n_states", [None, (2, 2)])
@pytest.mark.parametrize("features", [None, lambda after: after])
def test_the_players_value_one_afterstate_apart(n_states, features):
    """Either player's move leads to the same afterstate, and then pays 1 to the first player or 5 to the second."""
    game = tabrl.Simulator(
        lambda rng: (0, int(rng.integers(2))),
        lambda state, action, rng: (state, 1 + 4 * state[1], True),
        n_states,
        1,
        player=lambda state: state[1],
        afterstate=lambda state, action: (0, 0),
    )
    result = tabrl.train(game, tabrl.TD(alpha=1, features=features), steps=20, seed=0)
    assert (result.value((0, 0)), result.value((0, 1))) == (1, 5)
