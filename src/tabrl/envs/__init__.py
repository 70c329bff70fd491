"""Built-in tasks, most of them from Sutton and Barto."""

from collections.abc import Callable

from ..sources.gym.blackjack import blackjack
from ..sources.mdp import MDP
from .cards import easy21
from .grids import blocking_maze, dyna_maze, gridworld, shortcut_maze, windy_gridworld
from .operations import access_control, inventory
from .random_mdps import random_mdp
from .toy import infinite_variance, maximization_bias, random_walk

__all__ = [
    "access_control",
    "blackjack",
    "blocking_maze",
    "dyna_maze",
    "easy21",
    "gridworld",
    "infinite_variance",
    "inventory",
    "maximization_bias",
    "random_mdp",
    "random_walk",
    "shortcut_maze",
    "windy_gridworld",
]

# The tasks that need no arguments, and so can be named as a source.
BY_NAME: dict[str, Callable[[], MDP]] = {name: globals()[name] for name in __all__ if name != "gridworld"}
