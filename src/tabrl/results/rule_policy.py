"""The policy that follows a rule, with given values for its parameters."""

import json
from collections.abc import Callable, Collection, Sequence
from typing import Any, NoReturn

import numpy as np

from ..core.errors import LocationNote, TabrlError
from ..core.layout import Labels, plain
from ..core.parameters import Codes, values_of
from ..core.policies import CallablePolicy, Choice, Policy
from ..jit.simulators.key_functions import Address, callback
from ..jit.user_code.unsupported import Unsupported
from ..sources.dynamics.simulator import SimulatorDynamics
from ..sources.parts.actors import FunctionActor
from ..sources.task import Task
from .actor_policy import ActorPolicy
from .best_action import Legality
from .labels import pack_labels, unpack_labels
from .rule import Rule
from .storage import Arrays
from .stored_policies import NO_DEFAULT, StoredPolicy
from .value_functions import NoValues, ValueFunction

PASS_WORK = 4  # of a compiled rule, in steps of a plain simulator


class RulePolicy(StoredPolicy, ActorPolicy):
    """The rule is code, so a file holds only its `params`.

    Attributes:
        compiled: the rule for one simulator, where many rollouts follow. Otherwise each rollout compiles it, or
            loads it from the cache, and so sees any edit.
    """

    kind = "rule"
    name = "rule"
    params: dict[str, Any]

    def __init__(self, values: ValueFunction, rule: Rule | None, codes: Codes = ()) -> None:
        self.values = values
        self.actions = values.layout.actions
        self.rule = rule
        self.codes = np.array(codes, float)
        self.params = {} if rule is None else values_of(rule.parameters, codes)
        self.compiled: Address | None = None

    def answer(self, state: object) -> Any:
        """The rule's action, by label."""
        if self.rule is None:
            raise no_rule(state)
        try:
            answer = self.rule(state, self.params)
        except Exception as error:
            error.add_note(LocationNote(f"Raised by the {self.name}{self._where(state)}."))
            raise
        if (at := self.actions.find(answer)) < 0:
            raise TabrlError(
                f"The {self.name} gives {answer!r}{self._where(state)}, which is no action. Actions look like "
                f"{self.actions[0]!r} and {self.actions[len(self.actions) - 1]!r}."
            )
        return self.actions[at]

    def _where(self, state: object) -> str:
        return f" in state {plain(state)!r}" + (f", with {self.params_text()}" if self.params else "")

    def _illegal(self, state: object, answer: object) -> TabrlError:
        return TabrlError(f"The {self.name} gives {answer!r}{self._where(state)}, which is not legal there.")

    def params_text(self) -> str:
        return ", ".join(
            f"{name}={value:.6g}" if isinstance(value, float) else f"{name}={value!r}"
            for name, value in self.params.items()
        )

    def action(self, state: object, default: object, legal: Collection[Any] | None) -> Any:
        if self.rule is None and default is not NO_DEFAULT:
            return default
        answer = self.answer(state)
        if legal is None or self.actions.find(answer) in self._positions(legal):
            return answer
        if default is NO_DEFAULT:
            raise self._illegal(state, answer)
        return default

    def for_acting(self) -> RulePolicy:
        return self

    def choice(self, state: object, legal: Sequence[Any]) -> Choice:
        if (answer := self.answer(state)) not in legal:
            raise self._illegal(state, answer)
        return {answer: 1.0}

    def position(self, state: object, legality: Legality) -> int:
        position = self.actions.find(answer := self.answer(state))
        if legality.is_legal is not None and not legality.is_legal(state, position):
            raise self._illegal(state, answer)
        return position

    def actor(self, task: Task, **settings: Any) -> FunctionActor:
        return FunctionActor(pass_work=PASS_WORK, **self.function_settings(task), **settings)

    def function_settings(self, task: Task) -> dict[str, Any]:
        compiled = compiled_rule(self.rule, task) if self.compiled is None and self.rule else self.compiled
        return function_settings(task, lambda state: self.actions.find(self.answer(state)), compiled, self.codes)

    def definition(self) -> Any:
        return self.rule and self.rule.function, self.params

    def describe(self) -> dict[str, str]:
        return {"params": self.params_text()} if self.params else {}

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TabrlError("A rule acts in any state, so its states cannot be listed. Use .params and .action(state).")

    listed = columns = pair_probabilities = _refuse

    def with_values(self, values: ValueFunction) -> RulePolicy:
        same = RulePolicy(values, self.rule, tuple(self.codes.tolist()))
        same.params = self.params
        return same

    def pack(self) -> Arrays:
        packed = json.dumps(pack_labels(Labels(list(self.params.items()))))
        return {"params": np.frombuffer(packed.encode(), np.uint8)}

    @classmethod
    def unpack(cls, values: ValueFunction, arrays: Arrays) -> RulePolicy:
        policy = cls(values, None)
        policy.params = dict(unpack_labels(json.loads(arrays["params"].tobytes())))
        return policy


def no_rule(state: object) -> TabrlError:
    return TabrlError(
        f"In state {plain(state)!r} this policy follows your rule, and a saved result holds no code. "
        "Give the rule's action, as in result.action(state, default=rule(state, **params)). "
        "Where a whole policy or a baseline is wanted, give a function of the state that calls the rule."
    )


def compiled_rule(rule: Rule, task: Task) -> Address:
    """It is 0 if Python must be asked."""
    return compilation_of(rule, task)[0]


def compilation_of(rule: Rule, task: Task) -> tuple[Address, str]:
    """The compiled rule or 0, and what in the rule kept it from compiling, if anything did."""
    dynamics = task.dynamics
    if not isinstance(dynamics, SimulatorDynamics) or dynamics.key is None:
        return Address(0), ""
    try:
        return rule.compile(dynamics.code, task.actions), ""
    except Unsupported as reason:
        return Address(0), str(reason)


def compiled_if_possible(policy: Policy, task: Task) -> Policy:
    """A plain function becomes a `RulePolicy` if it compiles. One that gives probabilities does not."""
    if not isinstance(policy, CallablePolicy) or not compiled_rule(rule := Rule(policy.function), task):
        return policy
    compiled = RulePolicy(NoValues.of(task.actions), rule)
    compiled.name = policy.name
    return compiled


def function_settings(
    task: Task, ask: Callable[[Any], int], compiled: Address | None = None, codes: Any = ()
) -> dict[str, Any]:
    """Those of a `FunctionActor`. `ask` gives the position of a state's action, in Python."""
    assert isinstance(task.dynamics, SimulatorDynamics)
    codes = np.array(codes, float)
    in_python = callback(task.dynamics.code, lambda state, *unused: ask(state))
    return {"compiled": compiled or 0, "in_python": in_python, "parameters": Address.of(codes, codes.ctypes.data)}
