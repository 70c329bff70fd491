import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.interpreted

RULES = """
import tabrl

class Scaled(tabrl.UpdateRule):
    times: float = 1.0

    def update(self, step):
        self.learn(step.state, step.pair, self.times * step.reward - self.values.value(step.pair))

def half(k):
    return 0.5

task = tabrl.MDP([[[(1, 0, 1, True)]]])
"""


def test_a_rule_and_a_schedule_in_a_file(run):
    Path("mine.py").write_text(RULES)
    line = (
        "train mine.py:task --algorithm mine.py:Scaled --option times=8 --alpha mine.py:half --epsilon 0 --episodes 1"
    )
    assert json.loads(run(f"{line} --out run.npz --json"))["algorithm"] == "Scaled(alpha=half, epsilon=0, times=8)"
    run(f"{line} --resume run.npz --out run.npz")
    assert run("show run.npz").split()[-1] == "6"  # half of the way to 8, twice
    assert "does not apply" in run(f"{line} --option tims=2", status=2)
