"""`tune`, against exact solutions."""

import itertools
import json
import math
import sys
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import tabrl
from tabrl.cli import main
from tabrl.core.layout import Labels
from tabrl.core.parameters import checked_parameters, codes_at, values_of
from tabrl.core.product import ProductLabels
from tabrl.sources.dynamics.action_positions import position_by_label

DEMAND = np.arange(80)
SHARES = stats.poisson.pmf(DEMAND, 3 * 3)  # over the lead time of two periods, and one more
BUDGET = {"gamma": "average", "steps": 2_000_000, "seed": 0}


def restock(state, order, rng):
    level = state[0] - rng.poisson(3)
    return [state[1] + level, order], -max(level, 0) - 9 * max(-level, 0), False, {"short": level < 0}


BACKORDERS = tabrl.Simulator(lambda rng: [0, 0], restock, n_actions=40, legal=lambda state, order: order != 39)


def base_stock(state, *, level, cap=38, mode="position"):
    held = sum(state) if mode == "position" else state[0]
    return min(max(level - held, 0), cap)


def cost(level):
    """The newsvendor's."""
    return SHARES @ np.maximum(level - DEMAND, 9 * (DEMAND - level))


def shortage(level):
    return SHARES[level < DEMAND].sum()


BEST = min(range(30), key=cost)


@pytest.fixture(scope="module")
def tuned():
    return tabrl.tune(BACKORDERS, base_stock, {"level": range(30)}, **BUDGET)


def test_it_finds_the_newsvendors_level_and_measures_it(tuned):
    assert tuned.params == {"level": BEST}
    assert tuned.estimate.low < -cost(BEST) < tuned.estimate.high
    assert tuned.action([4, 2]) == tuned.action((4, 2)) == BEST - 6
    assert "bound" not in str(tuned) and "does not compile" not in str(tuned)
    assert tuned.converged is None


def test_poor_candidates_are_dropped_early(tuned):
    assert tuned.steps < BUDGET["steps"] / 2


def test_the_workers_change_no_number(tuned):
    alone = tabrl.tune(BACKORDERS, base_stock, {"level": range(30)}, workers=1, **BUDGET)
    assert (alone.params, alone.steps, alone.estimate.value) == (tuned.params, tuned.steps, tuned.estimate.value)


def test_the_compiled_rule_plays_as_the_function_does(tuned):
    call = {"gamma": "average", "episodes": 4, "max_steps": 500, "seed": 1}
    gain = tabrl.evaluate(BACKORDERS, tuned, baseline=lambda state: base_stock(state, level=BEST), **call).gain
    assert (gain.low, gain.high) == (0, 0)


def test_evaluate_compiles_a_function_on_a_large_simulator(monkeypatch):
    monkeypatch.setattr("tabrl.core.policies.CallablePolicy.choice", pytest.fail)
    call = {"gamma": "average", "episodes": 20, "max_steps": 10_000, "seed": 1}
    estimate = tabrl.evaluate(BACKORDERS, lambda state: base_stock(state, level=12), **call)
    assert estimate.low < -cost(12) < estimate.high


def test_a_best_value_on_a_bound_is_pointed_out():
    result = tabrl.tune(BACKORDERS, base_stock, {"level": range(BEST - 2)}, **BUDGET)
    assert result.params == {"level": BEST - 3}
    assert "level is at its upper bound" in str(result)


def test_a_large_space_of_numbers_and_words_is_searched():
    params = {"level": range(300), "cap": range(39), "mode": ["stock", "position"]}
    result = tabrl.tune(BACKORDERS, base_stock, params, **BUDGET | {"steps": 6_000_000})
    assert (result.params["level"], result.params["mode"]) == (BEST, "position")
    assert result.params["cap"] >= 6


def test_a_constraint_is_met_and_priced():
    level = BEST + 2
    bound = (shortage(level) + shortage(level - 1)) / 2
    result = tabrl.tune(BACKORDERS, base_stock, {"level": range(30)}, at_most={"short": bound}, **BUDGET)
    assert result.params == {"level": level}
    assert result.estimate.metrics["short"].high <= bound
    slope = (cost(level) - cost(level - 1)) / (shortage(level - 1) - shortage(level))
    assert result.shadow_prices["short"] == pytest.approx(slope, rel=0.3)


