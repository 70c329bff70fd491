"""A network as a result's policy and value function, against a plain reference that lists every action."""

import enum
import itertools
import math
import pickle
from dataclasses import dataclass, replace

import gymnasium
import numpy as np
import pytest
from hypothesis import given

import tabrl
from tabrl.core.backend import Backend
from tabrl.core.codes import EPISODE
from tabrl.core.layout import Labels, Layout
from tabrl.core.network import Encoding, Network
from tabrl.core.records import coded_numbers
from tabrl.evaluation import rollouts
from tabrl.evaluation.measurement import measure
from tabrl.evaluation.selection import Selection
from tabrl.policy_table import write_policy
from tabrl.results import storage
from tabrl.results.history import History
from tabrl.results.networks import NetworkPolicy, NetworkValues
from tabrl.results.origin import Origin
from tabrl.results.result import Result
from tabrl.results.stored_policies import NoPolicy
from tabrl.sources.parts.network_actors import WEIGHTS_A_STEP

from helpers import few_examples, seeds

pytestmark = pytest.mark.interpreted


@pytest.fixture(autouse=True)
def few_sampled_steps(monkeypatch):
    """The types of these simulators' states show at once."""
    monkeypatch.setattr("tabrl.jit.simulators.interpreted._SAMPLED_STEPS", 5)


def random_network(seed, n_numbers, n_outputs, width=64):
    """Each number is an input, and some are clipped as further inputs."""
    rng = np.random.default_rng(seed)
    column = np.append(np.arange(n_numbers), rng.integers(n_numbers, size=1 + seed % 5))
    n = len(column)
    low = np.where(np.arange(n) < n_numbers, -np.inf, rng.uniform(0, 2, n))
    high = np.where(np.arange(n) < n_numbers, np.inf, low + 2)
    encoding = Encoding(column, low, high, rng.uniform(1, 3, n), rng.uniform(0.3, 1, n))
    shapes = (n, width), (width,), (width, width), (width,), (width, n_outputs), (n_outputs,)
    return Network(encoding, *((rng.normal(size=shape) / shape[0] ** 0.5).astype(np.float32) for shape in shapes))


def constant_network(n_numbers, outputs):
    network = random_network(0, n_numbers, len(outputs))
    return network._replace(last=0 * network.last, last_bias=np.array(outputs, np.float32))


def policy_of(simulator, n_numbers, *actors, categories=()):
    runs = range(len(actors))
    values = NetworkValues(
        layout=Layout.full(Labels([]), simulator.action_labels),
        runs=len(actors),
        critics=tuple(random_network(100 + run, n_numbers, 1) for run in runs),
        offsets=tuple(1e9 + run for run in runs),
        scales=tuple(2.0 + run for run in runs),
        n_numbers=n_numbers,
        categories=Labels(list(categories)),
    )
    return NetworkPolicy(values, actors, simulator=simulator)


def result_of(simulator, n_numbers, *actors, categories=(), horizon=None):
    n = len(actors)
    origin = Origin(
        source="test",
        how="by hand",
        backend=Backend.SIMULATOR,
        algorithm=tabrl.QLearning(),
        gamma=1.0,
        seed=0,
        runs=n if n > 1 else None,
        horizon=horizon,
    )
    counters = {"steps": np.ones(n, int), "truncations": np.zeros(n, int)}
    history = History(n, [(0, np.zeros(n, int), [np.zeros(0, EPISODE)])])
    policy = policy_of(simulator, n_numbers, *actors, categories=categories)
    return Result(origin, policy, counters, history, {"trainer.round": np.arange(n)})


def outputs(network, numbers):
    """In double precision, input by input."""
    pieces = zip(*network.encoding, strict=True)
    units = np.array([(min(max(numbers[at], low), high) - center) / scale for at, low, high, center, scale in pieces])
    for matrix, bias in ((network.first, network.first_bias), (network.second, network.second_bias)):
        z = units @ matrix + bias
        units = (z + np.hypot(z, 1)) / 2
    return units @ network.last + network.last_bias


