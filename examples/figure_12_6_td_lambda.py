"""Sutton and Barto, figure 12.6: TD(λ) with accumulating traces, in the experiment of figure 7.2."""

import figure_7_2_n_step_td as experiment
from figure_7_2_n_step_td import draw
from pictures import save


def run():
    return experiment.run(trace="accumulating", lam=[0, 0.4, 0.8, 0.9, 0.95, 0.975, 0.99, 1])


if __name__ == "__main__":
    save(draw(run()), __file__)
