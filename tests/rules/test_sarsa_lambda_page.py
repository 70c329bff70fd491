"""The textbook's Sarsa(λ), as printed in the manual, learns the same table as tabrl."""

import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tabrl

from helpers import Experience, examples, feed, fractions, seeds

pytestmark = pytest.mark.interpreted

PAGE = Path(__file__).parents[2] / "docs" / "sarsa-lambda.md"


@pytest.fixture(scope="module")
def sarsa_lambda():
    blocks = re.findall(r"^```python\n(.*?)^```", PAGE.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    (source,) = [block for block in blocks if "def sarsa_lambda(" in block]
    names = {}
    exec(compile(source, PAGE.name, "exec"), names)
    return names["sarsa_lambda"]


def with_next_actions(episode):
    next_actions = [step.action for step in episode[1:]] + [None]
    return [(*step[:4], next_action) for step, next_action in zip(episode, next_actions, strict=True)]


@examples
@given(seeds, st.floats(0.01, 0.2), fractions, fractions)
def test_the_page_agrees_with_tabrl(sarsa_lambda, seed, alpha, gamma, lam):
    episodes = Experience(seed, cut=0, longest=30).episodes
    Q = sarsa_lambda(map(with_next_actions, episodes), 4, 3, alpha, gamma, lam)
    agent = tabrl.Agent(tabrl.Sarsa(alpha=alpha, lam=lam, trace="accumulating"), 4, 3, gamma=gamma)
    np.testing.assert_allclose(feed(agent, episodes).result().q, Q, rtol=1e-9, atol=1e-9)