def best_action(network, numbers, parts, is_legal=lambda action: True):
    logits = iter(outputs(network, numbers))
    by_label = [{label: next(logits) for label in part} for part in parts]
    legal = filter(is_legal, itertools.product(*parts))
    return max(legal, key=lambda action: sum(part[label] for part, label in zip(by_label, action, strict=True)))


def played(simulator, act, steps):
    """The return of a simulator that draws nothing."""
    state = simulator.reset(None)
    total = 0.0
    for _ in range(steps):
        state, reward, *_ = simulator.step(state, act(state), None)
        total += reward
    return total


def earned(simulator, policy, steps, **options):
    return tabrl.evaluate(simulator, policy, gamma=1, episodes=2, max_steps=steps, seed=0, **options)


def allows_choice(state, part, choice):
    return choice == 0 or (state[0] + part + choice) % 3 != 0


def allows_action(state, action):
    return sum(action) == 0 or (sum(action) + state[0]) % 4 == 0


def tour(parts, by_choice=False, by_action=False):
    """It goes round 35 states whatever is done, and its reward tells the action and the state."""

    def step(state, action, rng):
        reward = math.sin(state[0] + 7 * state[1] + action[0] * 0.37 + action[-1] * 1.7 + sum(action) ** 2)
        return ((state[0] + 1) % 7, (state[1] + 1.5) % 7.5, state[0] < 3), reward, False

    actions = tabrl.Product(*parts, legal=allows_choice if by_choice else None)
    return tabrl.Simulator(
        lambda rng: (0, 0.0, False), step, actions=actions, legal=allows_action if by_action else None
    )


def check_tour(seed, parts, by_choice, by_action, width=64):
    simulator = tour(parts, by_choice, by_action)
    network = random_network(seed, 3, sum(map(len, parts)), width)
    result = result_of(simulator, 3, network)

    def act(state):
        def is_legal(action):
            choices = all(allows_choice(state, *choice) for choice in enumerate(action))
            return (choices or not by_choice) and (allows_action(state, action) or not by_action)

        action = best_action(network, state, parts, is_legal)
        assert result.action(state) == action
        return action

    assert earned(simulator, result, 40).value == pytest.approx(played(simulator, act, 40), abs=1e-9)
    return simulator


@pytest.mark.compiled
def test_compiled_code_takes_the_best_legal_action():
    """Its logits fill two blocks. So do the wider network's hidden layers."""
    for seed, width in enumerate([64, 70]):
        assert not check_tour(seed, [range(3), range(14)], True, True, width).task().in_python


@few_examples
@given(seeds)
def test_any_parts_and_either_kind_of_legality(seed):
    rng = np.random.default_rng(seed)
    parts = [range(size) for size in rng.integers(2, 6, rng.integers(1, 4)).tolist()]
    check_tour(seed, parts, *(rng.random(2) < 0.6).tolist(), width=int(rng.integers(4, 80)))


@pytest.mark.parametrize("in_python", [False, True])
def test_states_that_share_a_row_of_the_cache_keep_their_own_actions(monkeypatch, in_python):
    monkeypatch.setattr("tabrl.sources.state_spaces.CACHED_STATES", 4)
    if in_python:
        monkeypatch.setattr(tabrl.Simulator, "task", lambda simulator: simulator.python_task("for a test", None))
    check_tour(3, [range(3), range(4)], True, True)


def counter(legal=None, n_actions=3, **options):
    """It counts to 4, and round again. The reward is the action."""
    return tabrl.Simulator(
        lambda rng: 0, lambda x, action, rng: ((x + 1) % 5, action, False), n_actions=n_actions, legal=legal, **options
    )


def test_work_is_counted_for_new_states_and_only_promising_actions_are_asked_about():
    simulator = counter(lambda x, action: action != 1, 4)
    policy = policy_of(simulator, 1, constant_network(1, [2, 3, 1, 2])).of_run(0)
    runs = rollouts._start(rollouts.RolloutSpec(simulator.task(), policy), 1.0, 100, 0)
    runs.set_budget(1)
    runs.advance()
    assert runs.memory.buffer(0)["total"][0] == 0  # the first of the equals 0 and 3
    assert policy.action(0, None, None) == policy.action(0, None, [3, 0]) == 0
    assert runs.memory.field("policy.n_passes")[0] == 5
    assert runs.memory.field("policy.n_queries")[0] == 5 * 3  # about 1, 0 and 1
    weights = 3 * 64 + 65 * 64 + 65 * 16
    calls = 15 + (15 + 100) / rollouts.NUMBERS_A_STEP
    assert rollouts._work(runs) == pytest.approx(100 + 8 + 5 * weights / WEIGHTS_A_STEP + calls)


