"""Sutton and Barto, figures 10.1 and 10.2: Sarsa with tile coding on MountainCar, with no time limit."""

import gymnasium
from pictures import panels, save

import tabrl


def car():
    return gymnasium.make("MountainCar-v0").unwrapped


def run():
    rules = {
        f"α = {size}/8": tabrl.Sarsa(alpha=size / 8, epsilon=0, features=tabrl.Tiles(8, 8)) for size in (0.1, 0.2, 0.5)
    }
    curves = {label: tabrl.train(car(), rule, gamma=1, episodes=500, runs=100, seed=0) for label, rule in rules.items()}
    return curves, tabrl.train(car(), rules["α = 0.5/8"], gamma=1, episodes=9000, seed=0)


def draw(found):
    (curves, learned), (left, middle, right) = found, panels(3, width=5.2)
    for label, result in curves.items():
        left.semilogy(result.lengths.mean(axis=0), label=label)
    left.set(xlabel="episode", ylabel="steps per episode", ylim=(100, 1000))
    left.set_yticks([100, 200, 400, 1000], ["100", "200", "400", "1,000"])
    left.minorticks_off()
    left.legend()
    for ax in (tabrl.plots.value_surface(learned, ax=middle), tabrl.plots.policy_regions(learned, ax=right)):
        ax.set(xlabel="position", ylabel="velocity", title="after 9,000 episodes")
    return right


if __name__ == "__main__":
    save(draw(run()), __file__)
