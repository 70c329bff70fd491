import enum

import matplotlib
import numpy as np
import pytest

import tabrl
from tabrl import QLearning, TabrlError, plots

pytestmark = pytest.mark.interpreted

RULE = QLearning(alpha=0.5, epsilon=0.1)


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.compiled
def test_a_learning_curve_is_the_mean_return_with_its_band(ax):
    result = tabrl.train("CliffWalking-v1", RULE, episodes=30, runs=8, seed=0)
    assert result.plot(ax, c="red", lw=3) is ax
    (line,), band = ax.lines, ax.collections[0].get_paths()[0].vertices
    np.testing.assert_allclose(line.get_xydata().T, [range(1, 31), result.returns.mean(axis=0)])
    half = 2.364624 * result.returns[:, 4].std(ddof=1) / np.sqrt(8)  # Student's factor for 7 degrees of freedom
    np.testing.assert_allclose(np.ptp(band[band[:, 0] == 5, 1]), 2 * half, rtol=1e-6)
    assert (line.get_color(), line.get_linewidth()) == ("red", 3)


@pytest.mark.compiled
@pytest.mark.parametrize("budget", [{"episodes": 10**6}, {"steps": 10**6}, {"episodes": 10**5, "runs": 2}])
def test_many_episodes_are_binned(ax, budget):
    tabrl.train("random_walk", RULE, seed=0, **budget).plot(ax)
    assert 25 <= len(ax.lines[0].get_xdata()) <= 1000


def test_no_episodes_are_said_in_words(ax):
    tabrl.train("CliffWalking-v1", RULE, steps=3, seed=0).plot(ax)
    assert [text.get_text() for text in ax.texts] == ["No episode has finished."]


@pytest.mark.filterwarnings("ignore:The label")
@pytest.mark.parametrize("label", ["_hidden", r"$\nosuchcommand$", r"a\$b$c$", "5 $ or 6 $"])
def test_a_label_is_drawn_as_it_is_written(ax, label, tmp_path):
    tabrl.train("random_walk", RULE, episodes=3, seed=0).plot(ax, label=label)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        plots.save(ax, tmp_path / "curve.svg")
    assert f"{label}</text>" in (tmp_path / "curve.svg").read_text("utf-8")


def test_sensitivity_has_a_sorted_line_for_each_combination_of_the_other_options(ax):
    task = tabrl.MDP([[[(1, 0, 8, True)]]])
    settings = tabrl.grid(tabrl.TD, alpha=[0.5, 0.25], initial=[0, 4])
    study = tabrl.sweep(task, settings, policy="uniform", episodes=1, runs=2)
    study.plot_sensitivity("alpha", ax)
    # One update leaves an error of (1 − α) (8 − initial).
    assert [line.get_xydata().tolist() for line in ax.lines] == [[[0.25, 6], [0.5, 4]], [[0.25, 3], [0.5, 2]]]
    assert legend_of(ax) == ["initial=0", "initial=4"]
    with pytest.raises(TabrlError, match="'lam'.*varies alpha, initial"):  # noqa: RUF043
        study.plot_sensitivity("lam")


def test_sensitivity_to_an_option_that_is_not_always_a_number(ax):
    study = tabrl.sweep("random_walk", tabrl.grid(RULE, n=[None, 1]), episodes=2, runs=2)
    assert study.plot_sensitivity("n", ax).lines[0].get_xdata().tolist() == ["None", "1"]


def test_a_large_study_draws_its_best_ten(ax):
    settings = tabrl.grid(tabrl.TD, alpha=0, initial=range(12, 0, -1))
    tabrl.sweep("random_walk", settings, policy="uniform", episodes=2, checkpoints=2, runs=2).plot(ax)
    assert legend_of(ax) == [f"initial={initial}" for initial in range(10, 0, -1)]


def test_a_value_map_has_the_values_and_an_arrow_for_each_choice(ax):
    plots.value_map(tabrl.solve(tabrl.envs.gridworld(["S.", "#.", "G."]), gamma=1), ax)
    assert ax.images[0].get_array().tolist() == [[-4, -3], [None, -2], [None, -1]]
    (arrows,) = ax.collections
    middles = np.column_stack([arrows.X + arrows.U / 2, arrows.Y + arrows.V / 2 + 0.16])  # above their numbers
    np.testing.assert_allclose(middles, [[0, 0], [1, 0], [1, 1], [1, 2]], atol=1e-12)
    assert np.sign([arrows.U, arrows.V]).T.tolist() == [[1, 0], [0, 1], [0, 1], [-1, 0]]


@pytest.mark.compiled
def test_a_value_map_greys_what_no_run_visited(ax):
    plots.value_map(tabrl.train("CliffWalking-v1", RULE, episodes=50, runs=3, seed=0), ax)
    assert np.flatnonzero(ax.images[0].get_array().mask).tolist() == list(range(37, 48))  # the cliff and the goal


