"""Actions of several parts. The reference is the list that `itertools.product` gives."""

import itertools
import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tabrl
from tabrl import Product, Simulator, TabrlError
from tabrl.core.layout import Labels, Layout
from tabrl.core.product import ProductLabels
from tabrl.jit.hashing.fingerprint import fingerprint
from tabrl.jit.simulators.abi import IS_LEGAL, RAISED, RESET, REWARD
from tabrl.jit.simulators.spec import SimulatorSpec
from tabrl.results.labels import pack_labels, unpack_labels
from tabrl.sources.action_functions import label_by_position, legal_by_label, legal_by_position
from tabrl.sources.full_observability import with_player_in_observation
from tabrl.sources.horizons import with_horizon
from tabrl.sources.probing import has_continuous_part

pytestmark = pytest.mark.interpreted

PARTS = range(1, 4), ["road", "air"]
HUGE = [range(1000)] * 6


@pytest.fixture(autouse=True)
def few_sampled_steps(monkeypatch):
    monkeypatch.setattr("tabrl.jit.simulators.interpreted._SAMPLED_STEPS", 20)


def start(rng):
    return 0


def deliver(stock, order, rng):
    amount, by = order
    stock = max(stock + amount - int(rng.integers(4)), 0)
    return min(stock, 4), -stock - (by == "air"), rng.random() < 0.2


def has_room(stock, part, choice):
    return part == 1 or choice <= max(4 - stock, 1)


def is_light(stock, order):
    return order != (2, "air")


def add_up(total, action, rng):
    return (total + action[0]) % 7, action[-1] / 2, False


ranges = st.builds(range, st.integers(-2, 0), st.integers(1, 3), st.integers(1, 2))
lists = st.lists(st.sampled_from([5, 1.5, "a", None, (1, 2)]), min_size=1, max_size=3, unique=True)


@settings(max_examples=30, deadline=None)
@given(st.lists(ranges | lists, min_size=1, max_size=4), st.data())
def test_a_product_agrees_with_the_list_of_its_tuples(parts, data):
    listed = list(itertools.product(*parts))
    choices = [(number, label) for number, part in enumerate(parts) for label in part]
    barred = data.draw(st.sets(st.sampled_from(choices), max_size=2))
    barred_action = data.draw(st.sampled_from(listed))
    product = Product(*parts, legal=lambda state, part, choice: (part, choice) not in barred)
    simulator = Simulator(start, add_up, actions=product, legal=lambda state, action: action != barred_action)
    labels = simulator.action_labels
    positions = list(range(len(listed)))

    assert list(product) == product[:] == list(map(label_by_position(product), positions)) == listed
    assert list(map(labels.find, listed)) == list(map(product.index, listed)) == positions
    assert labels.part_sizes == Labels(listed).part_sizes == tuple(map(len, parts))
    assert labels == Labels(listed) == unpack_labels(json.loads(json.dumps(pack_labels(labels))))
    assert list(map(product.choice, range(len(choices)))) == choices

    legal = [action != barred_action and barred.isdisjoint(enumerate(action)) for action in listed]
    answers = [legal_by_position(simulator)(0, query) for query in range(len(listed) + len(choices))]
    assert answers == legal + [choice not in barred for choice in choices]
    assert [legal_by_label(simulator)(0, action) for action in listed] == legal
    spec = SimulatorSpec(None, len(listed), None, False, labels.part_sizes)
    drawn = spec.some_legal_actions(answers.__getitem__, np.random.default_rng(0))
    assert all(legal[action] for action in drawn)
    assert drawn or legal.count(True) < 4  # with few left, every attempt may meet the barred action
    for stranger in ((*listed[0], 0), (*listed[0][:-1], 99)):
        assert stranger not in product
        assert not legal_by_label(simulator)(0, stranger)


@pytest.mark.parametrize(
    "names",
    [range(4), "abcd", [(0, 0), (1, 0), (0, 1), (1, 1)], [(0, 0), (0, 1), (1, 0), (2, 1)], [(0,), (0, 1), 2, ()]],
)
def test_labels_that_are_no_product_in_order_have_one_part(names):
    assert Labels(names).part_sizes == (4,)


def as_product(**options):
    return Simulator(start, deliver, actions=Product(*PARTS, legal=has_room), legal=is_light, **options)


def as_list(**options):
    def legal(stock, order):
        return has_room(stock, 0, order[0]) and is_light(stock, order)

    return Simulator(start, deliver, actions=list(itertools.product(*PARTS)), legal=legal, **options)


@pytest.mark.parametrize(
    "source",
    [
        lambda make: make(),
        lambda make: make(n_states=5),
        lambda make: make().python_task("to test it", None),
        lambda make: with_horizon(make(), 3),
        lambda make: with_horizon(make(n_states=5).to_gymnasium().as_task(None), 3),
        lambda make: with_player_in_observation(make(player=lambda stock: stock % 2).task()),
    ],
    ids=["found states", "declared states", "stepped", "horizon", "exported", "game"],
)
def test_a_small_product_learns_the_same_numbers_as_its_list(source, tmp_path):
    options = {"gamma": 0.9, "steps": 150, "seed": 0}
    ours, listed = (tabrl.train(source(make), tabrl.QLearning(), **options) for make in (as_product, as_list))
    ours.save(tmp_path / "orders.npz")
    for result in (ours, tabrl.load(tmp_path / "orders.npz")):
        assert result.layout == listed.layout
        assert result.actions == listed.actions
        np.testing.assert_array_equal(result.q, listed.q)


