"""LSTD(λ), TDC, emphatic TD(λ) and temporal coherence, with dense features. `rho(S, A)` is the ratio π / μ."""

import numpy as np


def lstd(episodes, x, rho, lam, ridge):
    """LSTD(λ) (9.8; Boyan, 2002), with per-decision ratios. Gives w."""
    n = len(x(0))
    A = ridge * np.eye(n)
    b = np.zeros(n)
    for episode in episodes:
        z = np.zeros(n)
        for S, action, R, S_next, _, gamma in episode:
            z = rho(S, action) * (z + x(S))
            A += np.outer(z, x(S) - gamma * x(S_next))
            b += R * z
            z = gamma * lam * z
    return np.linalg.solve(A, b)


def tdc(episodes, w, x, rho, alpha, beta):
    """TD(0) with gradient correction (11.7). Gives v."""
    v = np.zeros_like(w)
    for episode in episodes:
        for S, A, R, S_next, _, gamma in episode:
            delta = R + gamma * w @ x(S_next) - w @ x(S)
            w += alpha * rho(S, A) * (delta * x(S) - gamma * x(S_next) * (x(S) @ v))
            v += beta * rho(S, A) * (delta - v @ x(S)) * x(S)
    return v


def emphatic_td(episodes, w, x, rho, alpha, lam):
    """Emphatic TD(λ), with an interest of 1 (12.11)."""
    for episode in episodes:
        z = np.zeros_like(w)
        F = 0
        for S, A, R, S_next, _, gamma in episode:
            F += 1
            M = lam + (1 - lam) * F
            z = rho(S, A) * (z + M * x(S))
            w += alpha * (R + gamma * w @ x(S_next) - w @ x(S)) * z
            z *= gamma * lam
            F *= gamma * rho(S, A)


def coherent_td(episodes, w, x, alpha):
    """TD(0) with temporal coherence (Beal and Smith, 1999). Its sums have single precision."""
    net, absolute = np.zeros((2, len(w)), np.float32)
    for episode in episodes:
        for S, _, R, S_next, _, gamma in episode:
            change = alpha * (R + gamma * w @ x(S_next) - w @ x(S)) * x(S)
            w += change * np.divide(abs(net), absolute, out=np.ones(len(w)), where=absolute > 0, dtype=float)
            net += change
            absolute += abs(change)
