"""When to service a machine that wears. A shift lasts 8 hours and a repair a random time, so reward is per hour."""

import tabrl

WORN_OUT, SHIFT = 12, 8


def risk(wear):
    """Of a breakdown in one shift."""
    return 0.002 * wear**2


def step(wear, action, rng):
    if action == "service":
        return 0, -150, False, rng.exponential(4)
    if rng.random() < risk(wear):
        return 0, -900, False, rng.exponential(30)
    return wear + int(rng.random() < 0.5), SHIFT * (25 - wear), False, SHIFT


def is_allowed(wear, action):
    return action == "service" or wear < WORN_OUT


machine = tabrl.Simulator(lambda rng: 0, step, actions=["run", "service"], legal=is_allowed, name="machine")

if __name__ == "__main__":
    result = tabrl.train(machine, gamma="average", seed=0)
    print(result)
    print("service from a wear of", min(wear for wear in result.states if result.action(wear) == "service"))
