"""Monte Carlo methods (Sutton and Barto, chapter 5).

The textbook updates from the last step backwards. tabrl goes from the first step forwards, which matters when an entry
repeats and α is not 1/N. `visits` is `first_visits` or `every_visit`. Products of ratios are exact fractions, so they
cannot overflow.
"""

from collections import defaultdict
from fractions import Fraction
from math import prod

from reference.policies import ratio


def every_visit(entries):
    return enumerate(entries)


def first_visits(entries):
    return [(t, entry) for t, entry in enumerate(entries) if entry not in entries[:t]]


def returns(steps, tail):
    """G_t for each t. `tail` is the value of the last state, which counts only if the episode was truncated."""
    G = [tail]
    for step in reversed(steps):
        G.append(step.R + step.gamma * G[-1])
    return G[:0:-1]


def monte_carlo_v(episodes, V, alpha, visits):
    """Monte Carlo prediction (5.1), with a step size."""
    for episode in episodes:
        steps = list(episode)
        G = returns(steps, V[steps[-1].S_next])
        for t, S in visits([step.S for step in steps]):
            V[S] += alpha(S) * (G[t] - V[S])


def monte_carlo_q(episodes, Q, alpha, visits, pi):
    """Monte Carlo estimation of action values (5.2). With an ε-greedy π it is on-policy control (5.4)."""
    for episode in episodes:
        steps = list(episode)
        G = returns(steps, pi.expectation(Q, steps[-1].S_next))
        for t, (S, A) in visits([(step.S, step.A) for step in steps]):
            Q[S, A] += alpha(S, A) * (G[t] - Q[S, A])


def ordinary_importance_sampling_v(episodes, V, alpha, visits, pi, mu):
    """Each return is scaled by the product of the ratios (5.5)."""
    for episode in episodes:
        steps = list(episode)
        rho = [Fraction(pi[S][A] / mu[S][A]) for S, A, *_ in steps]
        G = returns(steps, V[steps[-1].S_next])
        for t, S in visits([step.S for step in steps]):
            W = float(prod(rho[t:]))
            V[S] += alpha(S) * (W * G[t] - V[S])


def ordinary_importance_sampling_q(episodes, Q, alpha, visits, pi, mu):
    """The same for action values. The first action is given, so its ratio is left out."""
    for episode in episodes:
        steps, rho = with_ratios(episode, Q, pi, mu)
        G = returns(steps, pi.expectation(Q, steps[-1].S_next))
        for t, (S, A) in visits([(step.S, step.A) for step in steps]):
            W = float(prod(rho[t + 1 :]))
            Q[S, A] += alpha(S, A) * (W * G[t] - Q[S, A])


def weighted_importance_sampling_v(episodes, V, alpha, visits, pi, mu):
    """The incremental form (5.6). C is a running mean of the weights, so α = 1/N gives Σ W G / Σ W."""
    C = defaultdict(lambda: 1)
    for episode in episodes:
        steps = list(episode)
        rho = [Fraction(pi[S][A] / mu[S][A]) for S, A, *_ in steps]
        G = returns(steps, V[steps[-1].S_next])
        for t, S in visits([step.S for step in steps]):
            W = prod(rho[t:])
            step_size = Fraction(alpha(S))
            C[S] += step_size * (W - C[S])
            if W:
                V[S] += float(step_size * W / C[S]) * (G[t] - V[S])


def weighted_importance_sampling_q(episodes, Q, alpha, visits, pi, mu):
    """Off-policy prediction of action values (5.6). With a greedy π it is off-policy control (5.7)."""
    C = defaultdict(lambda: 1)
    for episode in episodes:
        steps, rho = with_ratios(episode, Q, pi, mu)
        G = returns(steps, pi.expectation(Q, steps[-1].S_next))
        for t, (S, A) in visits([(step.S, step.A) for step in steps]):
            W = prod(rho[t + 1 :])
            step_size = Fraction(alpha(S, A))
            C[S, A] += step_size * (W - C[S, A])
            if W:
                Q[S, A] += float(step_size * W / C[S, A]) * (G[t] - Q[S, A])


def per_decision_importance_sampling_v(episodes, V, alpha, visits, pi, mu):
    """Each reward is scaled by the ratios up to its own step (5.9)."""
    for episode in episodes:
        steps = list(episode)
        G = [V[steps[-1].S_next]]
        for S, A, R, _, _, gamma in reversed(steps):
            G.insert(0, pi[S][A] / mu[S][A] * (R + gamma * G[0]))
        for t, S in visits([step.S for step in steps]):
            V[S] += alpha(S) * (G[t] - V[S])


def per_decision_importance_sampling_q(episodes, Q, alpha, visits, pi, mu):
    """The same for action values, where a ratio scales only what follows the previous reward."""
    for episode in episodes:
        steps, rho = with_ratios(episode, Q, pi, mu)
        G = [steps[-1].R + steps[-1].gamma * pi.expectation(Q, steps[-1].S_next)]
        for t in reversed(range(len(steps) - 1)):
            G.insert(0, steps[t].R + steps[t].gamma * float(rho[t + 1]) * G[0])
        for t, (S, A) in visits([(step.S, step.A) for step in steps]):
            Q[S, A] += alpha(S, A) * (G[t] - Q[S, A])


def with_ratios(episode, Q, pi, mu):
    """An episode's steps, and the ratio of each at the time it was taken."""
    steps = []
    rho = []
    for step in episode:
        steps.append(step)
        rho.append(Fraction(ratio(Q, pi, mu, step.S, step.A)))
    return steps, rho
