"""Runs the reference implementation that a tabrl algorithm's options name. There is no learning rule in this file.

`episodes` are lists of recorded steps, and `legal[s]` lists the actions of state s. `pi[s][a]` is the policy to predict
and `mu[s][a]` the one that acted. With `gamma="average"`, use `differential_values`.
"""

import math

import numpy as np

from tabrl import TD, UCB, DoubleQLearning, DynaQ, ExpectedSarsa, MonteCarlo, PrioritizedSweeping, QLearning, Sarsa

from reference import (
    average_reward,
    dyna,
    lambda_returns,
    linear,
    monte_carlo,
    n_step,
    one_step,
    own_rules,
    policies,
    traces,
)
from reference.episodes import Clock
from reference.random_stream import Stream
from reference.schedules import step_size, v_trace_step_size

VISITS = {"first": monte_carlo.first_visits, "every": monte_carlo.every_visit}


def state_values(algorithm, episodes, n_states, gamma, pi=None, mu=None):
    """V. Without `pi` and `mu`, the prediction is on-policy."""
    clock = Clock()
    V = np.full(n_states, float(algorithm.initial))
    alpha = step_size(algorithm.alpha, clock)
    if mu is not None and algorithm.importance == "v-trace":
        alpha = v_trace_step_size(alpha, pi, mu)
    common = (clock.replay(episodes, gamma), V, alpha)
    if mu is None:
        _on_policy_v(algorithm, common)
    else:
        _off_policy_v(algorithm, (*common, pi, mu))
    return V


def _on_policy_v(algorithm, common):
    match algorithm:
        case MonteCarlo(visit=visit):
            monte_carlo.monte_carlo_v(*common, VISITS[visit])
        case TD(n=None, lam=None):
            one_step.td_0(*common)
        case TD(n=n, lam=None):
            n_step.n_step_td(*common, n)
        case TD(lam=lam, view="forward"):
            lambda_returns.lambda_return_td(*common, lam)
        case TD(lam=lam, view="offline"):
            traces.offline_td_lambda(*common, lam, _trace(algorithm))
        case TD(lam=lam, trace=None | "dutch"):
            traces.true_online_td_lambda(*common, lam)
        case TD(lam=lam):
            traces.td_lambda(*common, lam, _trace(algorithm))
        case _:
            raise NotImplementedError(algorithm)


def _off_policy_v(algorithm, common):
    *learning, pi, mu = common
    match algorithm:
        case MonteCarlo(visit=visit, importance="ordinary"):
            monte_carlo.ordinary_importance_sampling_v(*learning, VISITS[visit], pi, mu)
        case MonteCarlo(visit=visit, importance="weighted"):
            monte_carlo.weighted_importance_sampling_v(*learning, VISITS[visit], pi, mu)
        case MonteCarlo(visit=visit, importance="per-decision"):
            monte_carlo.per_decision_importance_sampling_v(*learning, VISITS[visit], pi, mu)
        case TD(n=n, importance="ordinary"):
            n_step.n_step_td_with_ordinary_importance_sampling(*common, n or 1)
        case TD(n=None, lam=None):
            one_step.off_policy_td_0(*common)
        case TD(n=n, lam=None, importance="per-decision"):
            n_step.n_step_td_with_control_variates(*common, n)
        case TD(n=n, lam=None, importance="v-trace"):
            n_step.n_step_v_trace(*common, n)
        case TD(lam=lam, view="forward", importance="per-decision"):
            lambda_returns.lambda_return_td_with_control_variates(*common, lam)
        case TD(lam=lam, view="forward", importance="v-trace"):
            lambda_returns.lambda_return_v_trace(*common, lam)
        case TD(lam=lam, view="offline", importance=importance):
            c_max = 1 if importance == "v-trace" else math.inf
            traces.offline_off_policy_td_lambda(*common, c_max, lam, _trace(algorithm))
        case TD(lam=lam, importance="per-decision"):
            traces.off_policy_td_lambda(*common, lam, _trace(algorithm))
        case TD(lam=lam, importance="v-trace"):
            traces.v_trace(*common, lam, _trace(algorithm))
        case _:
            raise NotImplementedError(algorithm)


