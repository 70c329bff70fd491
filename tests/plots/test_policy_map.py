"""The picture of a policy over two parts of its state."""

from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pytest
from matplotlib.figure import Figure
from test_export import from_log, on_tiles, one_step
from test_network_policy import constant_network, result_of

import tabrl
from tabrl import TabrlError

pytestmark = pytest.mark.interpreted

Shelf = namedtuple("Shelf", "stock pipeline")


def drawn(*arguments, **options):
    """The axes, and the colour level of each cell, by rows from the bottom. A blank one is None."""
    ax = tabrl.plots.policy_map(*arguments, ax=Figure().subplots(), **options)
    return ax, ax.collections[0].get_array().tolist()


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_table_shows_its_states_and_leaves_the_others_blank():
    best = {("[-inf, 9)", "a"): "$x$", ("[9, 10)", "a"): "wait", ("[10, inf)", "a"): "$x$", ("[9, 10)", "b"): "$x$"}
    ax, cells = drawn(tabrl.solve(one_step({state: {one: 1} for state, one in best.items()})), names=["age", "ward"])
    assert cells == [[0, 1, 0], [None, 0, None]]
    assert legend_of(ax) == [r"\$x\$", "wait", "no action known"] and ax.get_xlabel() == "age"


def test_the_other_parts_are_held_at_their_medians_unless_given(monkeypatch):
    monkeypatch.setattr("tabrl.evaluation.visits.MOST_STEPS", 300)
    shop = tabrl.Simulator(
        lambda rng: Shelf(int(rng.integers(3)), [9 if rng.random() < 0.2 else 1, int(rng.integers(2))]),
        lambda shelf, order, rng: (shelf, 0, True),
        n_actions=21,
    )

    def rule(shelf):
        return 20 - shelf.stock - sum(shelf.pipeline)

    ax, cells = drawn(rule, shop, y="pipeline_1")
    assert cells == [[19, 18, 17], [18, 17, 16]] and ax.texts[-1].get_text().split() == ["with", "pipeline_0", "=", "1"]
    assert drawn(rule, shop, 2, "stock", at={"pipeline_0": 5}, limits={"stock": [0, 4]})[1] == [[15, 14], [11, 10]]


def test_a_function_needs_only_one_state_and_limits():
    @dataclass(frozen=True)
    class Room:
        guests: int
        price: float

    for state, guests in [
        (Room(0, 2.5), lambda room: room.guests),
        ({"guests": 0, "price": 2.5}, lambda s: s["guests"]),
    ]:
        assert drawn(guests, at=state, limits={"guests": (3, 6)})[1] == [[3, 4, 5, 6]]
    ax, cells = drawn(from_log(), at=(0, "east"), limits={0: (64, 65), 1: ["east", "west"]})
    assert cells == [[1, 0], [1, 1]] and legend_of(ax) == ["treat", "wait"]


def test_a_network_obeys_its_task_and_shows_one_part(monkeypatch):
    monkeypatch.setattr("tabrl.evaluation.visits.MOST_STEPS", 50)
    actions = tabrl.Product(range(2), range(4), legal=lambda room, part, choice: choice <= room)
    task = tabrl.Simulator(lambda rng: int(rng.integers(4)), lambda room, action, rng: (room, 0, True), actions=actions)
    ax, cells = drawn(result_of(task, 1, constant_network(1, [0, 1, 0, 1, 2, 3])), task, part=1)
    assert cells == [[0, 1, 2, 3]] and ax.get_title("left") == "The action[1] by room"


def test_tiles_are_drawn_between_their_bounds(monkeypatch):
    monkeypatch.setattr("tabrl.api.slicing.POINTS", 30)
    result = on_tiles(tabrl.Tiles(1, 3, [0, -1], [1, 1]))
    ax, cells = drawn(result)
    assert np.allclose([*ax.get_xlim(), *ax.get_ylim()], [0, 1, -1, 1], atol=0.05)
    assert legend_of(ax)[int(cells[0][-1])] == result.action((1, -1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": "stock"}, "x names 'stock', which is no part of the state. Those are state_0, state_1"),
        ({"x": 1, "y": "state_1"}, "both name state_1"),
        ({"at": (1, 2, 3)}, "at must be a dict"),
        ({"limits": {0: (3, 1)}}, "upper limit of state_0"),
        ({"limits": {0: (50, 60)}}, "no action in any"),
        ({"names": ["a"]}, "a different name for each"),
        ({"part": 0}, "several parts"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(TabrlError, match=message):
        drawn(tabrl.solve("access_control"), **options)
    with pytest.raises(TabrlError, match="Give its source"):
        drawn(lambda state: 0)
