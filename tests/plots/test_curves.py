"""The axes, bands, labels and colours of learning curves."""

import matplotlib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tabrl
from tabrl import TabrlError, plots
from tabrl.plots.limits import zoomed_range

pytestmark = pytest.mark.interpreted

# Greedy from zeros, a run pays 1,000 twice at most, and then earns 1 in each episode.
BANDIT = tabrl.MDP([[[(1, 0, -1000, True)], [(1, 0, -1000, True)], [(1, 0, 1, True)]]])
GREEDY = tabrl.QLearning(alpha=1, epsilon=0, initial=5)


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def study_of(*labels):
    return tabrl.sweep(BANDIT, dict.fromkeys(labels, GREEDY), episodes=45, runs=2, seed=0)


def test_the_first_episodes_do_not_rule_the_axes(ax):
    study_of("a").plot(ax)
    low, high = ax.get_ylim()
    assert -1 < low < 1 < high < 2 and [note.get_text() for note in ax.texts] == ["off the scale: down to -1,000"]
    ax.set_ylim(-1000, 0)
    assert not ax.texts[0].get_visible()


def test_limits_that_the_user_set_are_kept(ax):
    ax.set_ylim(-7, 7)
    assert tabrl.train(BANDIT, GREEDY, episodes=45, seed=0).plot(ax).get_ylim() == (-7, 7)


def test_a_quick_rise_from_0_to_1_is_shown_whole():
    assert zoomed_range([np.minimum(1, np.arange(100) / 3)]) is None


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.integers(-(10**6), 10**6), max_size=3), st.lists(st.integers(-9, 9), min_size=60, max_size=80))
def test_only_the_first_twentieth_can_be_left_off_the_scale(early, later):
    curve = np.array(early + later, float)
    low, high = zoomed_range([curve]) or (-np.inf, np.inf)
    shown = curve[-(-len(curve) // 20) :]
    assert low <= shown.min() and shown.max() <= high


@pytest.mark.parametrize("runs", [None, 2])
def test_a_band_stays_within_the_returns(ax, runs):
    result = tabrl.train("windy_gridworld", tabrl.Sarsa(alpha=0.5, epsilon=0.1), gamma=1, steps=6000, runs=runs, seed=0)
    band = np.concatenate([path.vertices[:, 1] for path in result.plot(ax).collections[0].get_paths()])
    assert np.nanmin(result.returns) <= band.min() < band.max() <= np.nanmax(result.returns) < 0


@pytest.mark.parametrize("chosen", [[1], "b", 1])
def test_the_settings_to_plot_may_come_first(chosen):
    assert legend_of(study_of("a", "b").plot(chosen)) == ["b"]


def test_something_else_in_place_of_axes_is_named():
    with pytest.raises(TabrlError, match="ax must be one Matplotlib Axes"):
        tabrl.train(BANDIT, GREEDY, episodes=1).plot("red")


def test_a_label_can_ask_for_mathematics_even_after_saving(ax, tmp_path):
    study_of(r"$5 & \(\epsilon_0=0.1\)", "$5 or $6").save(tmp_path / "study.npz")
    study = tabrl.load(tmp_path / "study.npz")
    assert legend_of(study.plot(ax)) == [r"\$5 & $\epsilon_0=0.1$", r"\$5 or \$6"]
    assert r"\$5 \& $\epsilon_0=0.1$ &" in study.to_latex() and r"\$5 or \$6 &" in study.to_latex()


@pytest.mark.parametrize(
    ("label", "warning"), [(r"$\epsilon=0.1$", "For mathematics, write"), (r"\(\nosuch\)", "cannot typeset")]
)
def test_mathematics_that_stays_text_is_pointed_out(ax, label, warning):
    with pytest.warns(UserWarning, match=warning):
        assert legend_of(study_of(label).plot(ax)) == [label.replace("$", r"\$")]


def test_new_figures_have_large_type_and_no_two_lines_alike():
    ax = study_of(*"abcdefghij").plot()
    assert len({(line.get_color(), line.get_linestyle()) for line in ax.lines}) == 10
    assert ax.lines[1].get_color() == "#d55e00"  # Okabe and Ito's vermilion
    assert min(text.get_fontsize() for text in [*ax.get_xticklabels(), *ax.get_legend().get_texts()]) > 11


def test_a_users_own_style_is_kept():
    with matplotlib.rc_context(plots.STYLE | {"font.size": 8, "axes.prop_cycle": "cycler(color=['red'])"}):
        ax = study_of("a").plot()
    assert (ax.lines[0].get_color(), ax.xaxis.label.get_fontsize()) == ("red", 8)