def test_evaluate_stops_when_the_work_is_spent(monkeypatch):
    monkeypatch.setattr(rollouts, "STEPS_A_SECOND", 100)
    monkeypatch.setattr(rollouts, "USUAL_WORK", 100)
    monkeypatch.setattr(rollouts, "ACTOR_FIRST_LENGTH", 8)
    result = result_of(counter(), 1, constant_network(1, [0, 0, 1]))
    assert tabrl.evaluate(counter(), result, max_steps=3).episodes == rollouts.FEWEST_EPISODES
    estimate = tabrl.evaluate(counter(), result, gamma="average")
    assert estimate.value == 2
    assert "up to 8 steps" in estimate.notes[0]


@pytest.mark.parametrize("start", [0, "a word, which does not compile"])
def test_nothing_lists_the_actions_of_a_huge_product(start):
    actions = tabrl.Product(*[range(4)] * 31, legal=lambda state, part, choice: choice != part % 4)
    simulator = tabrl.Simulator(lambda rng: start, lambda x, action, rng: (x, sum(action), False), actions=actions)
    result = result_of(simulator, 1, constant_network(1, [0, 1, 2, 3] * 30 + [3, 2, 1, 0]))
    best = (3, 3, 3, 2) * 7 + (3, 3, 0)
    assert result.action(start) == result.action(start, legal=[(0,) * 31, best]) == best
    assert earned(simulator, result, 3).value == 3 * 83
    assert f"{2**62:,} actions" in str(result)


def test_a_network_that_overflows_still_takes_a_legal_action():
    simulator = tabrl.Simulator(lambda rng: 1e30, lambda x, a, rng: (x, a, False), n_actions=3, legal=lambda x, a: a)
    result = result_of(simulator, 1, constant_network(1, [0, 0, 1]))  # whose logits are all NaN there
    assert result.action(1e30) == earned(simulator, result, 1).value == 1


def test_it_sees_what_observe_shows_and_is_discounted_by_durations():
    simulator = tabrl.Simulator(
        lambda rng: [9, 0],
        lambda state, action, rng: ([9, state[1] + 1], action, False, 2.0),
        n_actions=5,
        observe=lambda state: np.array([state[1] - 3, 1], np.int8),
    )
    network = random_network(4, 2, 5)
    actions = [best_action(network, [t - 3, 1], [range(5)])[0] for t in range(8)]
    assert len(set(actions)) > 1
    estimate = tabrl.evaluate(simulator, result_of(simulator, 2, network), gamma=0.5, episodes=2, max_steps=8)
    assert estimate.value == pytest.approx(sum(action / 4**t for t, action in enumerate(actions)))


def test_under_a_horizon_it_sees_the_time():
    network = random_network(7, 2, 3)
    actions = [best_action(network, [t, t % 5], [range(3)])[0] for t in range(12)]
    assert actions[:5] != actions[5:10]
    assert tabrl.evaluate(counter(), result_of(counter(), 2, network, horizon=12), episodes=2).value == sum(actions)


@pytest.mark.parametrize("n_states", [None, 5])
def test_it_is_recorded_selected_measured_and_a_baseline(n_states):
    simulator = counter(lambda x, action: action != x, 4, n_states=n_states, max_steps=5)
    result = result_of(simulator, 1, constant_network(1, [0, 1, 3, 2]))
    frame = tabrl.record(simulator, result, episodes=2).to_frame()
    assert frame["state"].tolist() == [0, 1, 2, 3, 4] * 2
    assert frame["action"].tolist() == [2, 2, 3, 2, 2] * 2
    assert earned(simulator, lambda x: int(x == 0), 5, baseline=result).gain.value == 1 - 11
    selection = Selection(simulator.task(), 1.0, 0, 0)
    selection.add(result, 20)
    selection.add(result_of(simulator, 1, constant_network(1, [3, 2, 1, 0])), 20)
    assert selection.best is result
    assert measure(simulator.task(), result).numbers["value"] == 11


