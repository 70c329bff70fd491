"""The learner that needs no tuning."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..core import checks
from ..core.errors import TabrlError
from ..jit.parts import Part
from ..planning.counts import TransitionCounts
from ..rules import count_based, counting, exploring_starts
from ..rules.fixed_policy import FixedPolicy
from .algorithm import OnlineAlgorithm
from .problem import Learned, Memory, ProblemSpec


@dataclass(frozen=True, repr=False)
class CountAndPlan(OnlineAlgorithm):
    """Counts what each action leads to, and plans on the counts. It has no step size and no rate of exploration.

    It is what `train` and `predict` use when no algorithm is given. With no budget it stops by itself.

    Args:
        tolerance: stop once the likely shortfall from the best policy is within this share of its value.

    Example:
        result = tabrl.train("Taxi-v4", tabrl.CountAndPlan(tolerance=0.001))
    """

    tolerance: float = 0.005

    trainer: ClassVar[str] = "tabrl.training.count_and_plan:CountAndPlanTrainer"
    specializes_width: ClassVar[bool] = False
    restores_states: ClassVar[bool] = True

    def __post_init__(self) -> None:
        checks.number("tolerance", self.tolerance, 0, 1, above=True)

    def parts(self, problem: ProblemSpec) -> list[Part]:
        if problem.from_log:
            raise TabrlError(
                "CountAndPlan chooses its own steps, and a log's are fixed. Use Batch, which plans on a log's counts."
            )
        settings = {
            "average": problem.average,
            "can_reset": problem.can_reset,
            "effective_horizon": int(min(4 / (1 - problem.discount), 1e6)) if problem.discount < 1 else 0,
        }
        learner = counting.SemiMarkovCounting() if problem.semi_markov else counting.Counting()
        if not problem.predicting:
            return [learner, exploring_starts.ExploringStarts(**settings)]
        listed = exploring_starts.EvaluationExplorer
        lazy = exploring_starts.LazyEvaluationExplorer
        return [learner, problem.policy_part(listed, lazy, may_explore=not problem.off_policy, **settings)]

    @property
    def cost(self) -> int:
        return 2

    def counts(self, memory: Memory, problem: ProblemSpec, run: int) -> TransitionCounts:
        counted = memory.of(counting.Counting)
        explorer = memory.of(exploring_starts.ExploringStarts)
        uses_starts = explorer.uses_starts[run]
        found = explorer.found[run, : explorer.n_found[run] if uses_starts else 0]
        restorable = np.zeros(len(problem.layout.states), bool)
        restorable[found] = memory.can_restore(run)[found]
        counts = TransitionCounts(
            layout=problem.layout,
            legal=memory.legal_pairs(run),
            visits=counted.visits[run],
            blocks=counted.blocks[run],
            outcomes=memory.buffer(run),
            starts=counted.starts[run],
            optimistic_policy=explorer.argmax[run, :, count_based.OPTIMISTIC],
            steps=int(memory.run.steps[run]),
            target_policy=memory.of(FixedPolicy).target_probability[run] if problem.predicting else None,
            restorable=restorable,
            is_capped=False,
        )
        return counts.without(found[explorer.max_expanded[run] :])

    def read(self, memory: Memory, problem: ProblemSpec) -> Learned:
        from ..planning.planner import Planner  # which imports SciPy

        gamma: Any = problem.gamma
        solutions = (Planner(gamma).solve(self.counts(memory, problem, run)) for run in range(len(memory.run.steps)))
        q, values = zip(*((solution.full_q(), solution.value) for solution in solutions), strict=True)
        return Learned(np.array(q), memory.of(counting.Counting).visits, np.array(values) if problem.average else None)
