"""How much each run does."""

from dataclasses import dataclass

from ..algorithms.problem import Policies
from ..core import checks
from ..core.errors import TabrlError
from ..sources.task import Task


@dataclass(frozen=True)
class Budget:
    """`scale` turns an amount of `unit` into what the loop counts."""

    unit: str  # "steps", "episodes" or "passes"
    amount: int  # 0 where the learner stops by itself, or a user owns the loop
    scale: int = 1
    first_span: tuple[int, str] | None = None  # of the call that a resumed run began with

    @classmethod
    def of(
        cls,
        task: Task,
        episodes: object = None,
        steps: object = None,
        passes: object = None,
        cost: int = 1,
        policies: Policies | None = None,
    ) -> Budget:
        """The budget given, or one that suits the task and the policies, where each step costs `cost` updates."""
        usual = task.usual_steps(policies)
        if (logged := task.dynamics.logged_steps) is not None:
            if episodes is not None or steps is not None:
                raise TabrlError("A log holds its own episodes and steps. Say how often to replay it with passes.")
            if passes is None:
                return cls("passes", max(1, usual // logged // cost), logged)
            return cls("passes", checks.count("passes", passes, 1, checks.LARGEST_COUNT // logged), logged)
        if passes is not None:
            raise TabrlError(f"passes replays a log, and {task.name} is not one. Give episodes or steps.")
        if episodes is not None and steps is not None:
            raise TabrlError("The budget is episodes or steps. Give one of them; max_steps limits each episode.")
        if episodes is not None:
            return cls("episodes", checks.count("episodes", episodes))
        usual = usual if task.in_python else max(1000, usual // cost)
        return cls("steps", usual if steps is None else checks.count("steps", steps))

    @property
    def counts_episodes(self) -> bool:
        return self.unit == "episodes"

    @property
    def counter(self) -> str:
        """Which of the loop's counters it limits."""
        return "episode" if self.counts_episodes else "step"

    @property
    def span(self) -> tuple[int, str] | None:
        """What a schedule with no length of its own stretches over."""
        return self.first_span or ((self.amount * self.scale, self.counter) if self.amount else None)