def test_a_stepped_simulator_obeys_legality_by_part_alone():
    task = Simulator(start, deliver, actions=Product(*PARTS, legal=has_room)).python_task("to test it", None)
    assert task.dynamics.legal(2, None) == [0, 1, 2, 3]  # up to 2 units, by either means


def huge(**options):
    product = Product(*HUGE, legal=lambda total, part, choice: choice != total + part)
    return Simulator(start, add_up, actions=product, **options)


def test_a_huge_product_is_never_listed():
    simulator = huge()
    labels = simulator.action_labels
    assert repr(simulator) == "<Simulator: states as they are reached, 1000000000000000000 actions>"
    assert labels.find([1, 2, 3, 4, 5, np.int64(6)]) == 1_002_003_004_005_006
    assert labels[-1] == (999,) * 6
    assert unpack_labels(pack_labels(labels)) == pickle.loads(pickle.dumps(labels)) == labels != Labels([(0,) * 6])
    assert Layout.full(Labels([]), labels).n_pairs == 0
    assert repr(labels.listed()) == f"Product({', '.join(['range(0, 1000)'] * 6)})"
    assert with_horizon(simulator, 5).states.actions == labels
    assert simulator.task().states.restricts_actions
    assert (
        fingerprint(simulator) == fingerprint(huge()) != fingerprint(Simulator(start, add_up, actions=Product(*HUGE)))
    )
    assert not has_continuous_part(simulator, max_steps=2)


@pytest.mark.parametrize("n_states", [None, 7])
def test_a_table_refuses_a_huge_product_and_names_the_learner_for_it(n_states):
    simulator = huge(n_states=n_states)
    simulator.task()
    with pytest.raises(TabrlError, match=r"too large for a table.*FittedPolicyIteration"):
        tabrl.train(simulator, tabrl.QLearning(), gamma=0.9, steps=10)


@pytest.mark.compiled
def test_a_huge_product_compiles_and_answers_both_queries(monkeypatch):
    monkeypatch.setattr("tabrl.jit.simulators.differential_test.STEPS", 50)

    def legal(total, part, choice):
        return 1 // (part + 1 - choice) != total if part == 2 else True

    def step(total, action, rng):
        return total, action[0] + action[2] + 0.5 * (action[1] == "air"), False

    product = Product(range(10, 10 + 2**30), ["road", "air"], range(2**30), legal=legal)
    dynamics = Simulator(lambda rng: 1, step, actions=Product(*product.parts)).task().dynamics
    memory = np.zeros(dynamics.code.memory_layout.words)
    dynamics.code.simulate(memory.ctypes.data, RESET, 0, 0)
    dynamics.code.simulate(memory.ctypes.data, 7 * 2**31 + 2**30 + 100, 0, 0)
    assert memory[REWARD] == 17 + 100 + 0.5

    product = Product(range(10, 10 + 2**30), [4, 2], range(2**30), legal=legal)
    dynamics = Simulator(lambda rng: 1, lambda total, action, rng: (total, 0, False), actions=product).task().dynamics
    dynamics.code.simulate(memory.ctypes.data, RESET, 0, 0)
    last_part = 2**61 + 2**30 + 2
    queries = [1, 2, 3, 2**61 + 2, last_part + 1, last_part + 2, last_part + 3]
    answers = [dynamics.code.simulate(memory.ctypes.data, IS_LEGAL - query, 0, 0) for query in queries]
    assert answers == [1, 0, RAISED, 1, 1, 0, RAISED]
    assert dynamics.code.python.steps_taken == 2
    for query in (3, last_part + 3):
        error = dynamics.repeat_in_python(IS_LEGAL - query, memory)
        assert isinstance(error, ZeroDivisionError)
        assert error.__notes__ == ["Raised by the simulator's legal(1, 2, 3), of its Product."]


def test_an_error_in_the_joint_legal_names_the_whole_action():
    simulator = Simulator(start, deliver, actions=Product(*PARTS, legal=has_room), legal=lambda stock, order: 1 / stock)
    with pytest.raises(ZeroDivisionError, match=r"legal\(0, \(1, 'road'\)\)"):
        tabrl.train(simulator, tabrl.QLearning(), gamma=0.9, steps=10)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (Product, "one part or more"),
        (lambda: Product(range(2), 5), "Part 1 of Product must be a range or a list"),
        (lambda: Product("ab"), "Part 0 of Product must be a range or a list"),
        (lambda: Product(range(0)), "one action or more"),
        (lambda: Product([1, 1]), "each once"),
        (lambda: Product(Product(*HUGE)), "itself a Product"),
        (lambda: Product(range(2**62 + 1)), r"more than 2\*\*62"),
        (lambda: Product(range(10**30)), r"more than 2\*\*62"),
        (lambda: Product(range(2**31), range(2**31), [0, 1]), r"more than 2\*\*62"),
        (lambda: Simulator(start, add_up, actions=Product([0], legal=is_light)), r"legal\(state, part, choice\)"),
        (lambda: Simulator(start, add_up, actions=Product(range(100_001)), legal=is_light), r"Product\(legal=\)"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(TabrlError, match=message):
        make()


def test_the_limits_themselves_are_allowed():
    assert ProductLabels(Product(range(2**31), range(2**31))).find((2**31 - 1, 2**31 - 1)) == 2**62 - 1
    assert Simulator(start, add_up, actions=Product(range(100_000)), legal=is_light).task().states.restricts_actions
