"""Every way of writing a policy, as something to ask about one state at a time."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .errors import TabrlError
from .layout import Labels, plain
from .policies import TOLERANCE, Asked, Choice, HasPolicy, as_array, check_steady, choice_of, not_a_policy

_DOUBTED = 200  # states, in which a function is asked again to see whether it draws at random


class Asker(Asked):
    """A policy for a task whose states are not known beforehand."""

    def __init__(self, policy: Any, name: str = "policy") -> None:
        self.policy, self.name = policy, name

    @staticmethod
    def of(policy: Any, name: str = "policy") -> Asker:
        if isinstance(policy, Asker):
            return policy
        if isinstance(policy, str) and policy == "uniform":
            return _Uniform(policy, name)
        if isinstance(policy, str) or policy is None:
            raise not_a_policy(policy, name)
        if isinstance(policy, Asked):
            return _Passing(policy, name)
        if isinstance(policy, HasPolicy):
            return _Learned(policy, name)
        if isinstance(policy, Mapping):
            return _Listed(policy, name)
        return _Function(policy, name) if callable(policy) else _Indexed(as_array(policy, name), name)

    def sources(self) -> Any:
        return self.policy

    def probabilities(self, state: Any, actions: Labels, legal: Sequence[int], strict: bool = True) -> list[float]:
        """Of each action. Unless `strict`, the share of actions that are not legal now goes to those that are."""
        shares, choice = [0.0] * len(actions), self.choice(state, [actions[at] for at in legal])
        if not all(0 <= share < np.inf for share in choice.values()) or abs(sum(choice.values()) - 1) > TOLERANCE:
            raise TabrlError(
                f"The {self.name}'s probabilities in state {plain(state)!r} must be 0 or more and sum to 1: {choice}."
            )
        for action, share in choice.items():
            if (at := actions.find(action)) in legal:
                shares[at] = share
            elif share and (strict or at < 0):
                raise TabrlError(
                    f"The {self.name} takes an action that is not legal: {action!r}, in state {plain(state)!r}."
                )
        if not any(shares):
            shares[legal[0]] = 1.0
        total = sum(shares)
        return [share / total for share in shares]

    def _silent(self, state: Any) -> TabrlError:
        return TabrlError(f"The {self.name} gives no action for state {plain(state)!r}.")


class _Passing(Asker):
    def choice(self, state: Any, legal: Sequence[Any]) -> Choice:
        return self.policy.choice(state, legal)

    def sources(self) -> Any:
        return self.policy.sources()


class _Uniform(Asker):
    def choice(self, state: Any, legal: Sequence[Any]) -> Choice:
        return dict.fromkeys(legal, 1 / len(legal))


class _Learned(Asker):
    """In a state that it has never met, it takes the first legal action, as it would with a table of all states."""

    def __init__(self, policy: HasPolicy, name: str) -> None:
        super().__init__(policy, name)
        self.layout, self.probability = policy.pair_probabilities()

    def choice(self, state: Any, legal: Sequence[Any]) -> Choice:
        layout, row = self.layout, self.layout.states.find(state)
        if row < 0 or not layout.counts[row]:
            self._check_alike(state)
            return {legal[0]: 1.0}
        pairs = slice(layout.indptr[row], layout.indptr[row + 1])
        listed = zip(layout.action[pairs].tolist(), self.probability[pairs].tolist(), strict=True)
        return {layout.actions[action]: share for action, share in listed if share}

    def _check_alike(self, state: Any) -> None:
        if len(self._outlines) == 1 and _outline(plain(state)) not in self._outlines:
            raise TabrlError(
                f"The {self.name} is for another task: its states look like {self.layout.states[0]!r}, and here "
                f"they look like {plain(state)!r}."
            )

    @cached_property
    def _outlines(self) -> set[Any]:
        return set(map(_outline, self.layout.states))

    def sources(self) -> Any:
        return hashlib.sha256(self.probability.tobytes() + self.layout.action.tobytes()).hexdigest()


def _outline(label: Any) -> int | None:
    return len(label) if isinstance(label, tuple) else None


class _Listed(Asker):
    def choice(self, state: Any, legal: Sequence[Any]) -> Choice:
        if (label := plain(state)) not in self.policy:
            raise self._silent(state)
        return choice_of(self.policy[label], label, self.name)


class _Indexed(Asker):
    def choice(self, state: Any, legal: Sequence[Any]) -> Choice:
        if (row := Labels(range(len(self.policy))).find(state)) < 0:
            raise self._silent(state)
        return choice_of(self.policy[row] if self.policy.ndim > 1 else self.policy[row].item(), state, self.name)


class _Function(Asker):
    _asked = 0

    def choice(self, state: Any, legal: Sequence[Any]) -> Choice:
        choice, self._asked = choice_of(self.policy(state), state, self.name), self._asked + 1
        if self._asked <= _DOUBTED:
            check_steady(self.policy, [(state, choice)], self.name, 32)
        return choice


class Choosing(Asker):
    """For states that are pairs `(key, state)`. `policy(key)` is the policy to ask about the state."""

    policy: Callable[[Any], Asker]

    def __init__(self, by_key: Callable[[Any], Asker], sources: Any, name: str = "policy") -> None:
        super().__init__(by_key, name)
        self._sources = sources

    def choice(self, state: Any, legal: Sequence[Any]) -> Choice:
        return self.policy(state[0]).choice(state[1], legal)

    def sources(self) -> Any:
        return self._sources
