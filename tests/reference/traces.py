"""The backward view of eligibility traces (Sutton and Barto, chapter 12), with dense traces.

The textbook's trace grows by 1, and its update is α δ z. Here the trace grows by α, and the update is δ z. The two are
the same for a constant α. When α varies, this form gives each visit the step size that it had at the time.
`trace` is `accumulating`, `replacing` or `dutch`.
"""

import numpy as np

from reference.policies import is_greedy, next_action_value, ratio


def accumulating(z, alpha):
    return z + alpha


def replacing(z, alpha):
    return alpha


def dutch(z, alpha):
    return z + alpha * (1 - z)


def td_lambda(episodes, V, alpha, lam, trace):
    """TD(λ) (12.2)."""
    for episode in episodes:
        z = np.zeros_like(V)
        for S, _, R, S_next, _, gamma in episode:
            delta = R + gamma * V[S_next] - V[S]
            z[S] = trace(z[S], alpha(S))
            V += delta * z
            z *= gamma * lam


def true_online_td_lambda(episodes, V, alpha, lam):
    """True online TD(λ) (12.5)."""
    for episode in episodes:
        z = np.zeros_like(V)
        v_old = 0
        for S, _, R, S_next, _, gamma in episode:
            v = V[S]
            v_next = V[S_next]
            delta = R + gamma * v_next - v
            step_size = alpha(S)
            z[S] += step_size * (1 - z[S])
            V += (delta + v - v_old) * z
            V[S] -= step_size * (v - v_old)
            v_old = v_next
            z *= gamma * lam


def off_policy_td_lambda(episodes, V, alpha, pi, mu, lam, trace):
    """Off-policy TD(λ) with control variates (12.9). The step's own ρ multiplies δ here, and the trace afterwards."""
    for episode in episodes:
        z = np.zeros_like(V)
        for S, A, R, S_next, _, gamma in episode:
            rho = pi[S][A] / mu[S][A]
            delta = R + gamma * V[S_next] - V[S]
            z[S] = trace(z[S], alpha(S))
            V += rho * delta * z
            z *= gamma * lam * rho


def v_trace(episodes, V, alpha, pi, mu, lam, trace):
    """The backward view of V-trace (Espeholt and others, 2018)."""
    for episode in episodes:
        z = np.zeros_like(V)
        for S, A, R, S_next, _, gamma in episode:
            rho = pi[S][A] / mu[S][A]
            delta = R + gamma * V[S_next] - V[S]
            z[S] = trace(z[S], alpha(S))
            V += rho * delta * z
            z *= gamma * lam * min(1, rho)


def sarsa_lambda(episodes, Q, alpha, pi, lam, trace):
    """Sarsa(λ) (12.7)."""
    for episode in episodes:
        z = np.zeros_like(Q)
        for S, A, R, S_next, A_next, gamma in episode:
            delta = R + gamma * next_action_value(Q, pi, S_next, A_next) - Q[S, A]
            z[S, A] = trace(z[S, A], alpha(S, A))
            Q += delta * z
            z *= gamma * lam


def true_online_sarsa_lambda(episodes, Q, alpha, pi, lam):
    """True online Sarsa(λ) (12.7)."""
    for episode in episodes:
        z = np.zeros_like(Q)
        q_old = 0
        for S, A, R, S_next, A_next, gamma in episode:
            q = Q[S, A]
            q_next = next_action_value(Q, pi, S_next, A_next)
            delta = R + gamma * q_next - q
            step_size = alpha(S, A)
            z[S, A] += step_size * (1 - z[S, A])
            Q += (delta + q - q_old) * z
            Q[S, A] -= step_size * (q - q_old)
            q_old = q_next
            z *= gamma * lam


def expected_sarsa_lambda(episodes, Q, alpha, pi, mu, lam, trace):
    """Off-policy Expected Sarsa(λ) with control variates (12.9)."""
    for episode in episodes:
        z = np.zeros_like(Q)
        for S, A, R, S_next, _, gamma in episode:
            delta = R + gamma * pi.expectation(Q, S_next) - Q[S, A]
            z *= ratio(Q, pi, mu, S, A)
            z[S, A] = trace(z[S, A], alpha(S, A))
            Q += delta * z
            z *= gamma * lam


