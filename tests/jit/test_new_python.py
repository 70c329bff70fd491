"""Users' code may use all of today's Python. It gives Python's answer, and the same one on every call."""

import pickle
import runpy
import sys
import textwrap

import numpy as np
import pytest

import tabrl
from tabrl.jit.simulators import compiler

Q = tabrl.QLearning(alpha=1, epsilon=1)
COMPILED = "compiled from its functions"
needs_3_15 = pytest.mark.skipif(sys.version_info < (3, 15), reason="uses Python 3.15's language")


@pytest.fixture
def script(tmp_path, monkeypatch):
    """Runs some text as a user's file, beside a module of settings that has not been imported."""
    monkeypatch.syspath_prepend(tmp_path)

    def run(text, settings="PRICE = 3\nFLAG = None\n"):
        sys.modules.pop("shop_settings", None)
        (tmp_path / "shop_settings.py").write_text(settings)
        (path := tmp_path / f"script_{len(list(tmp_path.iterdir()))}.py").write_text(textwrap.dedent(text))
        return runpy.run_path(str(path), run_name="__main__")

    yield run
    sys.modules.pop("shop_settings", None)


LAZY = """
    lazy import math
    lazy import shop_settings
    lazy from shop_settings import FLAG, PRICE
    import tabrl

    def step(t, action, rng):
        if t >= 600:  # later than the comparison with Python goes
            return t + 1, 7.0 if FLAG is None else -7.0, False
        return t + 1, PRICE * math.sqrt(rng.random()) + shop_settings.PRICE, False

    shop = tabrl.Simulator(lambda rng: 0, step, 1, 1, lambda t: 0)
"""


@needs_3_15
def test_lazy_imports_compile_and_give_the_same_numbers_on_every_call(script):
    shop = script(LAZY)["shop"]
    first, second = (tabrl.train(shop, Q, gamma=0, episodes=2, max_steps=5, seed=0) for _ in range(2))
    assert first.origin.how == second.origin.how == COMPILED
    np.testing.assert_array_equal(first.returns, second.returns)
    assert tabrl.train(script(LAZY)["shop"], Q, gamma=0, steps=700, seed=0).q[0, 0] == 7


@needs_3_15
def test_a_sweep_sees_an_edit_behind_a_lazy_import(script, tmp_path):
    def sweep(settings):
        shop = script(LAZY, settings)["shop"]
        return tabrl.sweep(shop, Q, episodes=2, max_steps=5, runs=2, seed=0, out=tmp_path / "sweep.npz")

    assert sweep("PRICE = 3\nFLAG = None\n").scores.tolist() == sweep("PRICE = 3\nFLAG = None\n").scores.tolist()
    with pytest.raises(tabrl.TabrlError, match="was not the same"):
        sweep("PRICE = 3\nFLAG = 'edited'\n")


@needs_3_15
@pytest.mark.parametrize(
    "imports, reward, reason",
    [
        ("lazy import no_such_module", "no_such_module.x if t < 0 else 1.0", "lazy import of no_such_module fails"),
        ("lazy import numpy as np", "1.0 + 0 * np.random.random()", "other than rng"),
    ],
)
def test_what_a_lazy_import_hides_is_stepped_from_python(script, imports, reward, reason):
    step = script(f"{imports}\nstep = lambda t, action, rng: (t, {reward}, False)")["step"]
    result = tabrl.train(tabrl.Simulator(lambda rng: 0, step, 1, 1), Q, gamma=0, steps=5)
    assert result.q[0, 0] == 1 and reason in result.origin.how


@needs_3_15
def test_a_lazy_import_travels_to_another_process_and_can_be_named_in_a_file(script, tmp_path):
    env = pickle.loads(pickle.dumps(script(LAZY)["shop"].to_gymnasium()))
    env.reset(seed=0)
    assert 3 <= env.step(0)[1] <= 6
    script("", "import tabrl\nwalk = tabrl.envs.random_walk()\n")
    (tmp_path / "named.py").write_text("lazy from shop_settings import walk\n")
    assert tabrl.solve(f"{tmp_path / 'named.py'}:walk", gamma=1, policy="uniform").start_value == pytest.approx(0.5)


