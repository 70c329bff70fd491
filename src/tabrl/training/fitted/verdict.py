"""The verdict on a network policy. No gap to the best policy can be known, so it asks whether learning has stopped."""

from typing import NamedTuple

from ...evaluation.rollouts import Rollouts
from ..agreement import AGREEMENT_CONFIDENCE, LEAD_CONFIDENCE, TOLERANCE, why_gain_may_matter

# The critic's own errors look like gains to the lookahead, so only a large one counts.
LOOKAHEAD_TOLERANCE = 0.03
# The size of a value is at least this share of the returns' standard deviation, and at most so many times its lead.
SPREAD_SHARE = 0.25
MOST_LEADS = 5
ROUNDING = 1e-30  # a critic that has seen no reward decays to less than this, and never to 0


class Evidence(NamedTuple):
    """The rollouts are fresh, and on common random numbers."""

    best: Rollouts
    untrained: Rollouts  # of the policy that always takes its first legal action
    last_gain: Rollouts | None  # what the latest stage added, episode by episode
    lookahead_gain: float
    gamma: float | str

    def _size(self) -> float:
        """Of which tolerances are shares. An offset in the rewards can make the value huge or 0."""
        spread = float(self.best.returns.std()) if len(self.best.returns) else 0.0
        lead = abs(self.best.minus(self.untrained).mean())
        return min(max(abs(self.best.mean()), SPREAD_SHARE * spread), MOST_LEADS * lead)

    def _most_added(self) -> float:
        return (
            float("inf") if self.last_gain is None else self.last_gain.estimate(self.gamma, AGREEMENT_CONFIDENCE).high
        )

    def has_settled(self, tolerance: float) -> bool:
        return self._most_added() <= tolerance * self._size() and not self.why_not_converged()

    def may_still_improve(self) -> bool:
        return self._most_added() > TOLERANCE * self._size()

    def why_not_converged(self) -> str:
        """No reason gives ""."""
        if self.best.trend == -1:
            return "its reward was still falling in long episodes, so the policy may be unstable"
        if self.lookahead_gain > max(LOOKAHEAD_TOLERANCE * self._size(), ROUNDING):
            return f"a lookahead finds actions that would add about {self.lookahead_gain:.3g}, which it has not learned"
        if not self.best.minus(self.untrained).estimate(self.gamma, LEAD_CONFIDENCE).low > 0:
            return "it does no better than always taking the first legal action, so it may not have found the reward"
        if self.last_gain is None:
            return "its budget was too small to tell whether more work would help"
        return why_gain_may_matter(self.last_gain, TOLERANCE * self._size(), self.gamma, "its last stage")
