"""A user's rule, policy and simulator, and work that was saved with them.

Run as a script, it writes that work into a zip. saved/users_code/ has one zip from each version of Python, and one from
release 0.2.0. An edit to the definitions here would rightly stop those from resuming.
"""

import dataclasses
import enum
import functools
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import NamedTuple

import gymnasium

import tabrl

FEAR = 0.25


class Cautious(tabrl.UpdateRule):
    weight: float = 1.0
    losses = tabrl.per("pair", int)

    def update(self, step):
        error = step.reward + step.discount * self.target.next_value(step) - self.values.value(step.pair)
        while error < -4:
            error /= 2
        self.losses[step.pair] += error < 0
        self.learn(step.state, step.pair, self.weight * damped(error))


def damped(error):
    return error if error < 0 else (1 - FEAR) * error


class Weather(enum.Enum):
    DRY = 1
    WET = 2


class Shelf(NamedTuple):
    stock: int
    age: int = 0


@dataclasses.dataclass(frozen=True)
class Costs:
    price: float = 3.0
    weather: Weather = Weather.WET

    def of(self, sold, order):
        return self.price * sold - order * self.weather.value


def sell(costs, shelf, order, rng):
    sold = min(shelf.stock + order, rng.integers(3))
    return Shelf(min(shelf.stock + order - sold, 4), 0), costs.of(sold, order), rng.random() < 0.1


class Corridor(gymnasium.Env):
    observation_space = gymnasium.spaces.Discrete(4)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return 0, {}

    def step(self, action):
        self.place += action
        return self.place, -1.0 - FEAR, self.place == 3, False, {}


def shop(price=3.0):
    return tabrl.Simulator(lambda rng: Shelf(0, 0), functools.partial(sell, Costs(price)), n_actions=3)


def restock(shelf):
    return int(shelf[0] < 2)


RULE = Cautious(alpha=0.5, epsilon=0.25)
PLAIN = tabrl.QLearning(alpha=0.5, epsilon=0.25)


def walk(agent, steps):
    for t in steps:
        agent.observe(t % 3, agent.act(t % 3), t % 5 - 2.0, (t + 1) % 3, t % 7 == 6)
    return agent


def new_agent():
    return tabrl.Agent(RULE, 3, 2, gamma=0.5, seed=0)


def predicted(steps, resume=None):
    return tabrl.predict(shop(), restock, tabrl.TD(alpha=0.5), gamma=0.5, steps=steps, seed=0, resume=resume)


def swept(source, **options):
    return tabrl.sweep(source, PLAIN, gamma=0.5, episodes=20, runs=4, seed=0, workers=1, **options)


def save_all(folder):
    walk(new_agent(), range(50)).save(folder / "agent.npz")
    predicted(50).save(folder / "prediction.npz")
    swept(shop(), out=folder / "shop.npz")
    swept(Corridor(), out=folder / "corridor.npz", callback=lambda study: True)


if __name__ == "__main__":
    from saved_code import save_all  # so that the classes belong to this module, as they do in a test

    with zipfile.ZipFile(sys.argv[1], "w", zipfile.ZIP_DEFLATED) as archive, tempfile.TemporaryDirectory() as folder:
        save_all(Path(folder))
        for path in sorted(Path(folder).iterdir()):
            archive.write(path, path.name)
