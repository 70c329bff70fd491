"""Judging a learned policy on episodes that it did not see."""

from dataclasses import dataclass

import numpy as np

from ..core.policies import Policy
from ..logs.log import Behavior
from ..results.estimate import Estimate
from .episodes import Episodes, Floats
from .intervals import Range
from .methods import Evaluation, return_ranges
from .weights import Weights

POOR_OVERLAP = 0.25  # effective episodes, as a share of all, below which weights are too weak to be the only judge
STRICTER = 10  # the model must show a gain at this many times smaller a risk, since it assumes more
TWIN = (
    "the policy saw every episode, so this is the estimate for the same method fitted on half of them, "
    "judged on the other half"
)


@dataclass(frozen=True)
class Split:
    """A log's episodes in two random halves: one to fit a policy on, and one to judge it."""

    episodes: Episodes
    behavior: Behavior
    seed: int
    confidence: float = 0.95
    return_range: Range | None = None

    def fitting(self) -> Episodes:
        return self.episodes.only(self.episodes.halves(self.seed))

    def judge(self, probability: Floats, method: str | None = None, markov: bool = False) -> Estimate:
        """The estimate for a policy that was fitted on `fitting`.

        Over long episodes a changed policy matches almost none of the logged ones, and weights can show nothing. By
        default the held-out half's model may then speak, if it shows a clear gain that the weights do not contradict.
        """
        evaluation = self._evaluation(probability)
        estimate = evaluation.estimate(method, markov)
        weights = evaluation.weights
        poor_overlap = weights.episodes.longest > 1 and weights.ess < POOR_OVERLAP * len(weights.episodes)
        if method is None and poor_overlap and not shows_gain(estimate) and evaluation.model_fits:
            strict = evaluation.model.bounds(1 - (1 - self.confidence) / STRICTER, evaluation.possible)
            if strict.gain[0] > 0:
                return evaluation.estimate(markov=True)
        return estimate

    def _evaluation(self, probability: Floats) -> Evaluation:
        episodes, layout = self.episodes, self.episodes.layout
        ranges = return_ranges(episodes, self.return_range)
        kept = np.abs(probability - self.behavior.baseline(episodes.layout)) < 1e-9
        if not kept.all():  # current practice was fitted on nothing, so every episode can judge it
            episodes = episodes.only(~episodes.halves(self.seed))
        policy = Policy(layout, probability, np.zeros(len(layout.states)), None)
        weights = Weights(episodes, policy, self.behavior, layout.reduce(np.logical_and, kept, empty=True))
        return Evaluation(weights, *ranges, self.confidence, self.seed)


def shows_gain(estimate: Estimate) -> bool:
    return estimate.gain is not None and estimate.gain.low > 0
