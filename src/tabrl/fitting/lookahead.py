"""The expected backups from a walk's states, shared among threads, and how many draws they are worth."""

from concurrent.futures import Executor

import numpy as np

from ..core.codes import NONE, Floats
from .critic import Backups, Critic
from .simulation import Simulation, Wholes

DRAWS = 1, 3, 8, 21, 55, 144  # Fibonacci numbers, at which the golden-ratio sequence is most even
USUAL_DRAWS = 8
NOISE_FLOOR = 1.5  # of the noise at the usual draws: what more draws cannot remove, since a state is a sample too
BLOCK = 512  # states that a thread takes at a time

# Work is counted, and never timed, so that a seed gives the same result on any machine. It is in about microseconds.
STATE_WORK = 9.0  # to reach a state, and to fit both networks to it
INPUT_WORK = 0.03  # more, for each input and each output of the actor
SUCCESSOR_WORK = 0.3


class Lookahead:
    def __init__(self, simulation: Simulation, critic: Critic, pool: Executor, rng: np.random.Generator) -> None:
        self.simulation = simulation
        self.critic = critic
        self.pool = pool
        self.rng = rng
        self.draws = USUAL_DRAWS
        self.steps = 0
        self.work = 0.0

    def back_up(self, memory: Wholes, actions: Wholes, mixture: Floats, gamma: float) -> list[Backups]:
        """In blocks, whose bounds do not depend on the number of threads."""
        keys = self.rng.integers(2**63, size=len(memory))

        def of_block(first: int) -> tuple[Backups, int]:
            rows = slice(first, first + BLOCK)
            successors = self.simulation.look_ahead(memory[rows], actions[rows], keys[rows], self.draws, gamma)
            return self.critic.backups(self.simulation, memory[rows], successors, mixture[rows]), len(successors.owners)

        blocks, n_successors = zip(*self.pool.map(of_block, range(0, len(memory), BLOCK)), strict=True)
        steps = self.draws * int(np.count_nonzero(actions != NONE))
        self.steps += steps
        self.work += steps * self.simulation.step_work + SUCCESSOR_WORK * sum(n_successors)
        return list(blocks)

    def q(self, memory: Wholes, actions: Wholes, gamma: float) -> Floats:
        blocks = self.back_up(memory, actions, np.zeros(actions.shape), gamma)
        return np.concatenate([self.critic.values(block)[1] for block in blocks])

    def choose_draws(self, memory: Wholes, actions: Wholes, gamma: float) -> None:
        """Takes the number with the least product of variance and work. Two sets of draws show the noise of each.

        The critic's noise is weighed against that at the usual draws, and the actor's against the true advantages.
        """
        is_tried = actions != NONE
        critic_noise = {}
        actor_noise = {}
        work = {}
        for self.draws in DRAWS:
            before = self.work
            q = np.array([self.q(memory, actions, gamma) for _ in range(2)])
            one, other = np.where(is_tried, q - q[..., :1], 0)
            critic_noise[self.draws] = np.mean((q[0, :, 0] - q[1, :, 0]) ** 2) / 2
            actor_noise[self.draws] = np.mean((one - other) ** 2) / 2
            work[self.draws] = (self.work - before) / 2 / len(memory) + STATE_WORK
        signal = max(np.mean(one * other), actor_noise[DRAWS[-1]]) + 1e-300
        floor = NOISE_FLOOR * critic_noise[USUAL_DRAWS] + 1e-300
        self.draws = min(DRAWS, key=lambda n: (1 + critic_noise[n] / floor + actor_noise[n] / signal) * work[n])
