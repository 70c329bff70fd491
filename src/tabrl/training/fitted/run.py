"""What a run of `FittedPolicyIteration` does in both control and prediction: it spends its budget stage by stage."""

import math
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from ...core.errors import InfiniteValueError
from ...core.layout import Labels, Layout
from ...core.policies import Policy
from ...evaluation.rollouts import measuring_steps
from ...evaluation.selection import Selection
from ...fitting.actor import FEWEST_CHOICES
from ...fitting.chains import LENGTH, Chains, Uniform
from ...fitting.critic import Critic
from ...fitting.encoding import encoding_of
from ...fitting.iteration import PolicyIteration, Rates
from ...fitting.lookahead import STATE_WORK, USUAL_DRAWS
from ...fitting.mlp import Perceptron
from ...fitting.schedule import Stage, first_stages, further_stage
from ...fitting.simulation import Simulation
from ...results.convergence import ConvergenceReport
from ...results.networks import NetworkPolicy, NetworkValues
from ...results.result import Result
from ...results.stored_policies import StoredPolicy
from ...rules.interfaces import UNLIMITED
from ...sources.task import Task

MOST_CHAINS = 128
FEWEST_CHAINS = 2
WANTED_ITERATIONS = 200  # for which a small budget does with fewer chains
ROLLOUT_SHARE = 0.01  # of the run's steps so far, for each policy that plays
FEWEST_ROLLOUT_STEPS = 2000


class Settings(NamedTuple):
    """What all the runs of a call share."""

    task: Task
    gamma: float | str
    unit: str  # of the budget: "steps", "episodes", or "work" where the learner stops by itself
    amount: float
    tolerance: float
    seed: int
    pool: Executor
    baseline: Policy | None = None  # from which control starts


class FittedRun:
    def __init__(self, settings: Settings, simulation: Simulation, number: int, resumed: Result | None) -> None:
        self.settings = settings
        self.simulation = simulation
        self.is_average = settings.gamma == "average"
        self.rng = np.random.default_rng([settings.seed, number, 0 if resumed is None else resumed.steps])
        walked_steps = self._affordable_states() / LENGTH
        n_chains = 2 ** int(math.log2(np.clip(walked_steps / WANTED_ITERATIONS, FEWEST_CHAINS, MOST_CHAINS)))
        self.chains = Chains(simulation, n_chains, settings.task.clock.max_steps or UNLIMITED, self.rng)
        self.chains.walk(Uniform(simulation), 0)  # to see the scale of the states
        self.iteration = PolicyIteration(self.chains, self._first_critic(resumed), settings.gamma, settings.pool)
        self.stages = first_stages(walked_steps / n_chains) if resumed is None else further_stage(0, 1)
        self.selection = Selection[NetworkPolicy](settings.task, settings.gamma, settings.seed, number)
        self.cumulative_reward = [(0.0, 0.0)]  # the chains' steps and reward, after each iteration
        self.report: ConvergenceReport | None = None  # as of the latest stage that has ended

    def _affordable_states(self) -> float:
        other_choices = np.minimum(np.diff(self.simulation.actions.parts), FEWEST_CHOICES) - 1
        steps = USUAL_DRAWS * (1 + int(other_choices.sum()))
        work = STATE_WORK + steps * self.simulation.step_work
        return self.settings.amount / {"work": work, "steps": steps, "episodes": 1}[self.settings.unit]

    def _first_critic(self, resumed: Result | None) -> Critic:
        if resumed is None or self.simulation.hides_state:  # a result's values leave the hidden state out
            encoding = encoding_of(self.simulation.states(self.chains.visited), 0)
            return Critic(Perceptron.random(encoding, 1, self.rng), self.is_average)
        values = resumed.value_function
        assert isinstance(values, NetworkValues)
        perceptron = Perceptron.of(values.critics[0])
        return Critic(perceptron, self.is_average, values.offsets[0], values.scales[0], resumed.gain or 0.0)

    @property
    def spent(self) -> float:
        """As a share of the budget."""
        episodes = self.chains.terminations + self.chains.truncations
        counts = {"work": self.iteration.work, "steps": self.iteration.steps, "episodes": episodes}
        return counts[self.settings.unit] / self.settings.amount

    def advance(self) -> None:
        """Takes one iteration, and ends the stage if that was its last."""
        stage = self.stages[0]
        self.iterate(stage, stage.rates(self.spent, self.is_average))
        self.cumulative_reward.append((self.chains.steps, self.chains.total_reward))
        if self.is_average:
            self.settings.task.check_endless(self.chains.terminations > 0)
        if self.spent >= stage.end:
            self.stages = [later for later in self.stages if later.end > self.spent]
            self._check_finite_value()
            self.end_stage(stage)

    def _check_finite_value(self) -> None:
        task = self.settings.task
        is_endless = not (self.stages or self.chains.terminations or task.clock.max_steps)
        if is_endless and self.settings.gamma == 1 and self.settings.unit == "work" and self.chains.total_reward:
            raise InfiniteValueError(
                f"At gamma=1 the value of {task.name} may be infinite: no episode ended in {self.chains.steps:,} "
                'steps. Give a gamma below 1, gamma="average" for the reward per step, or horizon=.'
            )

    def iterate(self, stage: Stage, rates: Rates) -> None:
        raise NotImplementedError

    def end_stage(self, stage: Stage) -> None:
        """Sets `report`, and may change the `stages` that are left."""
        raise NotImplementedError

    def policy(self) -> StoredPolicy:
        """With its values, for a result."""
        raise NotImplementedError

    def rollout_steps(self) -> int:
        return max(FEWEST_ROLLOUT_STEPS, int(ROLLOUT_SHARE * self.iteration.steps))

    def final_rollout_steps(self) -> int:
        """For the estimate that is reported. Short episodes would bias an average reward towards that of the start."""
        return max(self.rollout_steps(), measuring_steps(self.settings.task, 0) if self.is_average else 0)

    def current_values(self) -> NetworkValues:
        """Where the critic sees a hidden state, they are its mean given the observation."""
        critic = self.iteration.critic
        perceptron = critic.perceptron
        observations = self.simulation.observations(self.chains.visited)
        if self.simulation.hides_state:
            targets = perceptron.outputs(self.simulation.states(self.chains.visited))
            rng = np.random.default_rng(0)  # and not the run's, so that a callback changes nothing
            perceptron = Perceptron.distilled(encoding_of(observations), observations, targets, rng)
        return NetworkValues(
            layout=Layout.full(Labels([]), self.settings.task.states.actions),
            critics=(perceptron.frozen(),),
            offsets=(critic.offset,),
            scales=(critic.scale,),
            n_numbers=observations.shape[1],
            categories=self.simulation.categories,
        )
