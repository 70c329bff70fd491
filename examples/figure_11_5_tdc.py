"""Sutton and Barto, figure 11.5: on Baird's counterexample TDC takes the projected Bellman error to 0."""

import numpy as np
from figure_11_2_baird import FEATURES, RULE, SETTINGS, TASK
from pictures import panels, save

import tabrl

STEPS = np.arange(0, 1001, 5)


def errors(weights):
    """The roots of the mean square value error, and of the projected Bellman error.

    True values are 0, and all states are equally likely. The features span every value function, so the projection
    changes nothing.
    """
    values = weights @ FEATURES.T
    bellman_errors = SETTINGS["gamma"] * values[..., 6:] - values
    return np.sqrt((values**2).mean(axis=-1)), np.sqrt((bellman_errors**2).mean(axis=-1))


def run(runs=1000):
    """The weights, with the shape (runs, steps, 8)."""
    rule = tabrl.TDC(alpha=0.005, beta=0.05, features=FEATURES, initial=RULE.initial)
    weights = [np.tile(RULE.initial.v, (runs, 1))]

    def keep(result):
        weights.append(result.weights)

    tabrl.predict(TASK, [1] * 7, rule, steps=1000, runs=runs, callback=keep, every=5, **SETTINGS)
    return np.stack(weights, axis=1)


def draw(weights):
    axes = panels(2)
    for ax, shown, title in zip(axes, (weights[0], weights.mean(axis=0)), ("One run", "The mean weights"), strict=True):
        value_error, bellman_error = errors(shown)
        ax.plot(STEPS, shown[:, :6], color="gray", linewidth=0.8, label=["w1 to w6", *[None] * 5])
        ax.plot(STEPS, shown[:, 6:], label=["w7", "w8"])
        ax.plot(STEPS, value_error, color="C2", linestyle="--", label="√VE")
        ax.plot(STEPS, bellman_error, color="C3", linestyle="--", label="√PBE")
        ax.set(xlabel="step", ylabel="weight, or error", title=title)
    axes[0].legend(ncols=3, loc="upper right")
    return axes[0]


if __name__ == "__main__":
    save(draw(run()), __file__)
