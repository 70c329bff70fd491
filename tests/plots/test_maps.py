"""Maps of values, action values, traces and paths, and surfaces."""

import itertools

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import tabrl
from tabrl import TabrlError, plots
from tabrl.envs import gridworld

pytestmark = pytest.mark.interpreted

CORRIDOR = gridworld(["S..G", "####"])
RIGHT = [1] * 8


def key_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def covered_cells(ax, label):
    (patch,) = (patch for patch in ax.patches if patch.get_label() == label)
    rows, columns = ax.images[0].get_array().shape
    cells = itertools.product(range(rows), range(columns))
    return [(row, column) for row, column in cells if patch.get_path().contains_point((column, row))]


def texts_of(ax):
    return {tuple(np.round(text.get_position(), 2)): text.get_text() for text in ax.texts}


def arrows_of(ax):
    """As (x, y) directions."""
    return [tuple(way) for arrows in ax.collections for way in np.sign([arrows.U, arrows.V]).T.tolist()]


def test_the_solved_cliff_shows_its_cliff(ax):
    plots.value_map(tabrl.solve("CliffWalking-v1", gamma=1), ax)
    assert covered_cells(ax, "cliff") == [(3, column) for column in range(1, 11)]
    assert ax.images[0].get_array()[3].tolist() == [pytest.approx(-13), *[None] * 11] and key_of(ax) == ["cliff"]


@pytest.mark.parametrize("letter", ["T", "C", "$"])
def test_a_letter_of_ones_own_marks_its_cell(ax, letter):
    plots.value_map(tabrl.solve(gridworld([f"S.{letter}"], rewards={letter: 5})), ax)
    assert texts_of(ax)[2, 0].lstrip("\\") == letter


def test_walls_and_unvisited_cells_are_told_apart_in_a_saved_result(ax, tmp_path):
    tabrl.train(gridworld(["SG#."]), tabrl.QLearning(), episodes=2, seed=0).save(tmp_path / "grid.npz")
    plots.value_map(tabrl.load(tmp_path / "grid.npz"), ax)
    assert key_of(ax) == ["wall", "not visited"] and covered_cells(ax, "wall") == [(0, 2)]


@pytest.mark.parametrize(("initial", "arrows"), [(3, []), ({0: {"up": -1, "left": -1}}, [(1, 0), (0, 1)])])
def test_ties_share_their_arrows_and_a_row_of_ties_has_none(ax, initial, arrows):
    plots.value_map(tabrl.train(CORRIDOR, tabrl.QLearning(alpha=0, initial=initial), steps=1), ax)
    assert arrows_of(ax) == arrows


def test_a_given_policy_has_its_own_arrows_where_values_tie(ax):
    plots.value_map(tabrl.solve(gridworld(["SG"], step_reward=0), policy=[1, 1]), ax)
    assert arrows_of(ax) == [(1, 0)] and ax.images[0].get_array().tolist() == [[0, None]]


def test_blackjack_has_a_map_and_two_surfaces(ax):
    """Sutton and Barto, example 5.4: sticking on 20, a soft 13 against a 2 is worth −0.277."""
    solution = tabrl.solve("blackjack", gamma=1, policy=lambda hand: int(hand[0] < 20))
    plots.value_map(solution, ax)
    row = [label.get_text() for label in ax.get_yticklabels()].index("soft 13")
    assert texts_of(ax)[1, row] == "-0.28 H"
    soft, hard = plots.value_surface(solution).figure.axes
    assert [(one.name, one.get_title()) for one in (soft, hard)] == [("3d", "Usable ace"), ("3d", "No usable ace")]
    corners = [solution.value((total, card, 1)) for total in (12, 13) for card in (1, 2)]
    assert soft.collections[0].get_array()[0] == pytest.approx(np.mean(corners))  # the colour of the first facet
    assert plots.value_surface(solution, at=(12, 1, 1), ax=Figure().subplots()).get_title() == "Usable ace"


def test_easy21_has_a_surface_in_place_of_flat_axes(ax):
    figure = ax.figure
    solid = plots.value_surface(tabrl.solve("easy21", gamma=1), ax=ax)
    assert figure.axes == [solid] and len(solid.collections[0].get_array()) == 20 * 9
    assert (solid.get_xlabel(), solid.get_ylabel(), solid.get_zlabel()) == ("dealer's card", "player's total", "value")


def test_no_refusal_sends_the_user_to_a_picture_that_refuses(ax):
    three_parts = tabrl.solve(tabrl.MDP({(0, 0, 0): {"go": [(1, None, 1, True)]}}))
    for draw in (plots.value_map, plots.value_surface, plots.q_map):
        with pytest.raises(TabrlError, match="policy_map") as refusal:
            draw(three_parts)
        assert "value_" not in str(refusal.value)
    walk = tabrl.solve("random_walk", gamma=1, policy="uniform")
    with pytest.raises(TabrlError, match="value_map"):
        plots.value_surface(walk)
    np.testing.assert_allclose(plots.value_map(walk, ax).images[0].get_array().compressed(), np.arange(1, 6) / 6)


