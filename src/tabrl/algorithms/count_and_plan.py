"""The learner that needs no tuning."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ..core import checks
from ..core.errors import TabrlError
from ..jit.parts import Part
from ..planning.counts import TransitionCounts
from ..rules import counting, seeking, tables, targets
from ..rules.interfaces import Correction, Objective
from .base import Algorithm
from .purpose import Learned, Memory, Purpose
from .schedules import rate_part

if TYPE_CHECKING:
    from ..planning.solution import ModelSolution


@dataclass(frozen=True, repr=False)
class CountAndPlan(Algorithm):
    """Counts what each action leads to, and plans on the counts. It has no step size and no rate of exploration.

    It is what `train` and `predict` use when no algorithm is given. With no budget it stops by itself.

    Args:
        tolerance: stop once the likely shortfall from the best policy is within this share of its value.

    Example:
        result = tabrl.train("Taxi-v4", tabrl.CountAndPlan(tolerance=0.001))
    """

    tolerance: float = 0.005

    stops_itself: ClassVar[bool] = True
    tailored: ClassVar[bool] = False

    def __post_init__(self) -> None:
        checks.number("tolerance", self.tolerance, 0, 1, above=True)

    def parts(self, purpose: Purpose) -> list[Part]:
        if purpose.replaying:
            raise TabrlError("CountAndPlan chooses its own steps, and a log's are fixed. Use Batch, its twin for logs.")
        horizon = int(min(4 / (1 - purpose.discount), 1e6)) if purpose.discount < 1 else 0
        settings = {"average": purpose.average, "horizon": horizon, "may_cut": purpose.may_cut}
        policy: Part = seeking.Seeking(**settings)
        if purpose.predicting:
            policy = purpose.given_part(
                seeking.Following, seeking.FollowingAsked, may_wander=not purpose.off_policy, **settings
            )
        idle = [tables.Table(initial=0), targets.StateValues(), Correction(), Objective()]
        counts = counting.TimedCounting() if purpose.timed else counting.Counting()
        return [counts, policy, *idle, rate_part("alpha", 0.0), rate_part("exploration", 0.0)]

    @property
    def cost(self) -> int:
        return 2

    def counted(self, memory: Memory, purpose: Purpose, run: int) -> TransitionCounts:
        tries, blocks, starts = (memory[f"credit.{name}"][run] for name in ("tries", "blocks", "starts"))
        hopeful, steps = memory["policy.leader"][run, :, seeking.HOPEFUL], int(memory["run.steps"][run])
        legal, target = memory.legal_pairs(run), None
        if purpose.predicting:
            target = memory.of_run("policy.target_probability", run)
        return TransitionCounts(
            purpose.layout, legal, tries, blocks, memory.buffer(run), starts, hopeful, steps, target
        )

    def answer(self, counted: TransitionCounts, purpose: Purpose) -> ModelSolution:
        from ..planning.solver import solve_model  # which imports SciPy

        return solve_model(counted, purpose.gamma)  # type: ignore[arg-type]

    def read(self, memory: Memory, purpose: Purpose) -> Learned:
        answers = (self.answer(self.counted(memory, purpose, run), purpose) for run in range(len(memory["run.steps"])))
        q, values = zip(*((answer.full_q(), answer.value) for answer in answers), strict=True)
        return np.array(q), memory["credit.tries"], np.array(values) if purpose.average else None
