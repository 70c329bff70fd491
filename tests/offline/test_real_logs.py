"""The Open Bandit Dataset's "men" campaign and R's tic-tac-toe log, in the folder that TABRL_DATA names."""

import os
from pathlib import Path

import pytest

import tabrl

DATA = Path(os.environ.get("TABRL_DATA", ""))
pytestmark = pytest.mark.skipif("TABRL_DATA" not in os.environ, reason="TABRL_DATA is not set")


def clicks(logger):
    path = DATA / f"obd_{logger}_men.csv.gz"
    return tabrl.read_log(path, bandit=True, state="position", action="item_id", reward="click")


@pytest.fixture(scope="module")
def games():
    return tabrl.read_log(DATA / "tictactoe.csv.gz")


def test_the_thompson_log_holds_the_uniform_policys_real_click_rate():
    found = tabrl.evaluate(clicks("bts"), "uniform", method="all")
    assert found.methods["is"].value == pytest.approx(0.0030086263, abs=1e-10)
    assert found.methods["wis"].value == pytest.approx(0.0031894232, abs=1e-10)
    assert found.ess == pytest.approx(655.71, abs=0.005)
    assert found.logged == pytest.approx(0.0069)
    assert clicks("random").returns.mean() == pytest.approx(0.0046)
    assert found.low < 0.0046 < found.high


def test_games_are_told_apart_with_no_episode_column(games):
    assert (games.n_steps, games.n_episodes, (games.layout.counts > 0).sum()) == (406_541, 100_000, 1893)
    assert games.returns.mean() == pytest.approx(0.05449)


def test_the_improved_policy_wins_in_the_logs_own_model(games):
    result = tabrl.train(games, tabrl.Batch(min_count=5, safe=False), gamma=1, seed=0)
    assert result.value(".........") == pytest.approx(0.973, abs=0.0005)  # wins less losses
    assert result.action("XBXBB..X.") == "c6"


def test_the_default_reports_an_improvement(games):
    result = tabrl.train(games, seed=0)
    assert result.improved
    assert result.estimate.gain.low > 0