def sectors_of(ax):
    """Each one's value, by its cell's column and the (x, y) side that it is on."""
    (sectors,) = ax.collections
    centres = np.array([path.vertices[:3].mean(axis=0) for path in sectors.get_paths()])
    sides = np.sign(np.round(centres - np.round(centres), 6))
    return dict(zip(map(tuple, np.column_stack([np.round(centres[:, 0]), sides])), sectors.get_array(), strict=True))


def test_each_action_value_is_on_the_side_to_which_it_moves(ax):
    values = sectors_of(plots.q_map(tabrl.solve(CORRIDOR, gamma=1), ax))
    assert [values[1, *side] for side in ((0, -1), (1, 0), (0, 1), (-1, 0))] == pytest.approx([-3, -2, -3, -4])
    assert [text.get_text() for text in ax.texts if text.get_fontweight() == "bold"] == ["G", "-3", "-2", "-1"]


def test_one_action_has_a_map_of_its_own(ax):
    plots.q_map(tabrl.solve(CORRIDOR, gamma=1), ax, action="left")
    np.testing.assert_allclose(ax.images[0].get_array().compressed(), [-4, -4, -3])
    with pytest.raises(TabrlError, match="action='stick'"):
        plots.q_map(tabrl.solve("easy21", gamma=1))


def test_a_fall_from_the_cliff_does_not_take_the_whole_colour_scale(ax):
    assert plots.q_map(tabrl.solve("CliffWalking-v1", gamma=1), ax).collections[0].get_clim() == pytest.approx(
        (-15, -1)
    )


@pytest.mark.parametrize("width", [3, 9])
def test_numbers_stay_inside_their_cells_in_a_figure_of_any_size(width):
    ax = plots.value_map(tabrl.solve("windy_gridworld", gamma=0.99), Figure((width, width)).subplots())
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent().transformed(ax.transData.inverted()) for text in ax.texts]
    assert len(boxes) == 70 and max(box.width for box in boxes) < 1


@pytest.mark.parametrize("draw", [plots.q_map, plots.value_surface])
def test_nothing_is_cut_off_a_new_figure(draw):
    figure = draw(tabrl.solve("FrozenLake-v1")).figure
    figure.draw_without_rendering()
    drawn = figure.get_tightbbox()
    assert figure.bbox_inches.contains(*drawn.min) and figure.bbox_inches.contains(*drawn.max)


def test_traces_fall_by_gamma_lambda_with_each_step_back(ax):
    updates = tabrl.explain(CORRIDOR, tabrl.TD(lam=0.5), policy=RIGHT, gamma=0.8, steps=5)
    np.testing.assert_allclose(
        plots.trace_map(CORRIDOR, updates, ax).images[0].get_array().compressed(), [0.16, 0.4, 1]
    )
    earlier = plots.trace_map(CORRIDOR, updates, Figure().subplots(), step=2)
    np.testing.assert_allclose(earlier.images[0].get_array().compressed(), [0.4, 1, 0])


def test_traces_of_pairs_are_on_the_side_of_their_action(ax):
    updates = tabrl.explain(CORRIDOR, tabrl.Sarsa(lam=0.5), policy=RIGHT, gamma=1, steps=3)
    traces = {place: trace for place, trace in sectors_of(plots.trace_map(CORRIDOR, updates, ax)).items() if trace}
    assert traces == pytest.approx({(0, 1, 0): 0.25, (1, 1, 0): 0.5, (2, 1, 0): 1})
    with pytest.raises(TabrlError, match="no step 9"):
        plots.trace_map(CORRIDOR, updates, step=9)
    with pytest.raises(TabrlError, match="a rule with traces"):
        plots.trace_map(CORRIDOR, tabrl.explain(CORRIDOR, tabrl.QLearning()))


@pytest.mark.parametrize("how", ["solution", "horizon", "log"])
def test_a_trajectory_has_an_arrow_for_each_step(ax, how):
    task = gridworld(["S.", "#.", "G."])
    policy = tabrl.solve(task, gamma=1)
    if how == "horizon":  # whose states are (t, cell)
        policy = tabrl.train(task, tabrl.QLearning(alpha=1, epsilon=0), gamma=1, horizon=6, episodes=200, seed=0)
    plots.trajectory_map(task, tabrl.record(task, policy, episodes=2) if how == "log" else policy, ax)
    assert arrows_of(ax) == [(1, 0), (0, 1), (0, 1), (-1, 0)] and ax.get_title() == "4 steps, with a return of -4"


def test_a_task_of_tabrls_is_animated_on_its_map(tmp_path):
    film = tabrl.animate("windy_gridworld", tabrl.solve("windy_gridworld", gamma=1), tmp_path / "windy.gif")
    with Image.open(tmp_path / "windy.gif") as saved:
        assert saved.n_frames == film.n_frames == 16  # the shortest path has 15 steps
        agent = []
        for frame in (0, 15):
            saved.seek(frame)
            is_blue = np.abs(np.asarray(saved.convert("RGB"), int) - (0, 114, 178)).sum(axis=-1) < 30
            agent.append(np.argwhere(is_blue).mean(axis=0) / saved.size[::-1])
    assert agent[1] - agent[0] == pytest.approx((0, 0.6), abs=0.08)  # seven columns to the right, in the same row
    assert 'src="data:image/gif;base64,R0lGODlh' in film._repr_html_()
