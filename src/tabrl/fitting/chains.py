"""Copies of a simulator that follow a policy side by side, and go on from one iteration to the next."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ..core.codes import EPISODE, Floats
from ..core.network import Singles
from ..jit.simulators.abi import RESET
from .simulation import Simulation, Wholes

LENGTH = 32  # steps of each chain in a walk
PERTURBED_SHARE = 1 / 64  # of the chains, before each walk
OUTLIER_RANGES = 6  # from the median, each from the first decile to the last
PERTURBED_RANGES = 1.5  # past which a perturbation ends, since far states have values that swamp the critic's loss
OUTLIER_RESTARTS = 0.5  # the share of those chains, before each walk
LONGEST_PERTURBATION = 16  # steps


class Acting(Protocol):
    def logits(self, memory: Wholes) -> Singles: ...


class Uniform(NamedTuple):
    simulation: Simulation

    def logits(self, memory: Wholes) -> Singles:
        return np.zeros((len(memory), self.simulation.actions.parts[-1]), np.float32)


class Visits(NamedTuple):
    """The states of a walk, step by step, and within a step chain by chain."""

    memory: Wholes
    logits: Singles
    scores: Singles  # the logits plus Gumbel noise, whose highest was taken
    taken: Wholes
    with_choice: Wholes  # the legal action that would have been taken with each choice, or NONE
    is_last: NDArray[np.bool_]  # of its episode


class Chains:
    def __init__(self, simulation: Simulation, n: int, max_steps: int, rng: np.random.Generator) -> None:
        self.simulation = simulation
        self.max_steps = max_steps
        self.rng = rng
        self.memory = simulation.new_states(n, rng)
        self.visited = self.memory.copy()  # in the latest walk
        self.ages = np.zeros(n, np.int64)
        self.returns = np.zeros(n)  # undiscounted, of the episodes under way
        self.steps = 0
        self.total_reward = 0.0
        self.episodes: list[NDArray[Any]] = []  # those that have ended, in pages
        self.terminations = 0
        self.truncations = 0

    def __len__(self) -> int:
        return len(self.memory)

    def walk(self, policy: Acting, restart_rate: float) -> Visits:
        """Each step cuts its episode with the probability `restart_rate`, so that no chain is lost for good."""
        self.simulation.keep_only(np.vstack([self.memory, self.visited]))
        every = np.arange(len(self))
        steps = []
        for _ in range(LENGTH):
            before = self.memory.copy()
            logits = policy.logits(before)
            scores = logits - np.log(self.rng.standard_exponential(logits.shape, np.float32) + np.float32(1e-30))
            taken, with_choice = self.simulation.best_actions(before, scores)
            steps.append((before, logits, scores, taken, with_choice, self._step(every, taken, restart_rate)))
        visits = Visits(*map(np.concatenate, zip(*steps, strict=True)))
        self.visited = visits.memory
        return visits

    def perturb(self) -> None:
        """A few chains repeat a random action, as in temporally extended ε-greedy (Dabney and others, 2021).

        The policy then learns to come back from states that it seldom reaches. Half of the lengths are 4 or more, a
        quarter 8 or more, and so on.
        """
        chains = np.flatnonzero(self.rng.random(len(self)) < PERTURBED_SHARE)
        lengths = np.minimum(2 / (1 - self.rng.random(len(chains))), LONGEST_PERTURBATION).astype(int)
        scores = self.rng.random((len(chains), self.simulation.actions.parts[-1]), np.float32)
        spread = self._spread()
        while (is_moving := lengths > 0).any():
            taken, _ = self.simulation.best_actions(self.memory[chains[is_moving]], scores[is_moving])
            has_ended = self._step(chains[is_moving], taken, 0)
            is_far = self._is_beyond(PERTURBED_RANGES, spread, self.memory[chains[is_moving]])
            lengths[is_moving] = np.where(has_ended | is_far, 0, lengths[is_moving] - 1)

    def restart_outliers(self) -> None:
        """A chain that an unstable policy has carried far away would soon be all that the networks fit."""
        is_outlier = self._is_beyond(OUTLIER_RANGES, self._spread(), self.memory)
        chains = np.flatnonzero(is_outlier & (self.ages > LENGTH) & (self.rng.random(len(self)) < OUTLIER_RESTARTS))
        self.truncations += len(chains)
        self._restart(chains)

    def _spread(self) -> Floats:
        """The first decile, the median and the last decile of each number that the policy sees."""
        return np.quantile(self.simulation.observations(self.visited[::7]), [0.1, 0.5, 0.9], axis=0)

    def _is_beyond(self, ranges: float, spread: Floats, memory: Wholes) -> NDArray[np.bool_]:
        low, median, high = spread
        distances = np.abs(self.simulation.observations(memory) - median)
        return ((distances > ranges * (high - low)) & (high > low)).any(axis=1)

    def _step(self, chains: Wholes, actions: Wholes, restart_rate: float) -> NDArray[np.bool_]:
        """Gives which episodes have ended. Those have started again."""
        memory = self.memory[chains]
        rewards, has_ended = self.simulation.step(memory, actions)
        self.steps += len(chains)
        self.total_reward += rewards.sum()
        self.terminations += int(has_ended.sum())
        self.returns[chains] += rewards
        self.ages[chains] += 1
        is_cut = ~has_ended & ((self.ages[chains] >= self.max_steps) | (self.rng.random(len(chains)) < restart_rate))
        self.truncations += int(is_cut.sum())
        has_ended |= is_cut
        self.memory[chains] = memory
        self._restart(chains[has_ended])
        return has_ended

    def _restart(self, chains: Wholes) -> None:
        if not len(chains):
            return
        memory = self.memory[chains]
        self.simulation.step(memory, np.full(len(chains), RESET))
        self.memory[chains] = memory
        page = np.empty(len(chains), EPISODE)
        page["total"] = self.returns[chains]
        page["length"] = self.ages[chains]
        self.episodes.append(page)
        self.returns[chains] = 0
        self.ages[chains] = 0
