"""Every rule through `tabrl.train` or `tabrl.predict` on one core, as a multiple of the C baseline's speed."""

from statistics import geometric_mean

from timing import ALPHA, RATES, TASKS, baseline, gymnasium_loop, header, row, seconds, training

import tabrl
from tabrl import TD, ExpectedSarsa, MonteCarlo, QLearning, Sarsa

STEPS = 20_000_000
CONTROL = {
    "Q-learning": QLearning(**RATES),
    "Q-learning, default schedules": QLearning(),
    "Sarsa": Sarsa(**RATES),
    "Expected Sarsa": ExpectedSarsa(**RATES),
    "Double Q-learning": tabrl.DoubleQLearning(**RATES),
    "Monte Carlo": MonteCarlo(**RATES),
    "Monte Carlo, off-policy": MonteCarlo(off_policy=True, **RATES),
    "GLIE": tabrl.GLIE(),
    "Sarsa, n = 4": Sarsa(n=4, **RATES),
    "Q-learning, n = 4": QLearning(n=4, **RATES),
    "Retrace, n = 4": ExpectedSarsa(n=4, **RATES),
    "Sarsa(λ = 0.5)": Sarsa(lam=0.5, **RATES),
    "Sarsa(λ = 0.9)": Sarsa(lam=0.9, **RATES),
    "Sarsa(λ = 0.99)": Sarsa(lam=0.99, **RATES),
    "Sarsa(λ = 0.9), forward view": Sarsa(lam=0.9, view="forward", **RATES),
    "Watkins's Q(λ = 0.9)": QLearning(lam=0.9, **RATES),
    "Retrace(λ = 0.9)": ExpectedSarsa(lam=0.9, **RATES),
    "Q-learning, softmax": QLearning(alpha=ALPHA, explore=tabrl.Softmax(0.1)),
    "Q-learning, UCB": QLearning(alpha=ALPHA, explore=tabrl.UCB(1)),
    "Dyna-Q, 5 planning updates a step": tabrl.DynaQ(**RATES),
    "Prioritized sweeping, up to 5": tabrl.PrioritizedSweeping(epsilon=0.1),
}
PREDICTION = {"TD(0)": TD(alpha=ALPHA), "TD(λ = 0.9)": TD(alpha=ALPHA, lam=0.9), "Monte Carlo prediction": MonteCarlo()}


def prediction(name, algorithm, steps):
    policy = tabrl.epsilon_greedy(tabrl.solve(name).q, 0.1)
    return lambda: tabrl.predict(name, policy, algorithm, steps=steps, seed=0, progress=False)


def main():
    header("Million steps a second", *TASKS)
    times = [
        seconds(gymnasium_loop(name, STEPS // 500), baseline(name, STEPS), training(name, CONTROL["Q-learning"], STEPS))
        for name in TASKS
    ]
    for k, (label, steps) in enumerate(
        [("A plain Gymnasium loop", STEPS // 500), ("C baseline", STEPS), ("tabrl", STEPS)]
    ):
        row(label, *(steps / 1e6 / time[k] for time in times))

    header("Times the C baseline", *TASKS, "Geometric mean")
    for label, algorithm in (CONTROL | PREDICTION).items():
        make, steps = prediction if label in PREDICTION else training, STEPS // (1 + getattr(algorithm, "planning", 0))
        times = [seconds(baseline(name, steps), make(name, algorithm, steps), repeats=3) for name in TASKS]
        ratios = [c / ours for c, ours in times]
        row(label, *(f"{ratio:.2f}" for ratio in [*ratios, geometric_mean(ratios)]))

    def short(name):
        return lambda: tabrl.train(
            name, CONTROL["Q-learning"], episodes=100, runs=1000, workers=1, seed=0, progress=False
        )

    times = [seconds(baseline(name, STEPS), short(name), repeats=3) for name in TASKS]
    ratios = [short(name)().steps.sum() / STEPS * c / ours for name, (c, ours) in zip(TASKS, times, strict=True)]
    row("Q-learning, 1,000 runs of 100 episodes", *(f"{ratio:.2f}" for ratio in [*ratios, geometric_mean(ratios)]))

    def many(workers):
        return lambda: tabrl.train(
            "Taxi-v4", CONTROL["Q-learning"], steps=200_000, runs=500, workers=workers, progress=False
        )

    one, two = seconds(many(1), many(2))
    print(f"\nTwo workers against one, on 500 runs of 200,000 steps: {one / two:.2f}x")


if __name__ == "__main__":
    main()