def action_values(algorithm, episodes, legal, gamma, pi=None, mu=None, seed=0):
    """Q. Without `pi` it is control. Without `mu`, the actions were chosen by `pi` or by the learner's exploration."""
    clock = Clock()
    Q = policies.action_values(legal, algorithm.initial)
    common = (clock.replay(episodes, gamma), Q, step_size(algorithm.alpha, clock))
    target = _exploration(algorithm, clock) if pi is None else policies.Fixed(pi)
    behavior = target if mu is None else policies.Fixed(mu)
    match algorithm:
        case MonteCarlo(off_policy=True):
            _off_policy_monte_carlo(algorithm, common, policies.Greedy(), behavior)
        case MonteCarlo() if pi is not None and mu is not None:
            _off_policy_monte_carlo(algorithm, common, target, behavior)
        case MonteCarlo(visit=visit):
            monte_carlo.monte_carlo_q(*common, VISITS[visit], target)
        case DoubleQLearning():
            one_step.double_q_learning(*common, Stream(seed))
        case DynaQ(planning=n, bonus=0):
            dyna.dyna_q(*common, n, Stream(seed))
        case DynaQ(planning=n, bonus=kappa):
            dyna.dyna_q_plus(*common, n, kappa, gamma, Stream(seed))
        case PrioritizedSweeping(planning=n, threshold=theta):
            dyna.prioritized_sweeping(*common, n, theta)
        case Sarsa():
            _sarsa(algorithm, common, target)
        case ExpectedSarsa():
            _expected_sarsa(algorithm, common, target, behavior)
        case QLearning() if pi is None:
            _q_learning(algorithm, common)
        case _:
            _own_rule(algorithm, common, Stream(seed))
    return Q


def _off_policy_monte_carlo(algorithm, common, pi, mu):
    implementation = {
        "ordinary": monte_carlo.ordinary_importance_sampling_q,
        "weighted": monte_carlo.weighted_importance_sampling_q,
        "per-decision": monte_carlo.per_decision_importance_sampling_q,
    }[algorithm.importance]
    implementation(*common, VISITS[algorithm.visit], pi, mu)


def _sarsa(algorithm, common, pi):
    match algorithm:
        case Sarsa(n=None, lam=None):
            one_step.sarsa(*common, pi)
        case Sarsa(n=n, lam=None):
            n_step.n_step_sarsa(*common, pi, n)
        case Sarsa(lam=lam, view="forward"):
            lambda_returns.lambda_return_sarsa(*common, pi, lam)
        case Sarsa(lam=lam, view="offline"):
            traces.offline_sarsa_lambda(*common, pi, lam, _trace(algorithm))
        case Sarsa(lam=lam, trace=None | "dutch"):
            traces.true_online_sarsa_lambda(*common, pi, lam)
        case Sarsa(lam=lam):
            traces.sarsa_lambda(*common, pi, lam, _trace(algorithm))


def _expected_sarsa(algorithm, common, pi, mu):
    Q = common[1]
    c = {
        "per-decision": lambda S, A: policies.ratio(Q, pi, mu, S, A),
        "tree": lambda S, A: pi.probability(Q, S, A),
        "retrace": lambda S, A: min(1, policies.ratio(Q, pi, mu, S, A)),
    }[algorithm.importance]
    match algorithm:
        case ExpectedSarsa(n=None, lam=None):
            one_step.expected_sarsa(*common, pi)
        case ExpectedSarsa(n=n, lam=None, importance="per-decision"):
            n_step.n_step_expected_sarsa_with_control_variates(*common, pi, mu, n)
        case ExpectedSarsa(n=n, lam=None, importance="tree"):
            n_step.n_step_tree_backup(*common, pi, n)
        case ExpectedSarsa(n=n, lam=None, importance="retrace"):
            n_step.n_step_retrace(*common, pi, mu, n)
        case ExpectedSarsa(lam=lam, view="forward"):
            lambda_returns.lambda_return_expected_sarsa(*common, pi, c, lam)
        case ExpectedSarsa(lam=lam, view="offline"):
            traces.offline_expected_sarsa_lambda(*common, pi, c, lam, _trace(algorithm))
        case ExpectedSarsa(lam=lam, importance="per-decision"):
            traces.expected_sarsa_lambda(*common, pi, mu, lam, _trace(algorithm))
        case ExpectedSarsa(lam=lam, importance="tree"):
            traces.tree_backup(*common, pi, lam, _trace(algorithm))
        case ExpectedSarsa(lam=lam, importance="retrace"):
            traces.retrace(*common, pi, mu, lam, _trace(algorithm))


def _q_learning(algorithm, common):
    match algorithm:
        case QLearning(n=None, lam=None):
            one_step.q_learning(*common)
        case QLearning(n=n, lam=None):
            n_step.n_step_q_learning(*common, n)
        case QLearning(lam=lam, view="forward"):
            lambda_returns.lambda_return_q_learning(*common, lam)
        case QLearning(lam=lam, view="offline"):
            traces.offline_watkins_q_lambda(*common, lam, _trace(algorithm))
        case QLearning(lam=lam):
            traces.watkins_q_lambda(*common, lam, _trace(algorithm))


def _own_rule(algorithm, common, stream):
    match type(algorithm).__name__:
        case "MaxminQLearning":
            own_rules.maxmin_q_learning(*common, algorithm.tables, stream)
        case "SpeedyQLearning":
            own_rules.speedy_q_learning(*common)
        case "CountBonus":
            own_rules.q_learning_with_a_count_bonus(*common, algorithm.bonus)
        case _:
            raise NotImplementedError(algorithm)


