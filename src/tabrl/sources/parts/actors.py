"""The parts in which a network acts on what a compiled simulator shows. `results/best_action.py` does so in Python."""

import math
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ...core.codes import NONE
from ...core.network import Network
from ...jit.dense import affine, in_blocks, squareplus
from ...jit.parts import Literal, per, setting, shared, variable
from ...jit.simulators.abi import IS_LEGAL, RAISED, call_simulator
from ...rules.interfaces import PolicyPart
from .indexers import NUMBER, KeyReader
from .samplers import NO_FAULT, NO_LEGAL_ACTION, NOT_FINITE, RAISED_ERROR, SimulatorSampler

LARGEST_LOGIT = 2.0**100  # in size. A network overflows far from where it was trained, and must still act there.
CACHE_LINE = 64  # bytes
INPUT = np.dtype([("column", int), *((name, float) for name in ("low", "high", "center", "scale"))])
PART = np.dtype([(name, int) for name in ("first_choice", "n_choices", "stride")])


class OnlyPair(PolicyPart):
    """For rows that have one pair each, whose action was chosen when the state was given the row."""

    def choose(self, state: int) -> int:
        return state

    def pi(self, state: int, pair: int) -> float:
        return 1.0 if pair == self.choose(state) else 0.0

    def expected(self, state: int) -> float:
        return self.values.value(self.choose(state))


class NetworkActor(OnlyPair):
    """Gives each new row the legal action with the greatest sum of its choices' logits, and of equals the first.

    Its `units` are the two hidden layers, the logits and then the inputs. Each layer is padded to whole blocks.
    """

    if TYPE_CHECKING:
        dynamics: SimulatorSampler
        state_index: KeyReader

    hidden_lanes = Literal(64)
    output_lanes = Literal(16)

    numbers = shared(NUMBER)  # where each of the state's lies in the key
    inputs = shared(INPUT)
    weights = shared(np.float32)  # the blocks of the three layers
    width = setting(int)  # of a hidden layer
    logits_at = setting(int)
    inputs_at = setting(int)
    parts = shared(PART)  # of an action
    n_actions = setting(int)
    has_legal = setting(int)  # whether whole actions must be asked about
    has_legal_choice = setting(int)  # and single choices

    observation = per("dimension", cache=True)
    units = per("unit", np.float32, cache=True)
    n_passes = variable(0)
    n_queries = variable(0)

    @classmethod
    def of(cls, actor: Network, part_sizes: tuple[int, ...], **settings: Any) -> Self:
        layers = [
            in_blocks(actor.first, actor.first_bias, cls.hidden_lanes),
            in_blocks(actor.second, actor.second_bias, cls.hidden_lanes),
            in_blocks(actor.last, actor.last_bias, cls.output_lanes),
        ]
        width = len(actor.first_bias)
        logits_at = 2 * _rounded_up(width, cls.hidden_lanes)
        parts = [(sum(part_sizes[:k]), size, math.prod(part_sizes[k + 1 :])) for k, size in enumerate(part_sizes)]
        return cls(
            inputs=np.array(list(zip(*actor.encoding, strict=True)), INPUT),
            weights=_aligned(np.concatenate(layers)),
            width=width,
            logits_at=logits_at,
            inputs_at=logits_at + _rounded_up(sum(part_sizes), cls.output_lanes),
            parts=np.array(parts, PART),
            n_actions=math.prod(part_sizes),
            **settings,
        )

    def sizes(self) -> dict[str, int]:
        """Those that its fields name."""
        settings = self.settings
        return {"dimension": len(settings["numbers"]), "unit": settings["inputs_at"] + len(settings["inputs"])}

    def row_changed(self, state: int) -> None:
        self.dynamics.action[state] = self.best_action()

    def best_action(self) -> int:
        """Its position. If there is none, the simulator's `fault` says why."""
        self.encode()
        self.forward()
        action = 0
        for k in range(len(self.parts)):
            part = self.parts[k]
            action += part.stride * self.best_choice(part.first_choice, part.n_choices)
        if self.has_legal and not self.is_legal(action):
            return self.best_legal_action()
        return action

    def encode(self) -> None:
        for k in range(len(self.numbers)):
            self.observation[k] = self.state_index.number(self.numbers[k])
            if not math.isfinite(self.observation[k]):
                self.fail(NOT_FINITE)
        for k in range(len(self.inputs)):
            one = self.inputs[k]
            clipped = min(max(self.observation[one.column], one.low), one.high)
            self.units[self.inputs_at + k] = (clipped - one.center) / one.scale

    def forward(self) -> None:
        second_at = self.logits_at // 2
        block = self.hidden_layer(0, self.inputs_at, len(self.inputs), 0)
        block = self.hidden_layer(second_at, 0, self.width, block)
        for start in range(self.logits_at, self.inputs_at, self.output_lanes):
            affine(self.units, start, second_at, self.width, self.weights, block, self.output_lanes)
            block += (1 + self.width) * self.output_lanes
        for k in range(self.logits_at, self.inputs_at):
            logit = self.units[k]
            self.units[k] = min(logit, LARGEST_LOGIT) if logit > -LARGEST_LOGIT else -LARGEST_LOGIT  # NaN is lowest
        self.n_passes += 1

    def hidden_layer(self, target: int, source: int, n_inputs: int, block: int) -> int:
        """Gives where the next layer's weights start."""
        for start in range(target, target + self.width, self.hidden_lanes):
            affine(self.units, start, source, n_inputs, self.weights, block, self.hidden_lanes)
            squareplus(self.units, start, self.hidden_lanes)
            block += (1 + n_inputs) * self.hidden_lanes
        return block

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
            self.fail(NO_LEGAL_ACTION)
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
            self.fail(NO_LEGAL_ACTION)
        return best

    def is_legal(self, query: int) -> bool:
        """After a fault it asks no more, so that Python can repeat the query that failed."""
        if self.dynamics.fault != NO_FAULT:
            return True
        self.n_queries += 1
        answer = call_simulator(self.dynamics.simulate, self.dynamics.memory, IS_LEGAL - query, 0, 0)
        if answer == RAISED:
            self.dynamics.last_action = IS_LEGAL - query
            self.fail(RAISED_ERROR)
        return answer != 0

    def fail(self, fault: int) -> None:
        if self.dynamics.fault == NO_FAULT:
            self.dynamics.fault = fault


class ListingNetworkActor(NetworkActor):
    """For rows that are kept, with a pair for each action, so that a log can list them."""

    chosen = per("state", int)

    def row_changed(self, state: int) -> None:
        self.chosen[state] = self.rows.start(state) + self.best_action()

    def choose(self, state: int) -> int:
        return self.chosen[state]


def _rounded_up(n: int, multiple: int) -> int:
    return n + -n % multiple


def _aligned(array: Any) -> Any:
    """A copy that starts on a cache line, so that no vector lies across two."""
    space = np.empty(array.nbytes + CACHE_LINE, np.uint8)
    copy = space[-space.ctypes.data % CACHE_LINE :][: array.nbytes].view(array.dtype)
    copy[:] = array
    return copy
