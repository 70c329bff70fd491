"""What the default learner's gap counts besides noise, and where it then samples. The counts are made by hand."""

import numpy as np
import pytest
from hand_counts import Seen, checked, counts_of, solved
from hypothesis import given
from scipy import sparse, stats

from tabrl.exact.chain import Chain
from tabrl.exact.work import Meter, WorkLimitError, limited_work
from tabrl.planning import frontier, planner, truncation
from tabrl.planning.allocation import allocate, stratify
from tabrl.planning.convergence import StopReason
from tabrl.planning.empirical import EmpiricalModel

from helpers import examples, seeds

MANY = 10**6


def chain_to_an_untried_pair(length, p=1.0):
    """Each state leads on with probability p, and otherwise ends the episode."""
    rows = [[[Seen(int(p * MANY), s + 1), Seen(max(1, int((1 - p) * MANY)), reward=1)]] for s in range(length)]
    return counts_of([*rows, [[Seen(MANY, reward=1)], []]])


@pytest.mark.parametrize(
    "length, p, gamma, is_open",
    [(6, 0.5, 1, True), (7, 0.5, 1, False), (43, 1, 0.9, True), (44, 1, 0.9, False), (500, 1, 1, True)],
)
def test_an_untried_pair_counts_if_it_is_reached_with_a_discounted_chance_of_a_hundredth(length, p, gamma, is_open):
    """0.5⁶ and 0.9⁴² are just over that. The discount applies to all but the last step."""
    assert frontier.is_open(EmpiricalModel(chain_to_an_untried_pair(length + (gamma < 1), p), gamma)) is is_open


@pytest.mark.parametrize("length, is_open", [(19, True), (21, False)])
def test_the_frontier_of_a_growing_model_counts_down_to_a_millionth(length, is_open):
    counts = chain_to_an_untried_pair(length, 0.5)._replace(is_capped=True)
    assert frontier.is_open(EmpiricalModel(counts, 1)) is is_open


@pytest.mark.parametrize("first_step, is_open", [(5001, True), (5000, False)])
def test_a_pair_first_taken_in_the_second_half_is_on_the_frontier(first_step, is_open):
    counts = counts_of([[[Seen(9000, reward=1)], [Seen(1000)]]])
    counts.blocks["first_step"][1] = first_step
    assert frontier.is_open(EmpiricalModel(counts, 0.9)) is is_open


@pytest.mark.parametrize("visits, is_open", [(3499, True), (3500, False)])
def test_a_pair_that_has_never_left_its_state_must_outwait_the_slowest_that_has(visits, is_open):
    """State 0 is left once in 500 steps."""
    seen = [[[Seen(49_900, 0), Seen(100, 1)]], [[Seen(visits, 1)], [Seen(5000, reward=1)]]]
    assert frontier.is_open(EmpiricalModel(counts_of(seen), 1)) is is_open


@pytest.mark.parametrize("visits, is_open", [(99, True), (101, False)])
def test_a_pair_with_under_a_thirty_second_of_the_mean_visits_is_on_the_frontier(visits, is_open):
    seen = [[[Seen(6400 - visits, reward=1)], [Seen(visits)]]]
    assert frontier.is_open(EmpiricalModel(counts_of(seen), 1)) is is_open


def test_one_unlucky_draw_does_not_rule_out_an_action():
    """Without its one loss of 3 million, the second action would lead by 1."""
    counts = counts_of([[[Seen(MANY, reward=9)], [Seen(MANY, reward=7, std=3000)]]])
    counts.blocks["extreme"][1] = -3e6
    counts.blocks["split_half"][1] = 0
    assert checked(solved(counts, 0.9, pessimistic=False), 0.005).reason is StopReason.NOISY


def test_a_barely_visited_state_is_not_a_closed_class():
    """State 1 is entered once in a million steps. Its 3 visits give it a stay of 4 steps, at -100 each."""
    seen = [[[Seen(MANY - 1, 0, reward=1), Seen(1, 1, reward=1)]], [[Seen(3, 1, reward=-100)]]]
    assert solved(counts_of(seen), "average").value == pytest.approx((MANY - 400) / (MANY + 4))


def test_a_well_visited_closed_class_is_worth_any_cost_of_entry():
    seen = [[[Seen(MANY, 0, reward=1)], [Seen(MANY, 1, reward=-1e9)]], [[Seen(MANY, 1, reward=1.05)]]]
    assert solved(counts_of(seen), "average", pessimistic=False).value == pytest.approx(1.05)


