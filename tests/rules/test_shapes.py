"""Telling the compiler a table's shape changes no number."""

import pytest

import tabrl
from tabrl.engine.request import Request

from helpers import assert_same


@pytest.mark.parametrize(
    "source, algorithm, rows",
    [
        ("Taxi-v4", tabrl.QLearning(alpha=0.2, epsilon=0.3), "EvenRows6"),
        ("FrozenLake-v1", tabrl.Sarsa(alpha=0.2, explore=tabrl.Softmax(0.5), initial=1), "EvenRows4"),
        ("FrozenLake-v1", tabrl.CountAndPlan(), "EvenRows4"),
        ("inventory", tabrl.QLearning(alpha=0.2, epsilon=0.3), "FixedRows"),
    ],
)
def test_rows_of_one_width(source, algorithm, rows, monkeypatch):
    general = tabrl.train(source, algorithm, steps=20_000, seed=0)
    monkeypatch.undo()
    assert Request(algorithm, steps=1).control(source).composition.parts["rows"].__name__ == rows
    assert_same(tabrl.train(source, algorithm, steps=20_000, seed=0), general)
