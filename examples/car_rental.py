"""Jack's car rental (Sutton and Barto, example 4.2). An action is the cars moved overnight, of either sign."""

import tabrl

MOST, RENT, MOVING = 20, 10, 2


def reset(rng):
    return rng.integers(MOST + 1), rng.integers(MOST + 1)


def day(cars, asked, returned):
    rented = min(cars, asked)
    return min(cars - rented + returned, MOST), rented


def step(cars, moved, rng):
    first, rented_first = day(min(cars[0] - moved, MOST), rng.poisson(3), rng.poisson(3))
    second, rented_second = day(min(cars[1] + moved, MOST), rng.poisson(4), rng.poisson(2))
    return (first, second), RENT * (rented_first + rented_second) - MOVING * abs(moved), False


def has_the_cars(cars, moved):
    return -cars[1] <= moved <= cars[0]


rental = tabrl.Simulator(reset, step, actions=range(-5, 6), legal=has_the_cars, name="car rental")

if __name__ == "__main__":
    result = tabrl.train(rental, gamma=0.9, seed=0)
    print(result)
    print(result.policy_frame().pivot(index="state_0", columns="state_1", values="action").to_string())
