"""The kernels that drive many states of a simulator, against plain loops."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tabrl
from tabrl.core.codes import NONE
from tabrl.fitting.actor import Trials
from tabrl.fitting.python_simulation import PythonSimulation
from tabrl.fitting.simulation import Simulation
from tabrl.jit.simulators.generator import PythonGenerator

pytestmark = pytest.mark.interpreted
SIZES = 2, 3, 4
STARTS = 0, 2, 5


def step(state, action, rng):
    stock, is_open = state
    sold = int(rng.integers(3))
    return (stock + action - sold, not is_open), 1.5 * sold - action, sold == 0 and action == 2, 0.5 + sold


def test_a_lookahead_equals_plain_steps_on_the_same_draws():
    simulator = tabrl.Simulator(lambda rng: (int(rng.integers(9)), True), step, n_actions=3)
    simulation = Simulation(simulator.task().dynamics)
    memory = simulation.new_states(4, np.random.default_rng(0))
    actions = np.array([[0, 1], [2, 0], [1, NONE], [2, 2]])
    keys = np.array([5, 6, 7, 8])
    found = simulation.look_ahead(memory, actions, keys, 13, 0.9)
    successors = simulation.observations(found.memory)
    for i, tried in np.argwhere(actions != NONE):
        state = simulation.label(memory[i])
        outcomes = [step(state, actions[i, tried], PythonGenerator(int(keys[i]), draw)) for draw in range(1, 14)]
        assert found.rewards[i, tried] == pytest.approx(np.mean([one[1] for one in outcomes]))
        assert found.durations[i, tried] == pytest.approx(np.mean([one[3] for one in outcomes]))
        expected = sum(np.array(after) * 0.9**time / 13 for after, _, ended, time in outcomes if not ended)
        assert found.weights[found.owners == i, tried] @ successors[found.owners == i] == pytest.approx(expected)
    assert not found.weights[found.owners == 2, 1].any()
    assert np.bincount(found.owners).tolist() == [4, 4, 3, 2]  # the distinct stocks


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 2**32 - 1), st.booleans())
def test_the_best_legal_action_with_each_choice_is_that_of_a_full_search(seed, is_joint):
    rng = np.random.default_rng(seed)
    actions = list(itertools.product(*map(range, SIZES)))
    barred_choices = {(part, int(rng.integers(size))) for part, size in enumerate(SIZES)}
    legal = [action for action in actions if not barred_choices & set(enumerate(action))]
    if is_joint:
        legal = [action for action in actions if action == actions[7] or rng.random() < 0.3]
    product = tabrl.Product(*map(range, SIZES), legal=lambda state, *choice: is_joint or choice not in barred_choices)
    joint = (lambda state, action: action in legal) if is_joint else None
    simulation = PythonSimulation(tabrl.Simulator(lambda rng: 0, step, actions=product, legal=joint), [])
    scores = rng.normal(size=(1, sum(SIZES))).astype(np.float32)
    best, with_choice = simulation.best_actions(simulation.new_states(1, rng), scores)

    def best_of(candidates):
        ranked = sorted(candidates, key=lambda action: scores[0, np.add(STARTS, action)].sum())
        return actions.index(ranked[-1]) if ranked else NONE

    assert best[0] == best_of(legal)
    choices = [(part, choice) for part, size in enumerate(SIZES) for choice in range(size)]
    assert with_choice[0].tolist() == [best_of(a for a in legal if a[part] == choice) for part, choice in choices]


def test_the_mixture_gives_the_policys_mean_where_the_parts_add_up():
    """Part 0 pays 0 or 10, and part 1 pays 0, 1 or 2. The action taken has the first choice of each."""
    shares = [np.float32([[0.75, 0.25]]), np.float32([[0.25, 0.25, 0.5]])]
    trials = Trials(np.array([[0, 3, 1, 2]]), [np.array([[0, 1]]), np.array([[2, 3, 4]])], shares)
    assert trials.mixture()[0] @ (100 + np.array([0, 10, 1, 2])) == pytest.approx(100 + 2.5 + 1.25)
