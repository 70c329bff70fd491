"""Comparing with a heuristic, handing a policy on, and the worked problems in examples/."""

import car_rental
import lost_sales
import maintenance
import numpy as np
import pandas
import pytest
import seat_pricing

import tabrl
from tabrl.policy_table import read_policy, write_policy

from reference import problems


def test_lost_sales_with_a_list():
    result = tabrl.train(lost_sales.shop(2), gamma="average", seed=0)
    assert problems.lost_sales_cost(result.action, 2) == pytest.approx(4.3953, rel=0.005)  # Zipkin, 2008


def test_car_rental():
    result = tabrl.train(car_rental.rental, gamma=0.9, seed=0)
    assert problems.car_rental_value(result.action) == pytest.approx(problems.car_rental_value(), rel=0.005)
    assert result.actions == list(range(-5, 6)) and result.action((0, 20)) < 0 < result.action((20, 0))


def test_seat_pricing_beats_the_best_fixed_price():
    def revenue(policy):
        return problems.seat_revenue(seat_pricing.chance, seat_pricing.PRICES, 30, 100, policy)

    result = tabrl.train(seat_pricing.flight, horizon=100, gamma=1, seed=0)
    learned = revenue(lambda state: result.action(state, default=50))
    assert learned == pytest.approx(revenue(None), rel=0.005)
    fixed = max(map(seat_pricing.fixed, seat_pricing.PRICES), key=revenue)
    gain = tabrl.evaluate(seat_pricing.flight, result, baseline=fixed, confidence=0.999, seed=0).gain
    assert 0 < gain.low < learned - revenue(fixed) < gain.high


def test_maintenance():
    rates = [problems.maintenance_rate(maintenance.risk, threshold) for threshold in range(13)]
    result = tabrl.train(maintenance.machine, gamma="average", seed=0)
    assert min(wear for wear in result.states if result.action(wear) == "service") == np.argmax(rates)
    assert result.gain == pytest.approx(max(rates), rel=0.005)
    assert result.estimate.value == pytest.approx(max(rates), rel=0.01)


def bet(price, action, rng):
    return rng.random(), action * (price - 0.5) + rng.normal(), rng.random() < 0.1


@pytest.mark.interpreted
@pytest.mark.parametrize("heuristic", [lambda price: int(price > 0.5), lambda price: int(f"{price:.0f}")])
def test_a_heuristic_sees_the_whole_state_and_the_same_random_numbers(heuristic):
    market = tabrl.Simulator(lambda rng: rng.random(), bet, 1, 2, observe=lambda price: 0)
    estimate = tabrl.evaluate(
        market, lambda row: 0, baseline=heuristic, gamma=1, episodes=500, confidence=0.999, seed=0
    )
    assert estimate.gain.low < -10 / 8 < estimate.gain.high < estimate.gain.low + 0.5  # unpaired, it is 1.4 wide
    with pytest.raises(tabrl.TabrlError, match="baseline gives 2"):
        tabrl.evaluate(market, "uniform", baseline=lambda price: 2, episodes=2)


@pytest.mark.interpreted
def test_and_so_in_a_table_and_in_bins():
    coins = {side: {guess: [(1, side, guess == side, True)] for guess in "HT"} for side in "HT"}
    blind = tabrl.MDP(coins, {"H": 0.5, "T": 0.5}, observe=lambda side: "?")
    assert tabrl.evaluate(blind, "uniform", baseline=lambda side: side).gain.value == pytest.approx(-0.5)
    pole = tabrl.discretize("CartPole-v1", [1, [0], 1, [0]])
    estimate = tabrl.evaluate(
        pole, "uniform", baseline=lambda x: int(x[2] + 0.3 * x[3] > 0), gamma=1, episodes=5, seed=0
    )
    assert estimate.baseline > 200 > estimate.value


@pytest.mark.interpreted
def test_a_policy_table_can_be_used_without_tabrl_and_read_back(tmp_path):
    def step(state, action, rng):
        return state, float((action == "=buy") == (state["day"] == "Mon")) + state["value"], True

    def reset(rng):
        return {"day": str(rng.choice(["Mon", "007"])), "value": rng.integers(2) / 2}

    shop = tabrl.Simulator(reset, step, actions=["wait", "=buy"])
    result = tabrl.train(shop, steps=1000, seed=0)
    write_policy(result, path := tmp_path / "policy.csv")
    table = pandas.read_csv(path)
    assert list(table) == ["day", "state_value", "action", "value", "visits"] and table["visits"].sum() == 1000
    assert table.iloc[3].tolist()[:4] == ["Mon", 0.5, "'=buy'", 1.5]
    assert tabrl.evaluate(shop, read_policy(path), baseline=result, episodes=50).gain.high == 0
    path.write_text("Our rule\n\nDay;Level;Action\nMON;0;'=buy'\nmon;0.5;wait\n'007';0;wait\n")
    with pytest.raises(tabrl.TabrlError, match=r"no action for state .'day': '007', 'value': 0.5"):
        tabrl.evaluate(shop, read_policy(path), episodes=50)


@pytest.mark.interpreted
def test_the_frame_of_several_runs_lists_each_runs_own_visits():
    result = tabrl.train("FrozenLake-v1", tabrl.QLearning(), steps=30, runs=3, seed=0)
    frame = result.policy_frame()
    assert frame.groupby("run")["visits"].sum().tolist() == [30] * 3 and frame["visits"].min() > 0
    assert all(result[row.run].action(row.state) == row.action for row in frame.itertuples())


@pytest.mark.interpreted
def test_an_agents_values():
    agent = tabrl.Agent(tabrl.Sarsa(alpha=0.5, lam=1, trace="accumulating", initial=1), None, 2, gamma=1)
    agent.observe("a", 0, 4, "b", False)
    agent.observe("b", 1, 2, "c", False, next_legal=[1])
    agent.observe("c", 1, 0, "d", False)
    assert [agent.value("a", 0), agent.value("a"), agent.value("b", 1), agent.value("b", 0)] == [4, 4, 2, 1]
    assert (agent.value("new"), agent.value("c", 0)) == (1, -np.inf) and len(agent.result().states) == 4
    agent = tabrl.Agent(tabrl.TD(alpha=0.5), 3, 2)
    agent.observe(2, 0, 4, 0, True)
    assert (agent.value(2), agent.value(1)) == (2, 0)
