import numpy as np
import pytest

import tabrl
from tabrl import MonteCarlo, QLearning, Sarsa, TabrlError, grid
from tabrl.studies.settings import labelled


def test_a_grid_lists_every_combination_with_the_last_option_fastest():
    assert grid(Sarsa, alpha=[0.1, 0.5], lam=(0, 0.9), epsilon=0.2) == [
        Sarsa(alpha=alpha, lam=lam, epsilon=0.2) for alpha in (0.1, 0.5) for lam in (0, 0.9)
    ]


def test_each_algorithm_takes_the_options_that_it_has_and_keeps_its_others():
    assert grid([Sarsa(epsilon=0.3), MonteCarlo], n=range(1, 3), visit="every") == [
        Sarsa(epsilon=0.3, n=1),
        Sarsa(epsilon=0.3, n=2),
        MonteCarlo(visit="every"),
    ]


def test_numpy_values_become_plain_numbers():
    assert [repr(one) for one in grid(Sarsa, alpha=np.array([0.5]), n=np.int64(2))] == ["Sarsa(alpha=0.5, n=2)"]


@pytest.mark.parametrize(
    ("algorithms", "options", "message"),
    [
        (Sarsa, {"lamda": [0.5]}, "'lamda'.*Choose from.*lam"),
        (Sarsa, {"alpha": []}, "alpha lists no values"),
        (Sarsa, {"alpha": [0.5, 2]}, "alpha must be"),
        (Sarsa, {"initial": range(10**12), "n": range(1, 10**6)}, "number of settings"),
        ("sarsa", {}, "one of tabrl's"),
        (tabrl.Batch, {}, "no runs to compare"),
    ],
)
def test_bad_grids_are_refused(algorithms, options, message):
    with pytest.raises(TabrlError, match=message):
        grid(algorithms, **options)


def test_labels_show_only_what_differs():
    assert labelled(grid(Sarsa, alpha=[0.1, 0.1 + 0.2], epsilon=0.1))[0] == ["alpha=0.1", "alpha=0.3"]
    assert labelled([Sarsa(alpha=0.1), QLearning(alpha=0.1)])[0] == ["Sarsa", "QLearning"]
    assert labelled([Sarsa(), Sarsa(lam=0.5), MonteCarlo()])[0] == ["Sarsa", "Sarsa(lam=0.5)", "MonteCarlo"]
    assert labelled({1: Sarsa(), "mine": QLearning()}) == (["1", "mine"], [Sarsa(), QLearning()])