def differential_values(algorithm, episodes, legal, seed=0):
    """V or Q, and the estimate of the average reward."""
    clock = Clock()
    if isinstance(algorithm, TD):
        table = np.full(len(legal), float(algorithm.initial))
    else:
        table = policies.action_values(legal, algorithm.initial)
    R_bar = average_reward.AverageReward(algorithm.beta, clock)
    common = (clock.replay(episodes, "average"), table, step_size(algorithm.alpha, clock), R_bar)
    match algorithm:
        case TD(n=None, lam=None):
            average_reward.differential_td_0(*common)
        case DynaQ(planning=n, bonus=kappa) if kappa:
            average_reward.differential_dyna_q_plus(*common, n, kappa, Stream(seed))
        case QLearning(n=None, lam=None):
            average_reward.differential_q_learning(*common)
        case Sarsa(n=n, lam=None):
            average_reward.differential_n_step_sarsa(*common, _exploration(algorithm, clock), n or 1)
        case Sarsa(lam=lam, view="backward", trace=None | "dutch"):
            average_reward.differential_true_online_sarsa_lambda(*common, _exploration(algorithm, clock), lam)
        case Sarsa(lam=lam, view="backward"):
            average_reward.differential_sarsa_lambda(*common, _exploration(algorithm, clock), lam, _trace(algorithm))
        case _:
            raise NotImplementedError(algorithm)
    return table, R_bar.value


def linear_state_values(algorithm, episodes, features, gamma, pi=None, mu=None):
    """V, where `features` has a row for each state. Without `pi` and `mu`, the prediction is on-policy."""
    w = np.zeros(features.shape[1])
    common = (Clock().replay(episodes, gamma), w, lambda S: features[S], algorithm.alpha)
    match algorithm, mu:
        case MonteCarlo(visit=visit), None:
            linear.gradient_monte_carlo_v(*common, VISITS[visit])
        case TD(n=None, lam=None), None:
            linear.td_0(*common)
        case TD(n=n, lam=None), None:
            linear.n_step_td(*common, n)
        case TD(lam=lam, view="backward", trace=None | "dutch"), None:
            linear.true_online_td_lambda(*common, lam)
        case TD(lam=float(lam), view="backward", importance="v-trace"), dict():
            linear.v_trace(*common, pi, mu, lam, _trace(algorithm, linear))
        case _:
            raise NotImplementedError(algorithm)
    return features @ w


def linear_action_values(algorithm, episodes, features, legal, gamma, mu=None):
    """A `linear.ActionValues`, learned by control. `features` has a row for each state."""
    clock = Clock()
    Q = linear.ActionValues(features, policies.action_values(legal))
    common = (clock.replay(episodes, gamma), Q, algorithm.alpha)
    pi = _exploration(algorithm, clock)
    match algorithm:
        case MonteCarlo(visit=visit, off_policy=False):
            linear.gradient_monte_carlo_q(*common, VISITS[visit], pi)
        case QLearning(n=None, lam=None):
            linear.q_learning(*common)
        case QLearning(lam=float(lam), view="backward"):
            linear.watkins_q_lambda(*common, lam, _trace(algorithm, linear))
        case Sarsa(n=None, lam=None):
            linear.sarsa(*common, pi)
        case Sarsa(n=n, lam=None):
            linear.n_step_sarsa(*common, pi, n)
        case Sarsa(lam=lam, view="offline"):
            linear.offline_sarsa_lambda(*common, pi, lam, _trace(algorithm, linear))
        case Sarsa(lam=lam, view="backward", trace=None | "dutch"):
            linear.true_online_sarsa_lambda(*common, pi, lam)
        case Sarsa(lam=lam, view="backward"):
            linear.sarsa_lambda(*common, pi, lam, _trace(algorithm, linear))
        case ExpectedSarsa(lam=float(lam), view="backward", importance="tree"):
            linear.tree_backup(*common, pi, lam, _trace(algorithm, linear))
        case ExpectedSarsa(lam=float(lam), view="forward", importance="retrace"):
            linear.lambda_return_retrace(*common, pi, pi if mu is None else policies.Fixed(mu), lam)
        case _:
            raise NotImplementedError(algorithm)
    return Q


def _exploration(algorithm, clock):
    if isinstance(algorithm.explore, UCB):
        return None  # the tests use it only with targets that do not depend on the exploration
    if algorithm.explore is not None:
        return policies.Softmax(algorithm.explore.temperature, clock)
    return policies.EpsilonGreedy(algorithm.epsilon, clock)


def _trace(algorithm, module=traces):
    default = "accumulating" if algorithm.view == "offline" else "dutch"
    return getattr(module, algorithm.trace or default)
