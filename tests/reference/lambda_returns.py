"""The forward view of eligibility traces (Sutton and Barto, chapter 12).

When an episode ends, all its λ-returns are computed from the unchanged table, and then applied from the first step on.
"""

from collections import defaultdict

from reference.policies import is_greedy, next_action_value


def lambda_return_td(episodes, V, alpha, lam):
    """The off-line λ-return algorithm (12.1), with the return in its recursive form (12.8)."""
    for episode in episodes:
        steps = list(episode)
        G = V[steps[-1].S_next]
        targets = []
        for S, _, R, S_next, _, gamma in reversed(steps):
            G = R + gamma * ((1 - lam) * V[S_next] + lam * G)
            targets.append((S, G))
        for S, G in reversed(targets):
            V[S] += alpha(S) * (G - V[S])


def lambda_return_td_with_control_variates(episodes, V, alpha, pi, mu, lam):
    """The off-policy λ-return of a state (12.9)."""
    for episode in episodes:
        steps = list(episode)
        G = V[steps[-1].S_next]
        targets = []
        for S, A, R, S_next, _, gamma in reversed(steps):
            rho = pi[S][A] / mu[S][A]
            G = rho * (R + gamma * ((1 - lam) * V[S_next] + lam * G)) + (1 - rho) * V[S]
            targets.append((S, G))
        for S, G in reversed(targets):
            V[S] += alpha(S) * (G - V[S])


def lambda_return_v_trace(episodes, V, alpha, pi, mu, lam):
    """V-trace (Espeholt and others, 2018), with c = λ min(1, ρ)."""
    for episode in episodes:
        steps = list(episode)
        G = V[steps[-1].S_next]
        targets = []
        for S, A, R, S_next, _, gamma in reversed(steps):
            rho = pi[S][A] / mu[S][A]
            delta = R + gamma * V[S_next] - V[S]
            G = V[S] + rho * delta + gamma * lam * min(1, rho) * (G - V[S_next])
            targets.append((S, G))
        for S, G in reversed(targets):
            V[S] += alpha(S) * (G - V[S])


def lambda_return_sarsa(episodes, Q, alpha, pi, lam):
    """The λ-return of a state-action pair, in Sarsa's form (12.8)."""
    for episode in episodes:
        steps = list(episode)
        G = pi.expectation(Q, steps[-1].S_next)
        targets = []
        for S, A, R, S_next, A_next, gamma in reversed(steps):
            G = R + gamma * ((1 - lam) * next_action_value(Q, pi, S_next, A_next) + lam * G)
            targets.append((S, A, G))
        for S, A, G in reversed(targets):
            Q[S, A] += alpha(S, A) * (G - Q[S, A])


def lambda_return_expected_sarsa(episodes, Q, alpha, pi, c, lam):
    """The general return of Munos and others, 2016. `c(S, A)` is ρ, π(A|S) or, for Retrace, min(1, ρ)."""
    for episode in episodes:
        steps = [(step, c(step.S, step.A)) for step in episode]
        correction = 0
        targets = []
        for (S, A, R, S_next, _, gamma), coefficient in reversed(steps):
            G = R + gamma * (pi.expectation(Q, S_next) + correction)
            correction = lam * coefficient * (G - Q[S, A])
            targets.append((S, A, G))
        for S, A, G in reversed(targets):
            Q[S, A] += alpha(S, A) * (G - Q[S, A])


def lambda_return_q_learning(episodes, Q, alpha, lam):
    """The forward view of Watkins's Q(λ) (12.10): the return stops at the first action that is not greedy."""
    for episode in episodes:
        steps = list(episode)
        correction = 0
        targets = []
        for S, A, R, S_next, _, gamma in reversed(steps):
            G = R + gamma * (Q[S_next].max() + correction)
            correction = lam * (G - Q[S, A]) if is_greedy(Q, S, A) else 0
            targets.append((S, A, G))
        for S, A, G in reversed(targets):
            Q[S, A] += alpha(S, A) * (G - Q[S, A])


def online_lambda_return(episodes, alpha, lam, gamma, entry_of):
    """The online λ-return algorithm (12.4): each step redoes the episode, with λ-returns truncated at that horizon.

    It reads recorded episodes that terminate, and returns a dict. `entry_of(step)` is a state or a state-action pair.
    """
    table = defaultdict(float)
    for episode in episodes:
        entries = [entry_of(step) for step in episode]
        start = table.copy()
        next_values = []
        for horizon, step in enumerate(episode):
            next_values.append(0 if step.terminated else table[entries[horizon + 1]])
            table = start.copy()
            for t in range(horizon + 1):
                G = next_values[horizon]
                for k in range(horizon, t - 1, -1):
                    G = episode[k].reward + gamma * ((1 - lam) * next_values[k] + lam * G)
                table[entries[t]] += alpha * (G - table[entries[t]])
    return table
