"""Random tasks of any size, for testing and timing."""

import numpy as np

from ..core import checks
from ..sources.mdp import MDP


def random_mdp(
    n_states: int = 100,
    n_actions: int = 4,
    outcomes: int = 3,
    *,
    termination: float = 0.05,
    seed: int = 0,
    max_steps: int | None = None,
) -> MDP:
    """Each pair pays a fixed reward from 0 to 1, and leads to `outcomes` random states with random probabilities.

    Episodes start anywhere, and end in one more, terminal, state.

    Args:
        n_states: 1 or more.
        n_actions: 1 or more.
        outcomes: of each pair, 1 or more.
        termination: the chance that a step ends the episode, from 0 to 1.
        seed: which task, a whole number.
        max_steps: cuts each episode after this many steps.

    Returns:
        The task, as an `MDP`.

    Raises:
        TabrlError: if an argument is out of range.

    Example:
        tabrl.train(tabrl.envs.random_mdp(1000, 5, seed=1))
    """
    from scipy import sparse

    n_states = checks.count("n_states", n_states)
    n_actions = checks.count("n_actions", n_actions)
    outcomes = checks.count("outcomes", outcomes)
    has_terminal = checks.number("termination", termination, 0, 1) > 0
    size = n_states + has_terminal
    width = outcomes + has_terminal
    checks.fits_in_memory(f"A table of {size * n_actions * width:,} transitions", 120.0 * size * n_actions * width)
    rng = np.random.default_rng(checks.seed(seed))
    next_state = rng.integers(n_states, size=(size * n_actions, width))
    probability = rng.standard_exponential(next_state.shape)
    probability *= (1 - termination) / probability[:, :outcomes].sum(axis=1, keepdims=True)
    if has_terminal:
        next_state[:, -1] = n_states
        probability[:, -1] = termination
    indptr = np.arange(size * n_actions + 1) * width
    p = sparse.csr_array((probability.ravel(), next_state.ravel(), indptr), shape=(size * n_actions, size))
    start = (np.arange(size) < n_states) / n_states
    return MDP.from_arrays(
        p, rng.random((size, n_actions)), start, [n_states] * has_terminal, None, max_steps, name="random_mdp"
    )
