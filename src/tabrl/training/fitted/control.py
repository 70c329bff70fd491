"""A run that improves its policy, keeps the best by rollouts, and decides when to stop."""

import numpy as np

from ...fitting.actor import Actor, Greedy
from ...fitting.encoding import encoding_of
from ...fitting.given_policy import GivenPolicy
from ...fitting.imitation import imitation_of
from ...fitting.iteration import Rates
from ...fitting.mlp import Perceptron
from ...fitting.schedule import MOST_STAGES, Stage, further_stage
from ...fitting.simulation import Simulation
from ...results.convergence import GO_ON, ConvergenceReport
from ...results.fallbacks import BaselineOnly
from ...results.networks import NetworkPolicy
from ...results.result import Result
from ..agreement import LEAD_CONFIDENCE
from .run import FEWEST_ROLLOUT_STEPS, FittedRun, Settings
from .verdict import Evidence

SETTLING = 0.98  # of a stage, after which the actor stays as it is, and the critic learns its greedy policy's values
SETTLING_ANNEALING = 0.2
CRITIC_FIRST = 10  # iterations, so that a poor critic does not spoil an actor that imitates the baseline
MOST_REPEATED_CHOICES = 32
MOST_UNTRAINED_STEPS = 200_000  # of the rollouts of the policy that it began with


class ControlRun(FittedRun):
    def __init__(self, settings: Settings, simulation: Simulation, number: int, resumed: Result | None) -> None:
        super().__init__(settings, simulation, number, resumed)
        actions = settings.task.actions
        encoding = encoding_of(simulation.observations(self.chains.visited), 0)
        self.actor = Actor(
            Perceptron.random(encoding, int(simulation.actions.parts[-1]), self.rng), simulation, actions
        )
        self.untrained = self._current_policy()
        self.best: NetworkPolicy | None = None
        self._one_step_gain = 0.0  # of the best policy
        self.lookahead_gain = 0.0
        self._critic_first = 0  # the iterations in which the critic alone learns
        if resumed is not None:
            stored = resumed.stored_policy
            network = stored.learned if isinstance(stored, BaselineOnly) else stored
            assert isinstance(network, NetworkPolicy)
            self.actor = Actor(Perceptron.of(network.actors[0]), simulation, actions)
            self.best = NetworkPolicy(network.values, network.actors, self._simulator)
        elif settings.baseline is not None and not actions.too_many_to_list:
            given = GivenPolicy(settings.baseline, actions, simulation, self.rng)
            self.actor = Actor(imitation_of(given, self.chains, self.rng), simulation, actions)
            self._critic_first = CRITIC_FIRST

    @property
    def _simulator(self) -> object:
        return self.settings.task.dynamics.simulator

    def _current_policy(self) -> NetworkPolicy:
        return NetworkPolicy(self.current_values(), [self.actor.perceptron.frozen()], self._simulator)

    def policy(self) -> NetworkPolicy:
        """Within a stage the actor explores, so an earlier one is the safer answer, unless it was the first."""
        is_early = self.report is None and self.stages and self.stages[0].number < MOST_STAGES
        return self._current_policy() if self.best is None or is_early else self.best

    def iterate(self, stage: Stage, rates: Rates) -> None:
        if self.iteration.count < self._critic_first:
            self.iteration.evaluate(self.actor, rates)
        elif stage.done(self.spent) < SETTLING:
            self.iteration.improve(self.actor, rates)
        else:
            self.iteration.evaluate(Greedy(self.actor), rates._replace(annealing=SETTLING_ANNEALING))

    def end_stage(self, stage: Stage) -> None:
        latest = self._current_policy()
        gain = self.iteration.lookahead_gain(self.actor, stage.rates(self.spent, self.is_average))
        earlier = self.best
        steps = self.rollout_steps()
        if earlier is None or self.selection.better_of(earlier, latest, steps, self.settings.pool) is latest:
            self.best = latest
            self._one_step_gain = gain
        if earlier is None and self.stages:
            return
        self.lookahead_gain = max(self._one_step_gain, self._gain_by_repeating(max(steps // 10, FEWEST_ROLLOUT_STEPS)))

        lengths = [steps if self.stages else self.final_rollout_steps()] * 2
        now, *before = self.settings.pool.map(self.selection.judge, filter(None, [latest, earlier]), lengths)
        evidence = Evidence(
            best=now if self.best is latest else before[0],
            untrained=self.selection.judge(self.untrained, min(steps, MOST_UNTRAINED_STEPS)),
            last_gain=now.minus(before[0]) if before else None,
            lookahead_gain=self.lookahead_gain,
            gamma=self.settings.gamma,
        )
        reason = evidence.why_not_converged()
        estimate = evidence.best.estimate(self.settings.gamma)
        self.report = ConvergenceReport(converged=not reason, reason=reason and f"{reason}. {GO_ON}", estimate=estimate)
        if self.settings.unit == "work":
            self._change_stages(stage, evidence)

    def _gain_by_repeating(self, steps: int) -> float:
        """What a policy that always makes one choice surely earns over the best. It sees rewards that are far away."""
        if self.is_average:  # where such a policy is mostly unstable, and slow to measure
            return 0.0
        best = self.selection.play(self.best, steps)
        actor = self.untrained.actors[0]
        gains = [0.0]
        for logits in np.eye(len(actor.last_bias), dtype=np.float32)[:MOST_REPEATED_CHOICES]:
            policy = NetworkPolicy(self.untrained.values, [actor._replace(last_bias=logits)], self._simulator)
            gains.append(
                self.selection.play(policy, steps).minus(best).estimate(self.settings.gamma, LEAD_CONFIDENCE).low
            )
        return max(gains)

    def _change_stages(self, ended: Stage, evidence: Evidence) -> None:
        """With no budget, it stops once a stage adds nothing, and takes one more if the last may have added much."""
        if evidence.has_settled(self.settings.tolerance):
            self.stages = []
        elif ended.number == MOST_STAGES - 1 and evidence.may_still_improve():
            self.stages = further_stage(self.spent, 2)
