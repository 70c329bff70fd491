"""Sutton and Barto, figure 13.2: a baseline lets REINFORCE take larger steps, and so learn much faster."""

from pictures import panels, save
from short_corridor import draw_returns, reinforce, returns


def run(runs=100):
    settings = {
        "with a baseline, α = 1/512": reinforce(alpha=2**-9, critic_alpha=2**-6),
        "without one, α = 1/8192": reinforce(alpha=2**-13, baseline=False),
    }
    return returns(settings, runs)


def draw(results):
    return draw_returns(panels(), results)


if __name__ == "__main__":
    save(draw(run()), __file__)
