"""Policy gradients with a linear softmax (Sutton and Barto, chapter 13). `h` is an `ActionValues` of preferences."""

import numpy as np

from reference.monte_carlo import returns


def softmax(h, S):
    weights = np.exp(h[S] - h[S].max())
    return weights / weights.sum()


def log_gradient(h, S, A):
    """Equation 13.9."""
    return h.x(S, A) - sum(share * h.x(S, b) for b, share in enumerate(softmax(h, S)))


def reinforce(episodes, h, w, x, gamma, alpha, critic_alpha, baseline):
    """REINFORCE (13.3), and with a baseline (13.4). A cut episode bootstraps from V."""
    for episode in episodes:
        steps = list(episode)
        G = returns(steps, w @ x(steps[-1].S_next))
        for t, (S, A, *_) in enumerate(steps):
            delta = G[t] - w @ x(S)
            w += critic_alpha * delta * x(S)
            h.w += alpha * gamma**t * (delta if baseline else G[t]) * log_gradient(h, S, A)


def actor_critic(episodes, h, w, x, alpha, critic_alpha, lam):
    """Episodic actor-critic with eligibility traces (13.5)."""
    for episode in episodes:
        z_w = np.zeros_like(w)
        z_theta = np.zeros_like(h.w)
        discount = 1
        for S, A, R, S_next, _, gamma in episode:
            delta = R + gamma * w @ x(S_next) - w @ x(S)
            z_w += x(S)
            z_theta += discount * log_gradient(h, S, A)
            w += critic_alpha * delta * z_w
            h.w += alpha * delta * z_theta
            z_w *= gamma * lam
            z_theta *= gamma * lam
            discount *= gamma


def continuing_actor_critic(episodes, h, w, x, alpha, critic_alpha, beta, lam):
    """Continuing actor-critic with eligibility traces (13.6). Gives the average reward."""
    gain = 0
    for episode in episodes:
        z_w = np.zeros_like(w)
        z_theta = np.zeros_like(h.w)
        for S, A, R, S_next, *_ in episode:
            delta = R - gain + w @ x(S_next) - w @ x(S)
            gain += beta * delta
            z_w = lam * z_w + x(S)
            z_theta = lam * z_theta + log_gradient(h, S, A)
            w += critic_alpha * delta * z_w
            h.w += alpha * delta * z_theta
    return gain
