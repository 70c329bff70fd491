"""n-step bootstrapping (Sutton and Barto, chapter 7).

Each return G is built from its last step back to its first, so the inner loop ends on the entry to update. What depends
on a policy's choice of action, such as ρ, is recorded when that step is taken: the generators that do so are lazy.
"""

from math import prod

from reference.episodes import windows
from reference.policies import is_greedy, next_action_value, ratio


def n_step_return(steps, tail):
    """R_{t+1} + γ R_{t+2} + … + γⁿ tail (7.1)."""
    G = tail
    for step in reversed(steps):
        G = step.R + step.gamma * G
    return G


def n_step_td(episodes, V, alpha, n):
    """n-step TD (7.1)."""
    for episode in episodes:
        for steps in windows(episode, n):
            S = steps[0].S
            G = n_step_return(steps, V[steps[-1].S_next])
            V[S] += alpha(S) * (G - V[S])


def n_step_td_with_ordinary_importance_sampling(episodes, V, alpha, pi, mu, n):
    """The ratios scale the whole return, as in Silver's lecture 5. In 7.3 they scale the error."""
    for episode in episodes:
        for steps in windows(episode, n):
            S = steps[0].S
            rho = prod(pi[step.S][step.A] / mu[step.S][step.A] for step in steps)
            G = n_step_return(steps, V[steps[-1].S_next])
            V[S] += alpha(S) * (rho * G - V[S])


def n_step_td_with_control_variates(episodes, V, alpha, pi, mu, n):
    """Per-decision importance sampling with control variates (7.4)."""
    for episode in episodes:
        for steps in windows(episode, n):
            G = V[steps[-1].S_next]
            for S, A, R, _, _, gamma in reversed(steps):
                rho = pi[S][A] / mu[S][A]
                G = rho * (R + gamma * G) + (1 - rho) * V[S]
            V[S] += alpha(S) * (G - V[S])


def n_step_v_trace(episodes, V, alpha, pi, mu, n):
    """V-trace (Espeholt and others, IMPALA, 2018), with c truncated at 1 and ρ not truncated."""
    for episode in episodes:
        for steps in windows(episode, n):
            G = V[steps[-1].S_next]
            for S, A, R, S_next, _, gamma in reversed(steps):
                rho = pi[S][A] / mu[S][A]
                delta = R + gamma * V[S_next] - V[S]
                G = V[S] + rho * delta + gamma * min(1, rho) * (G - V[S_next])
            V[S] += alpha(S) * (G - V[S])


def n_step_sarsa(episodes, Q, alpha, pi, n):
    """n-step Sarsa (7.2)."""
    for episode in episodes:
        for steps in windows(episode, n):
            S = steps[0].S
            A = steps[0].A
            G = n_step_return(steps, next_action_value(Q, pi, steps[-1].S_next, steps[-1].A_next))
            Q[S, A] += alpha(S, A) * (G - Q[S, A])


def n_step_expected_sarsa_with_control_variates(episodes, Q, alpha, pi, mu, n):
    """Per-decision importance sampling for action values (7.4), ending in an expectation."""
    for episode in episodes:
        for steps in windows(((step, ratio(Q, pi, mu, step.S, step.A)) for step in episode), n):
            correction = 0
            for (S, A, R, S_next, _, gamma), rho in reversed(steps):
                G = R + gamma * (pi.expectation(Q, S_next) + correction)
                correction = rho * (G - Q[S, A])
            Q[S, A] += alpha(S, A) * (G - Q[S, A])


def n_step_tree_backup(episodes, Q, alpha, pi, n):
    """n-step Tree Backup (7.5). In each expectation, the return replaces the value of the action that was taken."""
    for episode in episodes:
        for steps in windows(((step, pi.probability(Q, step.S, step.A)) for step in episode), n):
            correction = 0
            for (S, A, R, S_next, _, gamma), probability in reversed(steps):
                G = R + gamma * (pi.expectation(Q, S_next) + correction)
                correction = probability * (G - Q[S, A])
            Q[S, A] += alpha(S, A) * (G - Q[S, A])


def n_step_retrace(episodes, Q, alpha, pi, mu, n):
    """Retrace (Munos and others, Safe and Efficient Off-Policy Reinforcement Learning, 2016), over n steps."""
    for episode in episodes:
        for steps in windows(((step, ratio(Q, pi, mu, step.S, step.A)) for step in episode), n):
            correction = 0
            for (S, A, R, S_next, _, gamma), rho in reversed(steps):
                G = R + gamma * (pi.expectation(Q, S_next) + correction)
                correction = min(1, rho) * (G - Q[S, A])
            Q[S, A] += alpha(S, A) * (G - Q[S, A])


def n_step_q_learning(episodes, Q, alpha, n):
    """The return stops at the first action that was not greedy, as in Watkins's Q(λ) (12.10)."""
    for episode in episodes:
        for steps in windows(((step, is_greedy(Q, step.S, step.A)) for step in episode), n):
            correction = 0
            for (S, A, R, S_next, _, gamma), greedy in reversed(steps):
                G = R + gamma * (Q[S_next].max() + correction)
                correction = G - Q[S, A] if greedy else 0
            Q[S, A] += alpha(S, A) * (G - Q[S, A])