def tree_backup(episodes, Q, alpha, pi, lam, trace):
    """Tree-Backup(λ) (12.10)."""
    for episode in episodes:
        z = np.zeros_like(Q)
        for S, A, R, S_next, _, gamma in episode:
            delta = R + gamma * pi.expectation(Q, S_next) - Q[S, A]
            z *= pi.probability(Q, S, A)
            z[S, A] = trace(z[S, A], alpha(S, A))
            Q += delta * z
            z *= gamma * lam


def retrace(episodes, Q, alpha, pi, mu, lam, trace):
    """Retrace(λ) (Munos and others, 2016)."""
    for episode in episodes:
        z = np.zeros_like(Q)
        for S, A, R, S_next, _, gamma in episode:
            delta = R + gamma * pi.expectation(Q, S_next) - Q[S, A]
            z *= min(1, ratio(Q, pi, mu, S, A))
            z[S, A] = trace(z[S, A], alpha(S, A))
            Q += delta * z
            z *= gamma * lam


def watkins_q_lambda(episodes, Q, alpha, lam, trace):
    """Watkins's Q(λ) (12.10)."""
    for episode in episodes:
        z = np.zeros_like(Q)
        for S, A, R, S_next, _, gamma in episode:
            delta = R + gamma * Q[S_next].max() - Q[S, A]
            if not is_greedy(Q, S, A):
                z[:] = 0
            z[S, A] = trace(z[S, A], alpha(S, A))
            Q += delta * z
            z *= gamma * lam


def offline_td_lambda(episodes, V, alpha, lam, trace):
    """TD(λ) with its updates summed and applied at the episode's end (Silver, lecture 4). So are those below."""
    for episode in episodes:
        z = np.zeros_like(V)
        change = np.zeros_like(V)
        for S, _, R, S_next, _, gamma in episode:
            delta = R + gamma * V[S_next] - V[S]
            z[S] = trace(z[S], alpha(S))
            change += delta * z
            z *= gamma * lam
        V += change


def offline_off_policy_td_lambda(episodes, V, alpha, pi, mu, c_max, lam, trace):
    """The trace's ratio is truncated at `c_max`, which is 1 for V-trace and ∞ for per-decision importance sampling."""
    for episode in episodes:
        z = np.zeros_like(V)
        change = np.zeros_like(V)
        for S, A, R, S_next, _, gamma in episode:
            rho = pi[S][A] / mu[S][A]
            delta = R + gamma * V[S_next] - V[S]
            z[S] = trace(z[S], alpha(S))
            change += rho * delta * z
            z *= gamma * lam * min(c_max, rho)
        V += change


def offline_sarsa_lambda(episodes, Q, alpha, pi, lam, trace):
    for episode in episodes:
        z = np.zeros_like(Q)
        change = np.zeros_like(Q)
        for S, A, R, S_next, A_next, gamma in episode:
            delta = R + gamma * next_action_value(Q, pi, S_next, A_next) - Q[S, A]
            z[S, A] = trace(z[S, A], alpha(S, A))
            change += delta * z
            z *= gamma * lam
        Q += change


def offline_expected_sarsa_lambda(episodes, Q, alpha, pi, c, lam, trace):
    """`c(S, A)` is ρ, π(A|S) or, for Retrace, min(1, ρ)."""
    for episode in episodes:
        z = np.zeros_like(Q)
        change = np.zeros_like(Q)
        for S, A, R, S_next, _, gamma in episode:
            delta = R + gamma * pi.expectation(Q, S_next) - Q[S, A]
            z *= c(S, A)
            z[S, A] = trace(z[S, A], alpha(S, A))
            change += delta * z
            z *= gamma * lam
        Q += change


def offline_watkins_q_lambda(episodes, Q, alpha, lam, trace):
    for episode in episodes:
        z = np.zeros_like(Q)
        change = np.zeros_like(Q)
        for S, A, R, S_next, _, gamma in episode:
            delta = R + gamma * Q[S_next].max() - Q[S, A]
            if not is_greedy(Q, S, A):
                z[:] = 0
            z[S, A] = trace(z[S, A], alpha(S, A))
            change += delta * z
            z *= gamma * lam
        Q += change
