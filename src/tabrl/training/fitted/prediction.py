"""A run that fits the critic alone, to a policy that is given."""

import numpy as np

from ...core.policies import Policy
from ...fitting.given_policy import GivenPolicy
from ...fitting.iteration import Rates
from ...fitting.schedule import Stage
from ...fitting.simulation import Simulation
from ...results.convergence import GO_ON, ConvergenceReport
from ...results.result import Result
from ...results.stored_policies import NoPolicy
from ..agreement import TOLERANCE
from .run import FittedRun, Settings

START_STATES = 1024
ROLLOUT_SHARE = 0.1  # of the run's steps, which take fewer draws than those of control


class PredictionRun(FittedRun):
    def __init__(
        self, settings: Settings, simulation: Simulation, number: int, resumed: Result | None, policy: Policy
    ) -> None:
        super().__init__(settings, simulation, number, resumed)
        self.given = GivenPolicy(policy, settings.task.states.actions, simulation, self.rng)

    def policy(self) -> NoPolicy:
        return NoPolicy(self.current_values())

    def iterate(self, stage: Stage, rates: Rates) -> None:
        self.iteration.evaluate(self.given, rates)

    def end_stage(self, stage: Stage) -> None:
        """Fresh episodes can check only the value of the start, or the gain."""
        if self.stages:
            return
        steps = self.final_rollout_steps()
        estimate = self.selection.measure(self.given.policy, steps).estimate(self.settings.gamma)
        predicted = self._predicted()
        margin = TOLERANCE * abs(estimate.value)
        agrees = (
            np.isfinite(estimate.high - estimate.low) and estimate.low - margin <= predicted <= estimate.high + margin
        )
        reason = "" if agrees else f"the critic does not agree with fresh episodes. {GO_ON}"
        self.report = ConvergenceReport(converged=bool(agrees), reason=reason, estimate=estimate, model_value=predicted)

    def _predicted(self) -> float:
        critic = self.iteration.critic
        if self.is_average:
            return critic.gain
        starts = self.simulation.states(self.simulation.new_states(START_STATES, self.rng))
        return critic.offset + critic.scale * float(critic.perceptron.outputs(starts).mean())