ANNOTATED = """
    from dataclasses import dataclass
    from typing import TYPE_CHECKING, NamedTuple
    import tabrl

    if TYPE_CHECKING:
        from numpy.random import Generator
        from units import Count, Rate

    class Shelf(NamedTuple):
        stock: Count

    @dataclass
    class Prices:
        unit: Rate = 2.0

    PRICES = Prices()

    def step[S](shelf: Shelf, order: Count, rng: Generator) -> tuple[S, Rate, bool]:
        stock: Count = min(shelf.stock + order, 2)
        return Shelf(stock), PRICES.unit * stock, False

    class Steady(tabrl.Schedule):
        rate_given: Rate = 1.0

        def value(self, visit: Count, step: Count, episode: Count) -> Rate:
            return self.rate_given

    shop = tabrl.Simulator(lambda rng: Shelf(0), step, n_actions=2)
    exported = tabrl.Simulator(lambda rng: Shelf(0), step, (3,), 2).to_gymnasium()
"""


def test_annotations_that_only_a_type_checker_can_resolve_are_harmless(script, tmp_path):
    names = script(ANNOTATED)
    rule = tabrl.QLearning(alpha=names["Steady"](), epsilon=1)
    result = tabrl.train(names["shop"], rule, gamma=0, steps=100, seed=0)
    assert (result.origin.how, result.value((2,))) == (COMPILED, 4)
    result.save(tmp_path / "result.npz")
    assert tabrl.train(names["shop"], rule, steps=1, resume=tabrl.load(tmp_path / "result.npz")).steps == 101
    env = pickle.loads(pickle.dumps(names["exported"]))
    env.reset(seed=0)
    assert env.step(1)[:2] == (1, 2)


@needs_3_15
def test_a_frozendict_is_a_state_in_any_order_and_after_saving(script, tmp_path):
    names = script("""
        start = lambda rng: frozendict(stock=0, open=True)
        def step(shop, order, rng):
            return frozendict(open=True, stock=min(2, shop["stock"] + order)), float(shop["stock"]), False
        full = frozendict(stock=2, open=True)
        policy = {frozendict(open=True, stock=stock): 1 for stock in range(3)}
    """)
    shop = tabrl.Simulator(names["start"], names["step"], n_actions=2)
    tabrl.train(shop, Q, gamma=0, steps=100, seed=0).save(tmp_path / "result.npz")
    result = tabrl.load(tmp_path / "result.npz")
    assert len(result.states) == 3 and names["full"] in set(result.states)
    assert result.value(names["full"]) == 2
    assert list(result.policy_frame())[:2] == ["open", "stock"]
    assert tabrl.evaluate(shop, names["policy"], gamma=1, max_steps=4, episodes=2).value == 0 + 1 + 2 + 2


@needs_3_15
@pytest.mark.parametrize(
    "constants, reward, compiles",
    [
        ("COSTS = frozendict({0: 1.5, 1: 4.0})", "COSTS[action] + COSTS.get(7, 1.0) + len(COSTS)", True),
        ("ROWS = [(1, 2), (3, 4)]", "float(sum([*row for row in ROWS])) + action", False),
        ("import math", "math.fmax(math.nan, action) + math.signbit(-0.0)", False),
        ("MISSING = sentinel('MISSING')\nLIMIT = MISSING", "action + (LIMIT is MISSING)", False),
    ],
)
def test_new_features_give_pythons_answer(script, constants, reward, compiles):
    step = script(f"{constants}\nstep = lambda t, action, rng: (t, {reward}, False)")["step"]
    result = tabrl.train(tabrl.Simulator(lambda rng: 0, step, 1, 2), Q, gamma=0, steps=50, seed=0)
    assert result.q[0].tolist() == [step(0, action, None)[1] for action in range(2)]
    assert result.origin.how == COMPILED or not compiles


def test_a_bug_in_the_compiler_warns_and_is_not_remembered(monkeypatch, tmp_path):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    simulator = tabrl.Simulator(lambda rng: 0, lambda t, action, rng: (t, 41.5, False), 1, 1)
    with monkeypatch.context() as broken, pytest.warns(RuntimeWarning, match="AttributeError"):
        broken.setattr(compiler, "_compile", lambda *arguments: None.attribute)
        assert simulator.task().dynamics.how.startswith("stepped from Python")
    assert simulator.task().dynamics.how == COMPILED