def test_a_constraint_that_no_candidate_meets_is_an_error():
    with pytest.raises(tabrl.TabrlError, match=r"No policy was found that keeps short at most 0\.001"):
        tabrl.tune(BACKORDERS, base_stock, {"level": range(10)}, at_most={"short": 0.001}, **BUDGET)


def test_a_file_holds_the_parameters_and_no_code(tuned, tmp_path):
    tuned.save(tmp_path / "tuned.npz")
    loaded = tabrl.load(tmp_path / "tuned.npz")
    assert (loaded.params, loaded.estimate.value) == (tuned.params, tuned.estimate.value)
    assert loaded.action([0, 0], default=7) == 7
    with pytest.raises(tabrl.TabrlError, match="holds no code"):
        loaded.action([0, 0])


@pytest.mark.parametrize(
    ("rule", "params", "keywords", "message"),
    [
        (base_stock, {"level": range(5, 5)}, {}, r"level has no choices: range\(5, 5\)"),
        (base_stock, {"level": (3.0, 1.0)}, {}, "bounds of level"),
        (base_stock, {"level": (0, math.inf)}, {}, "bounds of level"),
        (base_stock, {"level": 3}, {}, "level needs a list"),
        (base_stock, {"level": [1, math.nan]}, {}, "NaN"),
        (base_stock, {}, {}, "params must map"),
        (base_stock, {"level)": [1]}, {}, "cannot be the name"),
        (base_stock, {"levels": [1]}, {}, r"rule\(state, levels=\.\.\.\)"),
        (base_stock, {"level": range(30)}, {"at_most": {"late": 1}}, "'late', which is not a metric"),
        (
            base_stock,
            {"level": [39], "cap": [39]},
            {},
            r"gives 39 in state \(0, 0\), with level=39, cap=39, .* not legal",
        ),
        (base_stock, {"level": [50], "cap": [45]}, {}, r"gives 45 in state \(0, 0\), .* no action"),
    ],
)
@pytest.mark.interpreted
def test_bad_input_is_named(rule, params, keywords, message):
    with pytest.raises(tabrl.TabrlError, match=message):
        tabrl.tune(BACKORDERS, rule, params, **BUDGET, **keywords)


