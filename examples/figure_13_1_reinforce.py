"""Sutton and Barto, figure 13.1: REINFORCE on the short corridor, at three step sizes."""

from pictures import panels, save
from short_corridor import draw_returns, reinforce, returns


def run(runs=100):
    return returns({f"α = 1/{2**k}": reinforce(alpha=2**-k, baseline=False) for k in (12, 13, 14)}, runs)


def draw(results):
    return draw_returns(panels(), results)


if __name__ == "__main__":
    save(draw(run()), __file__)