def test_the_strategy_card_is_the_published_one(ax):
    plots.strategy_card(tabrl.solve("blackjack", gamma=1), ax)
    hands, sticks_from = [label.get_text().split() for label in ax.get_yticklabels()], {"hard": {}, "soft": {}}
    for text in reversed(ax.texts):
        column, row = text.get_position()
        if text.get_text() == "S":
            sticks_from[hands[row][0]][column] = int(hands[row][1])
    assert sticks_from["hard"] == dict(enumerate([17, 13, 13, 12, 12, 12, 17, 17, 17, 17]))
    assert sticks_from["soft"] == dict(enumerate([19, 18, 18, 18, 18, 18, 18, 18, 19, 19]))


def test_maps_refuse_other_tasks():
    solution = tabrl.solve(tabrl.envs.random_walk(99))
    with pytest.raises(TabrlError, match="are 101 states of 1 part"):
        plots.value_map(solution)
    with pytest.raises(TabrlError, match="needs blackjack"):
        plots.strategy_card(solution)


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.PDF", b"%PDF"), ("a.jpg", b"\xff\xd8")])
def test_the_suffix_chooses_the_format(ax, tmp_path, name, start):
    plots.save(ax, tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_a_failed_save_leaves_the_old_picture(ax, tmp_path):
    (path := tmp_path / "a.png").write_bytes(b"old")
    ax.set_title(r"$\nosuchcommand$")
    with pytest.raises(ValueError, match="nosuchcommand"):
        plots.save(ax, path)
    assert path.read_bytes() == b"old" and list(tmp_path.iterdir()) == [path]


def test_a_name_that_is_no_pictures_is_refused(ax, tmp_path):
    with pytest.raises(TabrlError, match=r"End its name with \.png"):
        plots.save(ax, tmp_path / "a.txt")


def texts_of(ax):
    return {tuple(np.round(text.get_position()).astype(int)): text.get_text() for text in ax.texts}


def test_a_map_shows_its_numbers_goals_and_holes(ax, tmp_path):
    tabrl.solve(tabrl.envs.gridworld(["S.G", "H.."]), gamma=1).save(tmp_path / "map.npz")
    shown = texts_of(plots.value_map(solution := tabrl.load(tmp_path / "map.npz"), ax))
    assert (shown[2, 0], shown[0, 1]) == ("G", "H") and float(shown[0, 0]) == pytest.approx(solution.v[0], abs=0.01)


def test_any_state_of_two_parts_has_a_map(ax):
    table = {
        (size, kind): {"sell": [(1, None, size * price, True)], "wait": [(1, None, 15, True)]}
        for size in (9, 2)
        for kind, price in [("b", 10), ("a", 1)]
    }
    shown = texts_of(plots.value_map(tabrl.solve(tabrl.MDP(table)), ax))
    assert shown == {(0, 0): "15\nwait", (1, 0): "20\nsell", (0, 1): "15\nwait", (1, 1): "90\nsell"}
    assert [label.get_text() for label in ax.get_xticklabels()] == ["a", "b"]


def test_a_curve_of_zeros_and_ones_is_readable_and_its_legend_covers_nothing(ax):
    result = tabrl.train("FrozenLake-v1", tabrl.QLearning(), episodes=1000, seed=0)
    (line,) = result.plot(ax, label="mine").lines
    assert set(result.returns) == {0, 1} and len(line.get_ydata()) <= 50
    assert line.get_ydata().mean() == pytest.approx(result.returns.mean(), abs=0.005)
    ax.figure.draw_without_rendering()
    assert not ax.get_legend().get_window_extent().overlaps(ax.get_window_extent())


def test_an_animation_has_a_frame_for_each_state(tmp_path):
    import gymnasium
    from PIL import Image, ImageSequence

    class Lamp(gymnasium.Env):
        observation_space = action_space = gymnasium.spaces.Discrete(4)
        render_mode = "rgb_array"

        def reset(self, seed=None, options=None):
            super().reset(seed=seed)
            self.level = 0
            return 0, {}

        def step(self, action):
            self.level = int(action)
            return self.level, 0.0, self.level == 3, False, {}

        def render(self):
            return np.full((4, 4, 3), 60 * self.level, np.uint8)

    for _ in range(2):  # it may replace its own
        tabrl.animate(Lamp(), [2, 3, 1, 0], tmp_path / "lamp.gif")
    with Image.open(tmp_path / "lamp.gif") as film:
        assert [frame.convert("L").getpixel((0, 0)) for frame in ImageSequence.Iterator(film)] == [0, 120, 60, 180]
    with pytest.raises(tabrl.TabrlError, match="render_mode"):
        tabrl.animate(gymnasium.make("Taxi-v4"), "uniform", tmp_path / "taxi.gif")


def test_a_map_of_states_whose_parts_have_no_order(ax):
    dry, wet = enum.Enum("Weather", "DRY WET")
    table = {(n, sky): {"go": [(1, (0, dry), 1 + n + (sky is wet) / 2, True)]} for n in range(2) for sky in (wet, dry)}
    plots.value_map(tabrl.solve(tabrl.MDP(table, start=(1, wet))), ax)
    assert ax.images[0].get_array().tolist() == [[1, 1.5], [2, 2.5]]
