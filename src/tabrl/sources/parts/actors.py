"""The parts in which a policy works out its action from what a compiled simulator shows."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.codes import NONE
from ...jit.parts import per, setting, shared, variable
from ...jit.simulators.abi import call_simulator
from ...rules.interfaces import PolicyPart
from .indexers import NUMBER, KeyReader
from .samplers import NO_LEGAL_ACTION, NOT_FINITE, POLICY_FAILED, SimulatorSampler

LARGEST_LOGIT = 2.0**100  # in size. A network overflows far from where it was trained, and must still act there.
PART = np.dtype([(name, int) for name in ("first_choice", "n_choices", "stride")])


class OnlyPair(PolicyPart):
    """For rows that have one pair each, whose action was chosen when the state was given the row."""

    def choose(self, state: int) -> int:
        return state

    def pi(self, state: int, pair: int) -> float:
        return 1.0 if pair == self.choose(state) else 0.0

    def expected(self, state: int) -> float:
        return self.values.value(self.choose(state))


class Actor(OnlyPair):
    """Gives each new row its `best_action`."""

    if TYPE_CHECKING:
        dynamics: SimulatorSampler
        state_index: KeyReader

    numbers = shared(NUMBER)  # where each of the state's lies in the key
    has_legal = setting(int)  # whether whole actions must be asked about
    has_legal_choice = setting(int)  # and single choices
    pass_work = setting(float)  # of `best_action`, in steps of a plain simulator
    n_passes = variable(0)
    n_queries = variable(0)
    n_python_calls = variable(0)

    def sizes(self) -> dict[str, int]:
        """Those that its fields name."""
        return {}

    def row_changed(self, state: int) -> None:
        self.n_passes += 1
        self.dynamics.action[state] = self.best_action()

    def best_action(self) -> int:
        """Its position. If there is none, the simulator's `fault` says why."""
        return 0

    def is_legal(self, query: int) -> bool:
        self.n_queries += 1
        return self.dynamics.is_legal(query)


class FunctionActor(Actor):
    """Calls a policy that is a function, as `jit/simulators/policy_function.py` describes."""

    compiled = setting(int)  # the addresses of its two C functions, of which this one may be 0
    in_python = setting(int)
    parameters = setting(int)  # and of the numbers that they take

    def best_action(self) -> int:
        return self.function_action()

    def function_action(self) -> int:
        action = call_simulator(self.compiled, self.dynamics.memory, self.parameters, 0, 0) if self.compiled else NONE
        if action < 0:
            self.n_python_calls += 1
            action = call_simulator(self.in_python, self.dynamics.memory, self.parameters, 0, 0)
        if action < 0 or ((self.has_legal or self.has_legal_choice) and not self.is_legal(action)):
            self.dynamics.fail(POLICY_FAILED)
        return action


class LogitActor(Actor):
    """Takes the legal action with the greatest sum of its choices' logits, and of equals the first.

    `results/best_action.py` does so in Python.
    """

    logits_at = setting(int)  # in the `units`
    parts = shared(PART)  # of an action
    n_actions = setting(int)

    observation = per("dimension", cache=True)
    units = per("unit", np.float32, cache=True)

    @staticmethod
    def action_settings(part_sizes: tuple[int, ...]) -> dict[str, Any]:
        parts = [(sum(part_sizes[:k]), size, math.prod(part_sizes[k + 1 :])) for k, size in enumerate(part_sizes)]
        return {"parts": np.array(parts, PART), "n_actions": math.prod(part_sizes)}

    def best_action(self) -> int:
        self.observe()
        return self.action_by_logits()

    def observe(self) -> None:
        for k in range(len(self.numbers)):
            self.observation[k] = self.state_index.number(self.numbers[k])
            if not math.isfinite(self.observation[k]):
                self.dynamics.fail(NOT_FINITE)

    def write_logits(self) -> None:
        """For the `observation`. None may be larger in size than `LARGEST_LOGIT`."""

    def action_by_logits(self) -> int:
        self.write_logits()
        action = 0
        for k in range(len(self.parts)):
            part = self.parts[k]
            action += part.stride * self.best_choice(part.first_choice, part.n_choices)
        if self.has_legal and not self.is_legal(action):
            return self.best_legal_action()
        return action

    def best_choice(self, first: int, n_choices: int) -> int:
        """The position in its part of the best one that is allowed.

        For the search of whole actions, each logit becomes a regret: how far it falls short of that choice's. It is
        infinite for a better choice, since that is not allowed.
        """
        at = self.logits_at + first
        best = 0
        highest = self.units[at]
        for k in range(1, n_choices):
            best = k if self.units[at + k] > highest else best
            highest = max(highest, self.units[at + k])
        if self.has_legal_choice and not self.is_legal(self.n_actions + first + best):
            best = self.best_legal_choice(first, n_choices)
        if self.has_legal:
            highest = self.units[at + best]
            for k in range(at, at + n_choices):
                self.units[k] = highest - self.units[k] if self.units[k] <= highest else math.inf
        return best

    def best_legal_choice(self, first: int, n_choices: int) -> int:
        at = self.logits_at + first
        best = NONE
        for k in range(n_choices):
            is_better = best == NONE or self.units[at + k] > self.units[at + best]
            if is_better and self.is_legal(self.n_actions + first + k):
                best = k
        if best == NONE:
            self.dynamics.fail(NO_LEGAL_ACTION)
        return max(best, 0)

    def best_legal_action(self) -> int:
        """By branch and bound: if an action's first parts have too much regret, so have all that share them."""
        best = NONE
        least = math.inf
        action = 0
        while action < self.n_actions:
            regret = 0.0
            rest = action
            for k in range(len(self.parts)):
                part = self.parts[k]
                digit, rest = divmod(rest, part.stride)
                regret += self.units[self.logits_at + part.first_choice + digit]
                if regret >= least:
                    action += part.stride - rest - 1
                    break
            if regret < least and self.is_legal(action):
                best = action
                least = regret
            action += 1
        if best == NONE:
            self.dynamics.fail(NO_LEGAL_ACTION)
        return best
