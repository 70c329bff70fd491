"""The same source gives the same numbers as plain Python as it does compiled, and a debugger can step through it."""

import collections
import math
import os
import subprocess
import sys

import numpy as np
import pytest
from numba.core import event

import tabrl
from tabrl.jit import ieee
from tabrl.jit.mode import interpreted

from helpers import python

Shelf = collections.namedtuple("Shelf", "stock debt")


def restock(shelf, order, rng):
    stock = min(3, shelf.stock + order)
    sold = min(stock, rng.poisson(1.5))
    return Shelf(stock - sold, -0.5 * (sold == 0)), sold + shelf.debt + rng.normal(), rng.integers(20) == 0


SHOP = tabrl.Simulator(lambda rng: Shelf(0, 0), restock, n_actions=3, legal=lambda shelf, order: shelf[0] + order < 4)


class Hysteretic(tabrl.UpdateRule):
    doubt: float = 0.5
    setbacks = tabrl.per("pair", int, width=2)
    was_bad = tabrl.variable(0)

    def update(self, step):
        error = step.reward + step.discount * self.target.next_value(step) - self.values.value(step.pair)
        self.was_bad = np.sign(error) < 0
        self.setbacks[step.pair, self.was_bad] += 1
        self.learn(step.state, step.pair, error * self.doubt / (1 + self.setbacks[step.pair, 1]))


LAKE = "FrozenLake-v1"
CONSTANT_Q = tabrl.QLearning(alpha=0.1, epsilon=0.2, initial=1)
# Between them, these use every primitive and every kind of field.
CASES = {
    "traces": ("Taxi-v4", tabrl.Sarsa(lam=0.9)),
    "a row in one register": (LAKE, CONSTANT_Q),
    "a buffer, and an exp that overflows": ("CliffWalking-v1", tabrl.MonteCarlo(explore=tabrl.Softmax(1e-3))),
    "linked lists, and 1 / 0": (LAKE, tabrl.DynaQ(explore=tabrl.UCB())),
    "a user's rule": (LAKE, Hysteretic(alpha=0.5, epsilon=0.1)),
    "tiles": ("MountainCar-v0", tabrl.Sarsa(alpha=0.04, epsilon=0.05, features=tabrl.Tiles())),
    "a simulator": (SHOP, CONSTANT_Q),
}


@pytest.mark.parametrize("task, algorithm", CASES.values(), ids=CASES)
@pytest.mark.usefixtures("full_differential_tests")
def test_a_run_is_the_same_to_the_last_bit(task, algorithm):
    options = {"steps": 1200, "max_steps": 100, "runs": 2, "seed": 1}
    compiled = tabrl.train(task, algorithm, **options)
    with interpreted():
        in_python = tabrl.train(task, algorithm, **options)
    for run in range(2):
        np.testing.assert_array_equal(in_python[run].returns, compiled[run].returns)
        states = [(-0.5, 0.0), (-0.4, 0.01)] if task == "MountainCar-v0" else compiled[run].states
        assert [in_python[run].value(state) for state in states] == [compiled[run].value(state) for state in states]


def test_the_default_learner_is_the_same():
    compiled = tabrl.train(LAKE, steps=3000, seed=0)
    assert compiled.q.any()
    with interpreted():
        np.testing.assert_array_equal(tabrl.train(LAKE, steps=3000, seed=0).q, compiled.q)


def test_a_run_can_be_resumed_in_the_other_mode():
    whole = tabrl.train(SHOP, CONSTANT_Q, steps=400, seed=0)
    half = tabrl.train(SHOP, CONSTANT_Q, steps=200, seed=0)
    with interpreted():
        np.testing.assert_array_equal(tabrl.train(SHOP, steps=200, resume=half).q, whole.q)


@pytest.mark.interpreted
def test_a_marked_test_compiles_nothing():
    class Unique(tabrl.Schedule):  # no cache can have it
        def value(self, visit, step, episode):
            return len({"compiled code cannot build a set of": "text"}) / 2

    with event.install_recorder("numba:compile") as recorder:
        agent = tabrl.Agent(tabrl.QLearning(alpha=Unique(), epsilon=0), 2, 2)
        agent.observe(0, 1, 3.0, 1, True)
        assert (agent.act(0), agent.value(0)) == (1, 1.5)
    assert not recorder.buffer