@pytest.mark.parametrize("extreme, reason", [(3e5, StopReason.NOISY), (1500, StopReason.CONVERGED)])
def test_one_reward_that_makes_up_much_of_the_variance_is_taken_for_a_heavy_tail(extreme, reason):
    """The second action trails by 2, which is five standard errors."""
    counts = counts_of([[[Seen(MANY, reward=9)], [Seen(MANY, reward=7, std=400)]]])
    counts.blocks["extreme"][1] = extreme
    assert checked(solved(counts, 0.9, pessimistic=False), 0.005).reason is reason


def test_noise_at_the_end_of_a_long_way_counts():
    """The way is worth 0.98 ± 0.1, and each step of it has been taken only 20 times."""
    way = [[[Seen(20, s + 1)]] for s in range(1, 2000)]
    seen = [[[Seen(MANY, reward=1)], [Seen(20, 1)]], *way, [[Seen(100, reward=0.98, std=1)]]]
    check = checked(solved(counts_of(seen), 1, pessimistic=False), 0.005)
    assert check.reason is StopReason.NOISY
    assert check.usage.visits[-1] > 0


def test_samples_go_to_the_noisy_pairs_that_may_be_best():
    seen = [[[Seen(100, reward=reward, std=1)] for reward in (1, 0.99, -50)]]
    solution = solved(counts_of(seen), 0.9, pessimistic=False)
    best, close, hopeless = allocate(solution, solution.own_usage, 10_000)
    assert best + close == pytest.approx(10_200, abs=1)
    assert close == pytest.approx(best, rel=0.01)
    assert hopeless == 0


def test_each_stratum_gets_the_same_number_of_samples():
    model = EmpiricalModel(counts_of([[[Seen(10, reward=1)]] * 4 + [[Seen(10, reward=2)]]]), 0.9)
    assert stratify(model, 750).tolist() == [100] * 4 + [400]


def planned(counts, planner):
    return planner.plan(planner.survey(counts), 0.005, [0], is_last=True)


def test_a_model_that_is_too_much_work_is_cut_to_its_most_visited_states():
    ring = [[[Seen(5000 - s, (s + 1) % 4000, reward=1)]] for s in range(4000)]
    with pytest.raises(WorkLimitError), limited_work(Meter(10**5)):
        solved(counts_of(ring), 0.9)
    cut = planned(counts_of(ring), planner.Planner(0.9, most_work=10**5))
    assert cut.solution.model.states.tolist() == list(range(4000 // planner.SHRINKAGE))
    assert cut.solution.value == pytest.approx(10)


@pytest.mark.parametrize("steps", [10, 3000, 10**5])
def test_the_value_of_a_cut_episode(steps):
    """A prize of 1 comes with probability 1e-5 at each step, and ends the episode."""
    p = 1e-5
    chain = Chain(sparse.csr_array([[1 - p]]), np.array([p]), np.array([p]))
    predicted = truncation.value_within(chain, 1.0, np.ones(1), steps)
    exact = stats.geom(p).cdf(steps)
    assert predicted.value == pytest.approx(exact, rel=0.02)
    assert predicted.low - 1e-6 <= exact <= predicted.high + 1e-6


@examples
@given(seeds)
def test_solving_by_components_agrees_with_a_dense_solution(seed):
    """Blocks of 3 states lead to themselves and to earlier blocks."""
    rng = np.random.default_rng(seed)
    block = rng.permutation(np.arange(330) // 3)
    allowed = (block[:, None] == block) | ((block[:, None] > block) & (rng.random((330, 330)) < 0.02))
    weights = allowed * rng.random((330, 330))
    weights /= weights.sum(axis=1, keepdims=True)
    chain = Chain(sparse.csr_array(weights), rng.normal(size=330), np.zeros(330))
    start = rng.dirichlet(np.ones(330))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tabrl.exact.linear_system.HUGE_SYSTEM", 0)
        patch.setattr("tabrl.exact.linear_system.gth_factorize", None)  # so that no later method can step in
        patch.setattr("tabrl.exact.linear_system.is_well_mixed", lambda matrix: False)
        inverse = np.linalg.inv(np.eye(330) - 0.8 * weights)
        np.testing.assert_allclose(chain.values(0.8), inverse @ chain.reward, atol=1e-10)
        np.testing.assert_allclose(chain.visits(start, 0.8), start @ inverse, atol=1e-10)
