"""Sutton and Barto, example 6.2: TD(0) against constant-α Monte Carlo on a walk of five states."""

from pictures import panels, save

import tabrl

WALK = tabrl.envs.random_walk(5)


def run():
    settings = tabrl.grid(tabrl.TD(initial=0.5), alpha=[0.05, 0.1, 0.15])
    settings += tabrl.grid(tabrl.MonteCarlo(initial=0.5, visit="every"), alpha=[0.01, 0.02, 0.03, 0.04])
    study = tabrl.sweep(
        WALK, settings, policy="uniform", gamma=1, episodes=100, checkpoints=range(101), runs=100, seed=0
    )
    results = [tabrl.predict(WALK, "uniform", settings[1], gamma=1, episodes=n, seed=0) for n in (1, 10, 100)]
    return study, results


def draw(found):
    study, results = found
    left, right = panels(2, width=7)
    for result in results:
        left.plot(list("ABCDE"), result.v[1:6], marker=".", label=f"after episode {result.episodes}")
    left.plot(list("ABCDE"), tabrl.solve(WALK, gamma=1, policy="uniform").v[1:6], "k:", label="true values")
    left.set(xlabel="state", ylabel="value", title="One run of TD(0), α = 0.1")
    left.legend()
    study.plot(right, settings=range(3))
    study.plot(right, settings=range(3, 7), linestyle="--").set_title("The error over 100 runs")
    return right


if __name__ == "__main__":
    save(draw(run()), __file__)
