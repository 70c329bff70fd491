"""MountainCar and CartPole, with their observations cut into bins."""

import tabrl


def mountain_car():
    env = tabrl.discretize("MountainCar-v0", bins=20)
    return env, tabrl.train(env, tabrl.Sarsa(alpha=0.1, epsilon=0, lam=0.9), gamma=1, episodes=1500, seed=0)


def cart_pole():
    # Two of the four numbers are unbounded, so say where they matter.
    env = tabrl.discretize("CartPole-v1", bins=[3, 3, 8, 8], low=[-2.4, -2, -0.21, -2], high=[2.4, 2, 0.21, 2])
    return env, tabrl.train(env, tabrl.Sarsa(alpha=0.05, epsilon=tabrl.Linear(0.5, 0), lam=0.9), steps=300_000, seed=0)


if __name__ == "__main__":
    for env, result in (mountain_car(), cart_pole()):
        print(result, tabrl.evaluate(env, result, gamma=1, episodes=100, seed=0), "", sep="\n")
