"""Environments that do not keep to Gymnasium's API."""

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec

import tabrl

pytestmark = pytest.mark.interpreted

Q = tabrl.QLearning(alpha=0.5, epsilon=0.1)


class Plain(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 1, 1.0, False, False, {}


def old_generator(self, *, seed=None, options=None):
    self.np_random = np.random.RandomState(seed)
    return 0, {}


@pytest.mark.filterwarnings("ignore")  # Gymnasium's checker has its own say
@pytest.mark.parametrize("made", [False, True], ids=["bare", "by make"])
@pytest.mark.parametrize(
    "method, function, advice",
    [
        ("reset", lambda self: (0, {}), "seed=None"),
        ("reset", lambda self, seed=None, options=None: 0, r"return \(observation, info\)"),
        ("reset", old_generator, r"super\(\).reset"),
        ("step", lambda self, action: (0, 1.0, False, {}), "terminated, truncated, info"),
        ("step", lambda self, action: None, "terminated, truncated, info"),
        ("step", lambda self, action: (0, np.ones(1), False, False, {}), "one number for the reward"),
        ("step", lambda self, action: (0, "1", False, False, {}), "one number for the reward"),
        ("step", lambda self, action: (0, 1.0, 3.7, False, {}), "True or False"),
    ],
)
def test_the_error_says_what_to_return(made, method, function, advice):
    old = type("Old", (Plain,), {method: function})
    env = gymnasium.make(EnvSpec("Old-v0", old, max_episode_steps=9)) if made else old()
    with pytest.raises(tabrl.TabrlError, match=advice):
        tabrl.train(env, Q, steps=20)


@pytest.mark.parametrize("late", [(0, 1.0, True, {}), (0, None, True, False, {}), (0, np.ones(2), True, False, {})])
def test_a_late_slip_is_explained_and_loses_nothing(late):
    env, outcomes = Plain(), iter([(0, np.array(1.0), np.False_, 0, {})] * 5 + [late])
    env.step = lambda action: next(outcomes)
    with pytest.raises(tabrl.TabrlError, match="step must return") as raised:
        tabrl.train(env, Q, steps=20)
    assert raised.value.result.steps == 5


def test_the_environments_own_error_is_left_as_it_is():
    env = Plain()
    env.step = lambda action: len(action)
    with pytest.raises(TypeError, match="has no len"):
        tabrl.train(gymnasium.wrappers.TimeLimit(env, 9), Q, steps=20)
