"""A grid world like that of Gymnasium's tutorial. An observation is a dict: where the agent and its target are."""

import gymnasium
import numpy as np
from gymnasium import spaces

import tabrl

MOVES = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])


class GridWorld(gymnasium.Env):
    def __init__(self, size=10):
        place = spaces.Box(0, size - 1, shape=(2,), dtype=int)
        self.size, self.action_space = size, spaces.Discrete(4)
        self.observation_space = spaces.Dict({"agent": place, "target": place})

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        cells = self.np_random.choice(self.size**2, 2, replace=False)
        self.agent, self.target = (np.array(divmod(cell, self.size)) for cell in cells)
        return {"agent": self.agent, "target": self.target}, {}

    def step(self, action):
        self.agent = np.clip(self.agent + MOVES[action], 0, self.size - 1)
        arrived = np.array_equal(self.agent, self.target)
        return {"agent": self.agent, "target": self.target}, float(arrived), arrived, False, {}


if __name__ == "__main__":
    result = tabrl.train(GridWorld(), seed=0)
    print(result)
    print(result.policy_frame().head())
