"""Two-player games by self-play."""

import functools
import itertools

import nim
import pytest
import tic_tac_toe

import tabrl
from tabrl.jit.mode import interpreted

from reference.problems import nim_sum, worst_tic_tac_toe


@pytest.mark.parametrize("algorithm", [None, tabrl.QLearning(alpha=1, epsilon=1)], ids=repr)
def test_tic_tac_toe_never_loses(algorithm):
    result = tabrl.train(tic_tac_toe.game, algorithm, gamma=1, seed=0, steps=algorithm and 2 * 10**6)
    assert len(result.states) == 5478 - 958  # less those in which the game is over
    assert result.value([0] * 9) == 0 and result.converged in (True, None)
    assert [worst_tic_tac_toe(result.action, tic_tac_toe.step, side) for side in (0, 1)] == [0, 0]


@pytest.mark.filterwarnings("ignore::tabrl.ConvergenceWarning")
def test_nim_is_right_in_every_winning_position(monkeypatch):
    monkeypatch.setattr("tabrl.training.count_and_plan.MOST_WORK", 5 * 10**7)  # the rest would seek rare outcomes
    result = tabrl.train(nim.game, gamma=1, seed=0)
    for heaps in filter(any, itertools.product(*(range(size + 1) for size in nim.HEAPS))):
        heap, taken = result.action(heaps)
        assert result.value(heaps) == (1 if nim_sum(heaps) else -1)
        assert nim_sum(heaps) == 0 or nim_sum([size - taken * (at == heap) for at, size in enumerate(heaps)]) == 0
    with interpreted():  # the next test plays against an opponent in compiled code
        assert tabrl.evaluate(nim.game, result, opponent="uniform", episodes=200).value == 1
        assert tabrl.evaluate(nim.game, "uniform", opponent=result, side=1, gamma=1, episodes=200).value == -1
        assert [tabrl.evaluate(nim.game, result, side=side, episodes=2).value for side in (0, 1)] == [1, -1]


def flip(state, action, rng):
    """A game that can go on for ever, in which a player may move twice. A coin wins or loses; a pass is safe."""
    player, streak = state
    if action == "pass":
        return (1 - player, 0), 0, False
    if rng.random() < 0.3:
        return (1 - player, 0), 0, False
    return (player, streak + 1), int(streak == 1), streak == 1


def test_chance_loops_and_second_moves():
    game = tabrl.Simulator(lambda rng: (1, 0), flip, actions=["pass", "flip"], player=lambda state: state[0])
    value = 0.49 / (1 + 0.51)  # v = 0.49 − 0.51 v
    learn = functools.partial(tabrl.train, game, gamma=1, seed=0)
    result = learn()
    assert result.converged and result.action((0, 0)) == "flip"
    assert result.value((1, 0)) == pytest.approx(value, abs=0.002)
    assert learn(tabrl.QLearning(alpha=0.0001, epsilon=0.5), steps=4 * 10**6).value((1, 0)) == pytest.approx(
        value, abs=0.02
    )
    assert tabrl.predict(game, result, seed=0).value((1, 0)) == pytest.approx(value, abs=0.005)
    second = tabrl.evaluate(game, result, opponent=result, side=0, confidence=0.999, seed=0)
    assert second.low < -value < second.high
    with interpreted():
        assert learn(tabrl.QLearning(epsilon=0), episodes=3000).returns.mean() < 0  # returns are player 0's


@pytest.mark.interpreted
def test_refusals():
    with pytest.raises(tabrl.TabrlError, match='A game has no gamma="average"'):
        tabrl.train(nim.game, gamma="average")
    with pytest.raises(tabrl.TabrlError, match="player="):
        tabrl.evaluate("FrozenLake-v1", "uniform", opponent="uniform")
    with pytest.raises(tabrl.TabrlError, match="side"):
        tabrl.evaluate(nim.game, "uniform", side=2)
    with pytest.raises(tabrl.TabrlError, match="no turns"):
        tabrl.record(nim.game, episodes=2)
    with pytest.raises(tabrl.TabrlError, match="player gave -1"):
        tabrl.train(tabrl.Simulator(lambda rng: 1, lambda x, a, rng: (-x, 0, False), n_actions=1, player=lambda x: x))
