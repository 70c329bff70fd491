"""What a notebook shows of results, solutions and studies."""

from html.parser import HTMLParser

import pytest
from matplotlib import pyplot

import tabrl

pytestmark = pytest.mark.interpreted

NAME = '<b onclick="x">$5 or $6</b>'
TASK = tabrl.MDP({NAME: {NAME: [(1, None, 1, True)], "wait": [(1, None, 0, True)]}}, name=NAME)
RULE = tabrl.QLearning()


class Shown(HTMLParser):
    def __init__(self, thing):
        super().__init__()
        self.tags, self.pictures, self.text = [], [], ""
        self.feed(thing._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes).get("class", "")))
        self.pictures += [dict(attributes)["alt"]] if tag == "img" else []

    def handle_data(self, text):
        self.text += text


@pytest.mark.parametrize(
    ("make", "pictures"),
    [
        (lambda: tabrl.train(TASK, RULE, episodes=5), ["The learning curve", "A map of the values"]),
        (lambda: tabrl.predict(TASK, "uniform", tabrl.TD(), episodes=5), ["A map of the values"]),
        (lambda: tabrl.solve(TASK), ["A map of the values"]),
        (lambda: tabrl.sweep({NAME: TASK, "b": TASK}, {NAME: RULE}, episodes=3, runs=2), ["Learning curves"] * 2),
    ],
    ids=["train", "predict", "solve", "studies"],
)
def test_each_shows_its_pictures_and_users_text_stays_text(make, pictures):
    open_before = pyplot.get_fignums()
    shown = Shown(make())
    assert shown.pictures == pictures and pyplot.get_fignums() == open_before
    assert NAME in shown.text and {tag for tag, _ in shown.tags} <= {"table", "tr", "th", "td", "h4", "img"}
    assert all("mathjax_ignore" in classes for tag, classes in shown.tags if tag in ("table", "h4"))


def test_states_that_have_no_map_leave_only_the_summary():
    shown = Shown(tabrl.solve(tabrl.envs.random_walk(99), policy="uniform"))
    assert shown.pictures == [] and "101 states" in shown.text