def test_it_obeys_an_environments_mask():
    class Masked(gymnasium.Env):
        observation_space = gymnasium.spaces.Box(0, 9, (1,), int)
        action_space = gymnasium.spaces.Discrete(3)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            return np.array([0]), {"action_mask": np.array([1, 1, 0], np.int8)}

        def step(self, action):
            return np.array([0]), action, False, False, {"action_mask": np.array([1, 0, 1], np.int8)}

    estimate = earned(Masked(), result_of(counter(), 1, constant_network(1, [1, 2, 0])), 3)
    assert estimate.value == 1 + 0 + 0


@pytest.mark.parametrize("in_python", [False, True])
@pytest.mark.parametrize(
    ("legal", "legal_choice", "error", "message"),
    [
        (lambda x, action: x != 3, None, tabrl.TabrlError, "The state 3 has no legal action"),
        (None, lambda x, part, choice: x != 3 or part == 1, tabrl.TabrlError, "The state 3 has no legal action"),
        (lambda x, action: 1 / (x - 3) != 0, None, ZeroDivisionError, r"legal\(3, \(1, 0\)\)"),
        (None, lambda x, part, choice: 1 / (x - 3) != 0, ZeroDivisionError, r"legal\(3, 0, 1\)"),
    ],
)
def test_faults_of_legal_give_the_usual_errors(legal, legal_choice, error, message, in_python):
    actions = tabrl.Product(range(2), range(2), legal=legal_choice)
    simulator = tabrl.Simulator(lambda rng: 0, lambda x, a, rng: (x + 1, 0, False), actions=actions, legal=legal)
    result = result_of(simulator, 1, constant_network(1, [0, 1, 1, 0]))
    with pytest.raises(error, match="division by zero" if in_python and error is ZeroDivisionError else message):
        earned(simulator.python_task("for a test", None) if in_python else simulator, result, 9)


def test_states_of_another_length_or_not_finite_are_refused():
    simulator = tabrl.Simulator(
        lambda rng: (0, 1.0), lambda x, a, rng: ((0, math.inf), 0, False), n_actions=2, legal=lambda x, a: True
    )
    result = result_of(simulator, 2, random_network(0, 2, 2))
    for refused in (
        lambda: result.value((0, math.nan)),
        lambda: result.action((0, 10**400)),
        lambda: earned(simulator, result, 3),
        lambda: tabrl.record(simulator, result, episodes=1, max_steps=3),
    ):
        with pytest.raises(tabrl.TabrlError, match="needs states of finite numbers"):
            refused()
    for refused in (lambda: result.value(1), lambda: result.action(1), lambda: earned(counter(n_actions=2), result, 3)):
        with pytest.raises(tabrl.TabrlError, match="for states of 2 numbers, and here they have 1"):
            refused()


class Sky(enum.Enum):
    CLEAR = "clear"
    RAIN = "rain"


@dataclass(frozen=True)
class Day:
    sky: Sky
    stock: tuple


CATEGORIES = [None, Sky.RAIN, "shut"]
DAYS = {
    Day(Sky.RAIN, (2, "shut")): [1, 2, 2],
    Day(Sky.CLEAR, (np.True_, None)): [-1, 1, 0],
    (0.5, 4, "?"): [0.5, 4, -1],
}
PARTS = [["wait", "sell"], [0, 1, 2]]
ACTORS = [random_network(seed, 3, 5) for seed in (1, 2)]


@pytest.fixture
def shop():
    """Two runs, on actions that are a plain list of all the pairs."""
    simulator = tabrl.Simulator(
        lambda rng: Day(Sky.RAIN, (2, "shut")),
        lambda day, action, rng: (day, action[1], False),
        actions=list(itertools.product(*PARTS)),
        legal=lambda day, action: action[1] == 1,
    )
    return result_of(simulator, 3, *ACTORS, categories=CATEGORIES)