def test_an_error_in_a_compiled_rule_is_raised_as_python_would():
    with pytest.raises(ZeroDivisionError) as raised:
        tabrl.tune(BACKORDERS, lambda state, n: 6 // n, {"n": range(4)}, **BUDGET)
    assert raised.value.__notes__ == ["Raised by the rule in state (0, 0), with n=0."]


def test_a_rule_that_compiled_code_would_get_wrong_is_left_to_python():
    def wrapping(state, level):
        return base_stock(state, level=level) if 2 ** (62 + state[1] % 2 + level % 3) > 0 else 0

    result = tabrl.tune(BACKORDERS, wrapping, {"level": [BEST - 4, BEST, BEST + 4]}, **BUDGET | {"steps": 200_000})
    assert result.params == {"level": BEST}


class Position(NamedTuple):
    x: float
    weights: np.ndarray


def aim(state, action, rng):
    """The best action is 1 where the weighted sum is over 0.3."""
    return state, (2 * action - 1) * (state.x + 0.5 * state.weights[0] - 0.3), True, {"ones": action}


AIMING = tabrl.Simulator(lambda rng: Position(rng.normal(), np.array([rng.normal()])), aim, n_actions=2)
LINEAR = {"slope": (-3.0, 3.0), "threshold": (-3, 3)}


def linear(state, slope, threshold):
    return state.x + slope * state.weights.sum() > threshold


def exact_aim(slope, threshold):
    """The value of `linear`, by the mean of a normal variable given that a correlated one is over a threshold."""
    spread = math.hypot(1, slope)
    z = threshold / spread
    return 2 * ((1 + 0.5 * slope) / spread * stats.norm.pdf(z) - 0.3 * stats.norm.sf(z)) + 0.3


def test_floats_go_up_to_a_constraint():
    """The threshold is the sum's 80% quantile, and a further 1 in place of a 0 gains twice its excess over 0.3."""
    result = tabrl.tune(AIMING, linear, LINEAR, at_most={"ones": 0.2}, steps=3_000_000, seed=0)
    threshold = stats.norm.ppf(0.8, scale=math.hypot(1, 0.5))
    best = exact_aim(0.5, threshold)
    assert 0.97 * best < exact_aim(**result.params) < best
    assert result.shadow_prices["ones"] == pytest.approx(2 * (threshold - 0.3), rel=0.2)


def test_floats_are_found_for_a_rule_that_takes_names_and_arrays():
    result = tabrl.tune(AIMING, linear, LINEAR, steps=3_000_000, seed=0)
    assert result.params == pytest.approx({"slope": 0.5, "threshold": 0.3}, abs=0.07)
    assert "does not compile" not in str(result)
    assert result.action((2.0, (0.0,))) == 1


@pytest.mark.interpreted
def test_the_estimate_does_not_flatter_the_winner(monkeypatch):
    """Every candidate is worth 0, but each is paid by another random number."""
    monkeypatch.setattr("tabrl.training.tuning.search.FEWEST_STEPS", 100)
    monkeypatch.setattr("tabrl.training.tuning.tuner.FEWEST_STEPS", 100)
    noise = tabrl.Simulator(lambda rng: "s", lambda s, a, rng: (s, rng.normal(size=12)[a], True), n_actions=12)
    results = [tabrl.tune(noise, lambda s, a: a, {"a": range(12)}, steps=1, seed=seed) for seed in range(10)]
    z = [result.estimate.value / (result.estimate.high - result.estimate.value) * 1.96 for result in results]
    assert np.mean(z) < 1  # the best of 12 is 1.6 in the mean


@pytest.mark.interpreted
def test_a_table_is_tuned_too():
    result = tabrl.tune("random_walk", lambda state, move: move, {"move": [0, 1]}, gamma=1, steps=10_000, seed=0)
    assert (result.params, result.estimate.value) == ({"move": 1}, 1)


def test_the_command(tmp_path, monkeypatch, capsys):
    def run(*flags):
        line = ["tabrl", "tune", f"{__file__}:BACKORDERS", f"{__file__}:base_stock", "--gamma", "average", *flags]
        monkeypatch.setattr(sys, "argv", line)
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, capsys.readouterr()

    out = tmp_path / "tuned.npz"
    status, printed = run("--param", f"level=0:{BEST}", "--steps", "2e6", "--seed", "0", "--json", "--out", str(out))
    assert status == 0 and json.loads(printed.out)["params"] == tabrl.load(out).params == {"level": BEST}
    status, printed = run("--param", "level=a:b")
    assert status == 2 and "Cannot read --param 'level=a:b'" in printed.err


part = st.one_of(
    st.builds(lambda start, n: range(start, start + n), st.integers(-3, 3), st.integers(1, 4)),
    st.lists(st.text(max_size=2), min_size=1, max_size=4, unique=True),
)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(part, min_size=1, max_size=4))
def test_positions_are_in_the_order_of_the_labels(parts):
    position_of = position_by_label(ProductLabels(tabrl.Product(*parts)).names)
    actions = list(itertools.product(*parts))
    assert list(map(position_of, actions)) == list(range(len(actions)))
    assert position_of((*actions[0][:-1], 99)) == position_of((*actions[0], 0)) == -1
    assert position_by_label(Labels(actions).names)(actions[-1]) == len(actions) - 1


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(-9, 9), st.integers(1, 9), st.sampled_from([-3, -1, 1, 2]), st.floats(-0.1, 1.1))
def test_every_share_gives_a_value_that_was_offered(start, n, step, share):
    offered = range(start, start + n * step, step)
    parameters = checked_parameters({"a": offered, "b": list(offered), "c": (start, start + n)})
    values = values_of(parameters, codes_at(parameters, [share] * 3))
    assert values["a"] == values["b"] == sorted(offered)[min(max(math.floor(share * n), 0), n - 1)]
    assert values["c"] == pytest.approx(np.clip(start + share * n, start, start + n))


def test_the_summary_says_why_a_rule_does_not_compile():
    def with_generator(state, level):
        return base_stock(state, level=sum(one for one in (level, 0)))

    result = tabrl.tune(BACKORDERS, with_generator, {"level": [BEST]}, **BUDGET | {"steps": 20_000})
    assert "(test_tune.py, line " in result.facts()["search"]
