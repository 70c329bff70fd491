"""Simulators and environments whose states get their rows as they are reached."""

import dataclasses
import enum
from fractions import Fraction
from typing import NamedTuple

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import tabrl
from tabrl.core.layout import Labels, Layout
from tabrl.core.policies import DictPolicy, TablePolicy
from tabrl.engine.states import hashed
from tabrl.policy_table import read_policy
from tabrl.policy_table.multi_column import MultiColumnPolicy

from helpers import python

pytestmark = pytest.mark.interpreted

SIZE = 300  # more than a table starts with
Q_LEARNING = tabrl.QLearning(alpha=0.2, epsilon=0.5)


def wander(place, action, rng):
    return (place * 3 + action + rng.integers(4)) % SIZE, place % 7 - action, rng.random() < 0.02


def is_open(place, action):
    return (place + action) % 4 != 0


declared = tabrl.Simulator(lambda rng: 0, wander, SIZE, 3, legal=is_open)
found = tabrl.Simulator(lambda rng: 0, wander, None, 3, legal=is_open)


def assert_alike(result, whole):
    assert len(result.states) > 64
    for name in ("q", "v", "visits"):
        if getattr(whole, name) is not None:
            np.testing.assert_array_equal(getattr(result, name), getattr(whole, name)[result.states])
    np.testing.assert_array_equal(result.returns, whole.returns)


@pytest.mark.parametrize(
    "algorithm",
    [
        pytest.param(Q_LEARNING, marks=pytest.mark.compiled),
        tabrl.Sarsa(lam=0.9, alpha=0.2, explore=tabrl.Softmax(5)),
        tabrl.DynaQ(alpha=0.2, epsilon=0.5),
    ],
    ids=repr,
)
@pytest.mark.usefixtures("full_differential_tests")
def test_found_states_learn_what_declared_ones_do(algorithm):
    assert_alike(*(tabrl.train(source, algorithm, steps=1200, seed=1) for source in (found, declared)))


@pytest.mark.parametrize("algorithm", [tabrl.TD(alpha=0.2), tabrl.MonteCarlo(alpha=0.2)], ids=repr)
def test_and_so_in_prediction(algorithm):
    def policy(place):
        return 2 if is_open(place, 2) else 1

    assert_alike(*(tabrl.predict(source, policy, algorithm, steps=1200, seed=1) for source in (found, declared)))


def test_off_policy_prediction_reaches_the_exact_value():
    walk = tabrl.Simulator(
        lambda rng: 0, lambda x, push, rng: (x + push, x + push == 2, abs(x + push) == 2), actions=[-1, 1]
    )
    for algorithm, steps in [(None, 1500), (tabrl.TD(), 8000), (tabrl.QLearning(), 8000)]:
        result = tabrl.predict(
            walk, lambda x: {1: 0.7, -1: 0.3}, algorithm, behavior="uniform", gamma=1, steps=steps, seed=0
        )
        assert result.value(0) == pytest.approx(1 / (1 + (0.3 / 0.7) ** 2), abs=0.07)  # the gambler's ruin; μ gets 0.5


def in_python(place, action, rng):
    return wander(int(Fraction(place)), action, rng)


@pytest.mark.compiled
@pytest.mark.parametrize("step", [wander, in_python])
def test_a_run_depends_on_no_other_and_survives_a_file(step, tmp_path):
    source = tabrl.Simulator(lambda rng: 0, step, None, 3, legal=is_open)
    many = tabrl.train(source, Q_LEARNING, steps=150, runs=5, seed=3, workers=2)
    one = tabrl.train(source, Q_LEARNING, steps=150, seed=3)
    assert many[0].states == one.states != many.states
    np.testing.assert_array_equal(many[0].q, one.q)
    straight = tabrl.train(source, Q_LEARNING, steps=2000, runs=5, seed=3, workers=1)
    for part, whole in [(many, straight), (many[3], straight[3])]:
        part.save(tmp_path / "part.npz")
        resumed = tabrl.train(source, resume=tabrl.load(tmp_path / "part.npz"), steps=1850)
        assert resumed.states == whole.states
        np.testing.assert_array_equal(resumed.q, whole.q)