@pytest.mark.interpreted
def test_a_table_that_has_grown_is_read_at_its_new_place():
    chain = tabrl.Simulator(lambda rng: 0, lambda t, action, rng: (t + 1, float(t), t == 1499), n_actions=1)
    result = tabrl.train(chain, tabrl.QLearning(alpha=1, epsilon=0), gamma=0, episodes=1)
    assert result.q[:, 0].tolist() == list(range(1500))


class PastTheEnd(tabrl.UpdateRule):
    def update(self, step):
        self.values.best(step.next_state)


class Undeclared(tabrl.UpdateRule):
    def update(self, step):
        self.count = 1


@pytest.mark.interpreted
@pytest.mark.parametrize("rule, message", [(PastTheEnd, "index outside its table"), (Undeclared, "cannot be assigned")])
def test_a_users_slip_is_refused_as_when_compiled(rule, message):
    with pytest.raises(tabrl.TabrlError, match=message):
        tabrl.train(tabrl.MDP([[[(1, 0, 1, True)]]]), rule(), steps=1)


def test_overflow_and_division_by_zero_give_what_numpy_gives():
    with np.errstate(all="ignore"):
        for x in (-1000.0, -1.5, 0.0, 1000.0, math.nan):
            np.testing.assert_allclose(ieee.exp(x), np.exp(x), rtol=1e-15)
            np.testing.assert_equal(ieee.divide(x, 0), np.float64(x) / 0)
            np.testing.assert_equal(ieee.ldexp(x, 5000), np.ldexp(x, 5000))


WITHOUT_JIT = os.environ | {"NUMBA_DISABLE_JIT": "1"}
LEARN = """
import tabrl
def walk(x, action, rng):
    return (x + action) % 3, rng.normal(x), rng.random() < 0.1
for task in ("FrozenLake-v1", tabrl.Simulator(lambda rng: 0, walk, 3, 2)):
    print(tabrl.train(task, tabrl.QLearning(alpha=0.1, epsilon=0.2, initial=1), steps=300, seed=0).q.tolist())
print(tabrl.solve("FrozenLake-v1", gamma=0.9).v.round(12).tolist())
"""


def test_numbas_own_switch_also_turns_off_the_kernels(tmp_path, capsys):
    exec(LEARN, {"__name__": "__main__"})
    assert python(LEARN, env=WITHOUT_JIT | {"NUMBA_CACHE_DIR": str(tmp_path)}) == capsys.readouterr().out.strip()
    assert not list(tmp_path.rglob("*.nbc"))


def test_a_debugger_stops_in_the_traces_and_shows_their_values(tmp_path):
    (tmp_path / "walk.py").write_text("""
import tabrl
from tabrl.rules.traces import Traces
chain = tabrl.MDP([[[(1, 1, 2.0, False)]], [[(1, 0, 3.0, True)]]])
breakpoint()
tabrl.train(chain, tabrl.Sarsa(alpha=0.5, lam=0.9, epsilon=0), gamma=1, episodes=1)
""")
    commands = "break Traces.update; continue; continue; p step.reward, self.lam, self.n_live; p self.values.value(0)"
    commands = "\n".join([*commands.split("; "), "return", "p self.values.value(0)", "continue"])
    done = subprocess.run(
        [sys.executable, "walk.py"], input=commands, capture_output=True, text=True, cwd=tmp_path, env=WITHOUT_JIT
    )
    shown = [line.removeprefix("(Pdb) ") for line in done.stdout.splitlines()]
    assert done.returncode == 0, done.stderr
    assert "(3.0, 0.9, 1)" in shown
    values = [float(line) for line in shown if line[:1].isdigit()]
    assert values == pytest.approx([0.5 * 2, 0.5 * 2 + 0.5 * 0.9 * 3])  # α δ₀, and then α λ δ₁ more
