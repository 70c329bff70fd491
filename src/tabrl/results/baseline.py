"""A baseline policy, as something for a learned one to fall back on."""

from collections.abc import Collection, Sequence
from typing import Any

from ..core.layout import Labels, plain
from ..core.policies import Choice, Policy, likeliest
from ..sources.task import Task
from .actor_policy import ActorPolicy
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
            return self.actions[self.position(state, Legality.of(self.simulator, self.actions.part_sizes))]
        return likeliest(self.choice(state, list(legal)), legal)

    def position(self, state: object, legality: Legality) -> int:
        """That of its likeliest action. An actor needs no list of the legal ones, of which a `Product` has too many."""
        if isinstance(self.policy, ActorPolicy) and self.policy.actions == self.actions:
            return self.policy.position(state, legality)
        legal = legality.legal_actions(state, self.actions)
        return self.actions.find(likeliest(self.choice(state, legal), legal))

    def function_settings(self, task: Task) -> dict[str, Any]:
        """Those of a `FunctionActor` that takes its likeliest action."""
        if isinstance(self.policy, RulePolicy):
            return self.policy.function_settings(task)
        return function_settings(task, lambda state: self.actions.find(self.action(state)))

    def definition(self) -> Any:
        return self.policy and self.policy.definition()