class Place(NamedTuple):
    x: int
    is_even: bool


class Half(enum.Enum):
    LOW, HIGH = 0, 1


@dataclasses.dataclass(frozen=True)
class Frozen:
    x: int
    half: Half


class Bare:
    def __init__(self, x):
        self.x = x

    def __repr__(self):
        return "<the same for all>"


KINDS = {  # from a place to a state and back, and whether that compiles
    "negative": (lambda x: x - 10**15, lambda state: state + 10**15, True),
    "float": (lambda x: -x / 4, lambda state: int(-4 * state), True),
    "named": (lambda x: Place(x, x % 2 == 0), lambda state: state.x, True),
    "list": (lambda x: [x // 2, x % 2], lambda state: 2 * state[0] + state[1], True),
    "array": (lambda x: np.full((2, 2), x), lambda state: state[1, 0], True),
    "nested": (lambda x: ([[x, 1], [2, x]], 0.5), lambda state: state[0][1][1], True),
    "growing list": (lambda x: [0] * (x + 1), lambda state: len(state) - 1, False),
    "text": (lambda x: "=" + "a" * x, lambda state: len(state) - 1, False),
    "dataclass": (lambda x: Frozen(x, Half(x // 2 % 2)), lambda state: state.x, False),
    "fraction": (lambda x: Fraction(x, 3), lambda state: int(3 * state), False),
    "object": (Bare, lambda state: state.x, False),
    "dict": (lambda x: {"x": x, "a": "b"}, lambda state: state["x"], False),
}


@pytest.mark.compiled
@pytest.mark.parametrize("kind", KINDS)
def test_any_state_is_learned_saved_and_resumed(kind, tmp_path):
    written, place, compiles = KINDS[kind]

    def step(state, push, rng):
        return written(max(0, place(state) + push)), -1, place(state) + push == 4

    corridor = tabrl.Simulator(
        lambda rng: written(0), step, actions=[-1, 1], legal=lambda at, push: place(at) + push >= 0
    )
    rule = tabrl.QLearning(alpha=1, epsilon=0.5)
    tabrl.train(corridor, rule, gamma=1, steps=3, seed=0).save(tmp_path / "file.npz")
    tabrl.train(corridor, resume=tabrl.load(tmp_path / "file.npz"), steps=500).save(tmp_path / "file.npz")
    result = tabrl.load(tmp_path / "file.npz")
    assert result.origin.how.startswith("compiled") == compiles, result.origin.how
    assert len(result.states) == 4 and result.actions == [-1, 1]
    assert [(result.value(written(x)), result.action(written(x))) for x in range(4)] == [(x - 4, 1) for x in range(4)]
    assert result.value(written(0), -1) == -np.inf
    assert tabrl.evaluate(corridor, result, episodes=2).value == -4


def test_a_dataclass_opens_where_its_class_is_unknown(tmp_path):
    source = tabrl.Simulator(lambda rng: Frozen(1, Half.LOW), lambda state, a, rng: (state, a, True), actions=[5, 6])
    tabrl.train(source, Q_LEARNING, steps=500, seed=0).save(tmp_path / "file.npz")
    shown = python("import tabrl; print(tabrl.load('file.npz').policy_frame().to_csv(index=False))", cwd=tmp_path)
    assert shown.startswith("x,half,action,value,visits\n1,Half['LOW'],6,")


def test_bare_markers_stay_apart():
    first, second = object(), object()
    source = tabrl.Simulator(lambda rng: first, lambda at, a, rng: (second, 1, at is second), n_actions=1)
    result = tabrl.train(source, tabrl.QLearning(alpha=1), gamma=1, steps=10)
    assert (result.value(first), result.value(second)) == (2, 1)


@pytest.mark.compiled
def test_legal_is_asked_once_for_each_state():
    asked = []
    source = tabrl.Simulator(lambda rng: 0, wander, actions=[0, 1], legal=lambda *pair: asked.append(pair) or True)
    result = tabrl.train(source, Q_LEARNING, steps=2000)
    assert sorted(asked) == [(state, action) for state in result.states for action in (0, 1)]


@pytest.mark.compiled
def test_a_declared_table_takes_lists_and_labels():
    def step(state, push, rng):
        state[1] += push
        return state, -1, state[1] == 3

    source = tabrl.Simulator(
        lambda rng: [1, 0], step, (2, 4), actions=[1, -1], legal=lambda row, push: row[1] + push >= 0
    )
    result = tabrl.train(source, tabrl.QLearning(alpha=1, epsilon=0.5), gamma=1, steps=2000, seed=0)
    assert "compiled" in result.origin.how and (result.value([1, 0]), result.action([1, 1])) == (-3, 1)


@pytest.mark.compiled
@pytest.mark.parametrize(
    "step, legal, message",
    [
        (lambda x, a, rng: (rng.random(), 0, False), None, "never repeat.*observe=.*features="),
        (lambda x, a, rng: (x + 1, 0, False), None, "never repeat"),
        (lambda x, a, rng: (Frozen(rng.random(), Half.LOW), 0, False), None, "never repeat.*x keeps taking"),
        (lambda x, a, rng: (np.nan, 0, False), None, "holds NaN"),
        (lambda x, a, rng: ({x}, 0, False), None, "not hashable"),
        (lambda x, a, rng: (x + 1, 0, False), lambda x, a: x < 5, "state 5 has no legal action"),
        (lambda x, a, rng: (x, 0, False, False), None, "never True or False"),
        (lambda x, a, rng: (x, 0, False, -1), None, "duration: a number of 0 or more"),
    ],
)
def test_refusals(step, legal, message):
    with pytest.raises(tabrl.TabrlError, match=message):
        tabrl.train(tabrl.Simulator(lambda rng: 0, step, n_actions=2, legal=legal), Q_LEARNING, steps=10**6)


@pytest.mark.compiled
def test_many_states_that_do_repeat_are_not_refused():
    source = tabrl.Simulator(lambda rng: 0.0, lambda x, a, rng: (rng.integers(200_000) / 8, 0, False), n_actions=1)
    assert len(tabrl.train(source, Q_LEARNING, steps=10**6, seed=0).states) > 190_000


def test_an_error_in_legal_says_where_and_keeps_the_work():
    source = tabrl.Simulator(
        lambda rng: 9, lambda x, a, rng: (x - 1, 1, False), actions=["go"], legal=lambda x, a: 1 / x > 0
    )
    with pytest.raises(ZeroDivisionError) as raised:
        tabrl.train(source, Q_LEARNING, steps=100)
    assert "legal(0, 'go')" in raised.value.__notes__[0] and raised.value.result.steps == 8


def test_what_needs_a_list_of_the_states_says_so():
    with pytest.raises(tabrl.TabrlError, match="initial must be one number"):
        tabrl.train(found, tabrl.QLearning(initial=np.zeros(SIZE)))
    with pytest.raises(tabrl.TabrlError, match="give n_states"):
        found.to_gymnasium()
    with pytest.raises(tabrl.TabrlError, match="Leave out n_states"):
        tabrl.Simulator(lambda rng: 0, wander, (1000,) * 4, 3)
    with pytest.raises(tabrl.TabrlError, match="draws at random"):
        tabrl.evaluate(found, lambda place: int(np.random.default_rng().integers(1, 3)))
    with pytest.raises(tabrl.TabrlError, match="not legal: 0, in state 0"):
        tabrl.evaluate(found, lambda place: 0)


def test_a_log_and_a_sweep():
    log = tabrl.record(found, episodes=20, seed=0)
    steps = log.to_frame()
    going_on = steps[~steps["terminated"]]
    assert ((going_on["next_state"] - 3 * going_on["state"] - going_on["action"]) % SIZE < 4).all()
    np.testing.assert_array_equal(steps["reward"], steps["state"] % 7 - steps["action"])
    one, other = (tabrl.sweep(source, [Q_LEARNING], episodes=10, runs=3, seed=0) for source in (found, declared))
    assert one.rows() == other.rows()


class Masked(gymnasium.Env):
    """The action that would pay most is masked, and which that is changes from visit to visit."""

    observation_space, action_space = spaces.Discrete(5), spaces.Discrete(3)

    def show(self):
        self.barred = self.np_random.integers(3)
        return int(self.np_random.integers(3)), {"action_mask": (np.arange(3) != self.barred).astype(np.int8)}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self.show()

    def step(self, action):
        assert action != self.barred
        observation, info = self.show()
        return observation, float(action), self.np_random.random() < 0.1, False, info


@pytest.mark.parametrize("algorithm", [Q_LEARNING, None])
def test_a_mask_is_obeyed_on_every_step(algorithm):
    result = tabrl.train(Masked(), algorithm, steps=600, seed=0)
    assert result.q.shape == (5, 3) and result.visits[:3].sum() > 0 == result.visits[3:].sum()
    at_random = tabrl.evaluate(Masked(), "uniform", gamma=0, episodes=3000, max_steps=1, seed=0)
    assert at_random.value == pytest.approx(1, abs=0.06)
    for policy in (result, "uniform"):
        assert tabrl.evaluate(Masked(), policy, gamma=0, episodes=30, seed=0).value > 0


def test_taxis_mask_stays_advice():
    result = tabrl.train(gymnasium.Wrapper(gymnasium.make("Taxi-v4")), Q_LEARNING, steps=2000, seed=0)
    assert np.isfinite(result.q).all() and result.visits[:, 5].sum() > 50


def test_dict_observations_reach_every_target():
    from grid_world import MOVES, GridWorld

    result = tabrl.train(GridWorld(4), steps=20_000, seed=0)
    frame = result.policy_frame()
    assert list(frame) == ["agent_0", "agent_1", "target_0", "target_1", "action", "value", "visits"]
    assert len(frame) == 16 * 15
    for *cells, action, value, _ in frame.itertuples(index=False):
        agent, target = np.reshape(cells, (2, 2))
        assert result.action({"target": target, "agent": agent}) == action
        assert abs(agent + MOVES[action] - target).sum() == abs(agent - target).sum() - 1
        assert value == pytest.approx(0.99 ** (abs(agent - target).sum() - 1))


def test_uneven_edges():
    env = tabrl.discretize("CartPole-v1", [1, [-0.5, 0.5], [-0.1, 0, 0.05], [0]])
    assert [space.n for space in env.observation_space] == [1, 3, 4, 2]
    assert env.observation(np.array([0, -9, 0, 3])) == (0, 0, 2, 1)
    assert env.observation(np.array([0, 0.5, -0.05, -3])) == (0, 2, 1, 0)
    with pytest.raises(tabrl.TabrlError, match="must rise"):
        tabrl.discretize("MountainCar-v0", [3, [1, 0]])


@pytest.mark.interpreted
def test_state_values_keep_their_places_when_the_table_grows():
    """Monte Carlo keeps V after Q in one array. Each episode is one step, from a state that is its own reward."""
    lottery = tabrl.Simulator(lambda rng: rng.integers(200), lambda state, action, rng: (0, state, True), n_actions=2)
    result = tabrl.predict(lottery, "uniform", tabrl.MonteCarlo(), episodes=300, seed=0)
    assert len(result.states) > 128 and result.v.tolist() == result.states


class Rung(NamedTuple):
    is_odd: bool  # which leaves padding in a key
    at: tuple[int, float]


def rung_of(n):
    return Rung(n % 2 == 1, (20 - n // 2, n / -4))


def climb(rung, action, rng):
    n = int(-4 * rung.at[1]) + 1
    return rung_of(n), n * (action == "high"), n == 60


def is_allowed(rung, action):
    return action == "low" or rung.at[1] != -12.5


ladder = tabrl.Simulator(lambda rng: rung_of(0), climb, actions=["low", "high"], legal=is_allowed)


def table_of(shares, label=rung_of):
    """From each rung's probability of "high". Its actions are in the other order."""
    layout = Layout.full(Labels(list(map(label, shares))), Labels(["high", "low"]))
    return TablePolicy(layout, np.ravel([(share, 1.0 - share) for share in shares.values()]))


@pytest.fixture
def asked(monkeypatch):
    """The rungs about which Python is asked."""
    monkeypatch.setattr(hashed, "FEWEST_ASKED", 3)
    rungs = []
    choice = TablePolicy.choice
    monkeypatch.setattr(TablePolicy, "choice", lambda *given: rungs.append(-4 * given[1].at[1]) or choice(*given))
    return rungs


@pytest.mark.compiled
def test_a_table_acts_without_python_wherever_it_is_sure(asked):
    shares = {n: n % 3 == 0 for n in range(60) if n != 30} | {40: 1e-12}
    assert tabrl.evaluate(ladder, table_of(shares), gamma=1, episodes=2).value == sum(range(1, 60, 3)) - 31
    assert asked == [0, 1, 2, 30, 40]


@pytest.mark.parametrize("algorithm", [None, tabrl.MonteCarlo()], ids=repr)
def test_and_so_it_does_in_prediction(algorithm, asked):
    table = table_of({n: n % 3 == 0 for n in range(60)})
    result = tabrl.predict(ladder, table, algorithm, gamma=1, episodes=2, seed=0)
    assert result.value(rung_of(0)) == pytest.approx(sum(range(1, 60, 3)))
    assert set(asked) == {0, 1, 2}


@pytest.mark.parametrize("answer", [lambda action: action, lambda action: {action: 1.0}], ids=["action", "probability"])
def test_a_dict_acts_without_python_too(answer, asked, monkeypatch):
    choice = DictPolicy.choice
    monkeypatch.setattr(DictPolicy, "choice", lambda *given: asked.append(-4 * given[1].at[1]) or choice(*given))
    answers = {rung_of(n): answer("high" if n % 3 == 0 else "low") for n in range(60)}
    answers[rung_of(40)] = {"high": 1e-12, "low": 1.0}
    assert tabrl.evaluate(ladder, answers, gamma=1, episodes=2).value == sum(range(1, 60, 3))
    assert asked == [0, 1, 2, 40]


def test_and_so_does_a_spreadsheet_whose_columns_are_in_another_order(asked, monkeypatch, tmp_path):
    def step(state, action, rng):
        return (state[0] + 1, 7), float(state[0] * action), state[0] == 19

    path = tmp_path / "policy.csv"
    path.write_text("state_1,state_0,action\n" + "".join(f"7,{n},{n % 2}\n" for n in range(20)))
    choice = MultiColumnPolicy.choice
    monkeypatch.setattr(MultiColumnPolicy, "choice", lambda *given: asked.append(given[1][0]) or choice(*given))
    walk = tabrl.Simulator(lambda rng: (0, 7), step, n_actions=2)
    assert tabrl.evaluate(walk, read_policy(path), gamma=1, episodes=2).value == sum(range(1, 20, 2))
    assert asked == [0, 1, 2]


def test_a_listed_action_that_is_not_legal_is_still_refused(asked):
    with pytest.raises(tabrl.TabrlError, match=r"not legal: 'high', in state .*-12\.5"):
        tabrl.evaluate(ladder, table_of(dict.fromkeys(range(60), 1)), gamma=1, episodes=2)


def test_a_state_that_only_rounds_to_a_key_is_not_taken_for_it(asked):
    table = table_of(dict.fromkeys(range(20), 1), lambda n: (n % 2 == 1, (20.5 - n // 2, n / -4)))
    assert tabrl.evaluate(ladder, table, gamma=1, episodes=2).value == 0


def test_the_states_of_several_runs_are_listed_once_and_in_order():
    result = tabrl.train(ladder, Q_LEARNING, gamma=1, episodes=1, runs=2, seed=0)
    assert list(result.states) == sorted(map(rung_of, range(60)))
    np.testing.assert_array_equal(result.visits.sum(axis=-1), np.ones((2, 60)))
