"""Values are given and read by label: in `initial`, on grids, in a summary and in the measure of a sweep."""

import warnings

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import tabrl
from tabrl import TD, QLearning, TabrlError

pytestmark = pytest.mark.interpreted

COMMUTE = tabrl.MDP(
    {
        "office": {"walk": [(1, "home", 0, False)], "bus": [(1, "home", 0, False)]},
        "home": {"walk": [(1, None, 1, True)]},
    }
)
LOG = tabrl.Log(["office", "car"], ["go", "go"], [5, 15], ["car", "home"], [False, True])


@pytest.mark.parametrize("source", [COMMUTE, LOG], ids=["table", "log"])
def test_initial_goes_by_label(source, tmp_path):
    budget = {"passes": 1} if source is LOG else {"episodes": 1}
    tabrl.predict(source, "uniform", TD(alpha=0, initial={"office": 30}), **budget).save(tmp_path / "v.npz")
    result = tabrl.load(tmp_path / "v.npz")
    assert result.value("office") == result.v.sum() == 30


def test_initial_may_name_actions():
    result = tabrl.train(COMMUTE, QLearning(alpha=0, initial={"office": {"bus": 3}, "home": 7}), episodes=1)
    assert [result.value("office", "walk"), result.value("office", "bus"), result.value("home", "walk")] == [0, 3, 7]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"initial": {"ofice": 1}}, "'ofice', and there is no such state"),
        ({"initial": {"office": {"run": 1}}}, "'run', and there is no such action"),
        ({"initial": {"office": "high"}}, r"initial\['office'\] must be a finite number"),
        ({"initial": {"office": 1}, "features": np.eye(2)}, "share their weights"),
    ],
)
def test_a_wrong_initial_is_named(options, message):
    with pytest.raises(TabrlError, match=message):
        tabrl.train(COMMUTE, QLearning(**options), episodes=1)


def test_an_array_says_which_order_of_a_log_it_follows():
    with pytest.warns(UserWarning, match="lists its states: 'car', 'home', 'office'"):
        result = tabrl.predict(LOG, "uniform", TD(alpha=0, initial=[1, 0, 3]), passes=1)
    with warnings.catch_warnings(action="error"):  # the result's own algorithm is in the log's order
        assert tabrl.predict(LOG, "uniform", result.algorithm, passes=1).value("office") == 3


def test_a_sweep_takes_dicts_as_initial(tmp_path):
    assert len(tabrl.grid(TD, initial={"office": 1, "home": 1})) == 1
    rules = tabrl.grid(TD(alpha=0), initial=[{"office": 1}, {"office": 1, "home": 1}])
    for _ in range(2):  # the second call goes on from the file
        study = tabrl.sweep(COMMUTE, rules, policy="uniform", gamma=1, episodes=1, runs=2, out=tmp_path / "s.npz")
    assert study.labels[0] == "initial={'office': 1}"
    np.testing.assert_allclose(study.scores[:, 0], [0.5**0.5, 0])


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(1, 4), st.integers(2, 4), st.integers(-1, 4), st.integers(-1, 4))
@example(2, 3, 0, 3)  # past the end of a row, and not the start of the next
def test_a_cell_is_found_by_its_row_and_column(rows, columns, row, column):
    cells = "G" + "." * (rows * columns - 2) + "S"
    solution = tabrl.solve(
        tabrl.envs.gridworld([cells[at : at + columns] for at in range(0, len(cells), columns)]), gamma=1
    )
    if row in range(rows) and column in range(columns):
        assert solution.value((row, column)) == pytest.approx(-(row + column))  # the distance to the top left
    else:
        with pytest.raises(TabrlError, match="no state"):
            solution.value((row, column))


def test_moves_are_found_by_name_in_each_task_and_in_a_file(tmp_path):
    tabrl.solve("CliffWalking-v1", gamma=1).save(tmp_path / "cliff.npz")
    cliff = tabrl.load(tmp_path / "cliff.npz")
    assert (cliff.value((2, 0), "right"), cliff.value((2, 0), "up")) == pytest.approx((-12, -14))
    assert cliff.action((2, 0), legal=["up", "left"]) == 3
    lake = tabrl.solve("FrozenLake-v1")
    assert [lake.value((3, 2), move) for move in ("left", "down", "right", "up")] == lake.q[14].tolist()


def test_policies_and_initial_values_take_cells_and_moves(tmp_path):
    grid = tabrl.envs.gridworld(["S.", "#G"])
    assert tabrl.solve(grid, gamma=1, policy={(0, 0): "right", (0, 1): "down"}).start_value == -2
    tabrl.train(grid, QLearning(alpha=0, initial={(0, 1): {"up": 4}}), steps=1).save(tmp_path / "q.npz")
    assert tabrl.load(tmp_path / "q.npz").value((0, 1), "up") == 4


def test_a_prediction_prints_its_values():
    rule = TD(alpha=0, initial={state: state / 8 for state in range(1, 6)})
    printed = str(tabrl.predict("random_walk", "uniform", rule, episodes=30, seed=0))
    assert "V(1) = 0.125, V(2) = 0.25, V(3) = 0.375, V(4) = 0.5, V(5) = 0.625" in printed
    longer = tabrl.predict(tabrl.envs.random_walk(19), "uniform", TD(), episodes=20, seed=0)
    assert "and 12 more in .v" in str(longer)


def one_of_three(rng):
    return int(rng.integers(3))


def pay_and_end(state, action, rng):
    return state, 10.0 + state, True


def test_a_measure_reads_found_states_by_label():
    task = tabrl.Simulator(reset=one_of_three, step=pay_and_end, n_actions=1)
    rule = QLearning(alpha=1, initial=-1)

    def by_label(result):
        q = result.q_for(range(4))
        assert q.shape == (len(result), 4, 1) and (q[..., 0] == result.v_for(range(4))).all()
        assert ((q[..., 0] == -1) | (q[..., 0] == 10 + np.arange(4))).all()
        return (q == -1).sum(axis=(1, 2))

    assert (tabrl.sweep(task, rule, episodes=1, runs=6, seed=0, measure=by_label).scores == 3).all()
    with pytest.raises(IndexError, match="q_for"):
        tabrl.sweep(task, rule, episodes=1, runs=2, seed=0, measure=lambda result: result.q[:, 3, 0])


def test_a_state_that_a_table_lacks_is_an_error():
    with pytest.raises(TabrlError, match="no state 'ofice'"):
        tabrl.train(COMMUTE, QLearning(), episodes=1).v_for(["ofice"])
