"""The differential test notices each way in which two versions of a simulator can differ. Both are Python here."""

import pytest

import tabrl
from tabrl.jit.simulators import differential_test
from tabrl.jit.simulators.interpreted import InterpretedSimulator
from tabrl.jit.simulators.spec import SimulatorSpec
from tabrl.jit.user_code.unsupported import Unsupported
from tabrl.sources.dynamics.checked_functions import checked_functions

pytestmark = pytest.mark.interpreted
SPEC = SimulatorSpec(layout=None, n_actions=1, max_steps=10, is_game=False)


def count(t, action, rng):
    return t + 1, 1.0, False, 1.0


def at_seven(outcome):
    """Like `count`, except in the state 7."""
    return lambda t, action, rng: outcome(rng) if t == 7 else count(t, action, rng)


def version(step=count, **options):
    simulator = tabrl.Simulator(lambda rng: 0, step, n_actions=1, **options)
    return InterpretedSimulator(checked_functions(simulator, None), SPEC)


@pytest.fixture(autouse=True)
def few_steps(monkeypatch):
    monkeypatch.setattr(differential_test, "STEPS", 25)
    monkeypatch.setattr("tabrl.jit.simulators.interpreted._SAMPLED_STEPS", 5)


@pytest.mark.parametrize(
    "compiled, reason",
    [
        ({"step": at_seven(lambda rng: (9, 1.0, False, 1.0))}, "step(7, 0) gives the state 8 in Python, but 9"),
        ({"step": at_seven(lambda rng: (8, 1.0001, False, 1.0))}, "gives the reward 1.0 in Python, but 1.0001"),
        ({"step": at_seven(lambda rng: (8, 1.0, True, 1.0))}, "gives terminated False in Python, but True"),
        ({"step": at_seven(lambda rng: (8, 1.0, False, 2.0))}, "step(7, 0) gives the duration and turn"),
        ({"step": at_seven(lambda rng: (8, 1.0, rng.random() > 1, 1.0))}, "step(7, 0) draws other random numbers"),
        ({"step": at_seven(lambda rng: 1 / 0)}, "step(7, 0) raises when compiled, but not in Python"),
        ({"observe": lambda t: min(t, 7)}, "step(7, 0) gives the observation 8 in Python, but 7"),
        ({"legal": lambda t, action: t != 7}, "legal gives another answer for 7"),
    ],
)
def test_a_difference_is_named(compiled, reason):
    with pytest.raises(Unsupported) as raised:
        differential_test.differential_test(version(**compiled).simulate, version().python, SPEC)
    assert reason in str(raised.value)


def test_an_error_that_only_python_raises_is_named():
    with pytest.raises(Unsupported, match=r"step\(7, 0\) raises ZeroDivisionError in Python, but not when compiled"):
        differential_test.differential_test(version().simulate, version(at_seven(lambda rng: 1 / 0)).python, SPEC)


@pytest.mark.parametrize(
    "compiled, python",
    [(lambda rng: (8, 1.000001, False, 1.0), lambda rng: (8, 1.0, False, 1.0)), (lambda rng: 1 / 0, lambda rng: 1 / 0)],
    ids=["rounding", "the same error"],
)
def test_what_is_no_difference_lets_the_test_run_to_its_end(compiled, python):
    candidate = version(at_seven(compiled))
    differential_test.differential_test(candidate.simulate, version(at_seven(python)).python, SPEC)
    assert candidate.python.steps_taken >= differential_test.STEPS