def test_parts_that_are_not_numbers_go_by_their_positions():
    for day, numbers in DAYS.items():
        assert coded_numbers(day, Labels(CATEGORIES)) == numbers
    assert coded_numbers("word", Labels([])) == [-1]


def test_each_run_has_its_own_networks_through_files_and_pickles(shop, tmp_path):
    shop.save(tmp_path / "both.npz")
    shop[1].save(tmp_path / "one.npz")
    one = tabrl.load(tmp_path / "one.npz")
    legal = [("wait", 0), ("wait", 2), ("sell", 1)]
    for both in (shop, tabrl.load(tmp_path / "both.npz"), pickle.loads(pickle.dumps(shop))):
        assert both[1].checkpoint["trainer.round"].tolist() == [1]
        for day, numbers in DAYS.items():
            values = [run + (2 + run) * outputs(random_network(100 + run, 3, 1), numbers)[0] for run in (0, 1)]
            assert both.value(day) - 1e9 == pytest.approx(values, abs=1e-4)
            assert one.value(day) == both[1].value(day) == both.value(day)[1]
            actions = [best_action(actor, numbers, PARTS, legal.__contains__) for actor in ACTORS]
            assert both.action(day, legal=legal) == actions
            assert one.action(day, legal=legal) == both[1].action(day, legal=legal) == actions[1]
    assert one.as_policy().definition() == shop[1].as_policy().definition() != shop[0].as_policy().definition()


def test_without_its_simulator_it_asks_which_actions_are_legal(shop, tmp_path):
    day, numbers = next(iter(DAYS.items()))
    assert shop[1].action(day) == best_action(ACTORS[1], numbers, PARTS, lambda action: action[1] == 1)
    shop.save(tmp_path / "shop.npz")
    for result in (tabrl.load(tmp_path / "shop.npz")[1], pickle.loads(pickle.dumps(shop))[1]):
        with pytest.raises(tabrl.TabrlError, match=r"legal=\["):
            result.action(day)
        assert earned(shop.stored_policy.simulator, result, 4).value == 4
    result_of(counter(), 1, constant_network(1, [0, 1, 0])).save(tmp_path / "free.npz")
    assert tabrl.load(tmp_path / "free.npz").action(0) == 1


def test_a_critic_is_saved_alone(shop, tmp_path):
    origin = replace(shop.origin, is_prediction=True)
    Result(origin, NoPolicy(shop.value_function), shop.counters, shop.history).save(tmp_path / "critic.npz")
    assert tabrl.load(tmp_path / "critic.npz")[1].value((1, 2, 3)) == shop.value((1, 2, 3))[1]


def test_refusals(shop, tmp_path):
    state = (1, 2, 3)
    assert shop.action(state, "none", legal=[]) == "none"
    for refused, message in [
        (lambda: shop.action(state, legal=[]), "at least one action"),
        (lambda: shop.action(state, legal=["fly"]), "which is no action"),
        (lambda: shop.value(state, ("wait", 0)), "only state values"),
        (lambda: shop[0].as_policy().choice(state, ["fly"]), "for another task"),
        (lambda: shop.v, "cannot be listed"),
        (lambda: shop.policy, "cannot be listed"),
        (shop.policy_frame, "cannot be listed"),
        (lambda: write_policy(shop[0], tmp_path / "policy.csv"), "cannot be listed"),
    ]:
        with pytest.raises(tabrl.TabrlError, match=message):
            refused()


def test_damaged_arrays_are_refused(shop, tmp_path):
    metadata, arrays = shop.pack()
    own = shop.value_function.pack() | shop.stored_policy.pack()
    damages = [
        {name: array[..., :-1] if array.ndim else array[None]} for name, array in own.items() if ".0." not in name
    ]
    damages += [{name: arrays[name] + shift} for name in ("actor.0.column", "critic.0.column") for shift in (-1, 1)]
    for damage in damages:
        with pytest.raises(ValueError):
            Result.restore(metadata, arrays | damage)
    storage.write(tmp_path / "damaged.npz", "result", metadata, arrays | damages[-1])
    with pytest.raises(tabrl.TabrlError, match="not a whole tabrl file"):
        tabrl.load(tmp_path / "damaged.npz")
