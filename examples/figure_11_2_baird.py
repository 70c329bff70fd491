"""Sutton and Barto, figure 11.2: in Baird's counterexample, off-policy TD(0) makes the weights grow without bound."""

import numpy as np
from pictures import panels, save

import tabrl

DASHED, SOLID = [(1 / 6, state, 0, False) for state in range(6)], [(1, 6, 0, False)]
TASK = tabrl.MDP([[DASHED, SOLID]] * 7, start=np.full(7, 1 / 7), name="Baird")
FEATURES = np.column_stack([np.diag([2] * 6 + [1]), [1] * 6 + [2]])
RULE = tabrl.TD(alpha=0.01, importance="per-decision", features=FEATURES, initial=[1, 1, 1, 1, 1, 1, 10, 1])
SETTINGS = {"behavior": np.tile([6 / 7, 1 / 7], (7, 1)), "gamma": 0.99, "seed": 0}


def run():
    result, weights = None, []
    for _ in range(200):
        result = tabrl.predict(TASK, [1] * 7, RULE, steps=5, resume=result, **SETTINGS)
        weights.append(result.weights)
    return np.array(weights)


def draw(weights):
    ax = panels()
    steps = np.arange(1, len(weights) + 1) * 5
    ax.plot(steps, weights[:, :6], color="gray", linewidth=0.8, label=["w1 to w6", *[None] * 5])
    ax.plot(steps, weights[:, 6:], label=["w7", "w8"])
    ax.set(xlabel="step", ylabel="weight")
    ax.legend()
    return ax


if __name__ == "__main__":
    save(draw(run()), __file__)
