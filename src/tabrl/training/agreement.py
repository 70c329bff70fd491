"""The verdict of the default for continuous states, from episodes that had no part in choosing any policy."""

import numpy as np

from ..evaluation.rollouts import Rollouts

TOLERANCE = 0.01  # as a share of the value
# It stays between these shares of the lead on acting at random, since an offset can make the value 0, or huge.
TOLERANCE_RANGE = 0.005, 0.05
LEAD_CONFIDENCE = 0.998
AGREEMENT_CONFIDENCE = 0.9


def why_not_converged(best: Rollouts, random: Rollouts, gain: Rollouts | None, swing: float, gamma: float | str) -> str:
    """`gain` is what more steps on finer tiles added, episode by episode, if they were tried.

    `swing` is how far the latest policies typically fell short of their round's best. No reason gives "".
    """
    lead = best.minus(random).estimate(gamma, LEAD_CONFIDENCE)
    if not lead.low > 0:
        return "it does no better than acting at random. Check that the task pays a reward, and that actions matter"
    if gain is None:
        return "it has not been compared with coarser tiles"
    tolerance = np.clip(TOLERANCE * abs(best.mean()), *np.multiply(TOLERANCE_RANGE, lead.value))
    if reason := why_gain_may_matter(gain, tolerance, gamma, "more steps on finer tiles"):
        return reason
    # Two rounds whose policies still swing may agree by chance.
    return "" if swing <= tolerance else f"learning is still unsteady: its late policies differ by {swing:.3g}"


def why_gain_may_matter(gain: Rollouts, tolerance: float, gamma: float | str, work: str) -> str:
    """`gain` is what the latest `work` added, episode by episode. Gives "" if that is surely within the tolerance."""
    change = gain.estimate(gamma, AGREEMENT_CONFIDENCE)
    if -tolerance <= change.low and change.high <= tolerance:
        return ""
    if change.low > 0:
        return f"it was still improving: {work} added {change.value:.3g}"
    if change.high < 0:
        return f"learning is still unsteady: {work} lost {-change.value:.3g}"
    return f"its returns are too noisy to tell whether {work} helped"
