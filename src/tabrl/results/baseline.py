"""A baseline policy, as something for a learned one to fall back on."""

from collections.abc import Collection, Sequence
from typing import Any

from ..core.layout import Labels, plain
from ..core.policies import Choice, Policy
from ..sources.task import Task
from .best_action import Legality
from .rule_policy import RulePolicy, function_settings, no_rule
from .stored_policies import NO_DEFAULT


class Baseline:
    """Its `policy` is None once it has been saved, since that may be code."""

    def __init__(self, policy: Policy | None, actions: Labels, simulator: Any = None) -> None:
        self.policy = policy
        self.actions = actions
        self.simulator = simulator

    @property
    def is_deterministic(self) -> bool:
        """Whether it is known to be."""
        return isinstance(self.policy, RulePolicy)

    def choice(self, state: object, legal: Sequence[Any]) -> Choice:
        if self.policy is None:
            raise no_rule(state)
        return self.policy.choice(plain(state), legal)

    def action(self, state: object, default: object = NO_DEFAULT, legal: Collection[Any] | None = None) -> Any:
        """Its likeliest."""
        if isinstance(self.policy, RulePolicy):
            return self.policy.action(state, default, legal)
        if self.policy is None and default is not NO_DEFAULT:
            return default
        if legal is None:
            legal = Legality.of(self.simulator, self.actions.part_sizes).legal_actions(state, self.actions)
        choice = self.choice(state, list(legal))
        return max(legal, key=lambda action: choice.get(action, 0))

    def function_settings(self, task: Task) -> dict[str, Any]:
        """Those of a `FunctionActor` that takes its likeliest action."""
        if isinstance(self.policy, RulePolicy):
            return self.policy.function_settings(task)
        return function_settings(task, lambda state: self.actions.find(self.action(state)))

    def definition(self) -> Any:
        return self.policy and self.policy.definition()
