"""The parts in which a network acts on what a compiled simulator shows."""

from typing import Any, Self

import numpy as np

from ...core.network import Network
from ...jit.dense import affine, in_blocks, squareplus
from ...jit.parts import Literal, per, setting, shared
from .actors import LARGEST_LOGIT, FunctionActor, LogitActor

CACHE_LINE = 64  # bytes
WEIGHTS_A_STEP = 600  # that it multiplies in the time of a plain simulator's step
INPUT = np.dtype([("column", int), *((name, float) for name in ("low", "high", "center", "scale"))])


class NetworkActor(LogitActor):
    """Its `units` are the two hidden layers, the logits and then the inputs. Each layer is padded to whole blocks."""

    hidden_lanes = Literal(64)
    output_lanes = Literal(16)

    inputs = shared(INPUT)
    weights = shared(np.float32)  # the blocks of the three layers
    width = setting(int)  # of a hidden layer
    inputs_at = setting(int)

    @classmethod
    def of(cls, actor: Network, part_sizes: tuple[int, ...], **settings: Any) -> Self:
        layers = [
            in_blocks(actor.first, actor.first_bias, cls.hidden_lanes),
            in_blocks(actor.second, actor.second_bias, cls.hidden_lanes),
            in_blocks(actor.last, actor.last_bias, cls.output_lanes),
        ]
        weights = _aligned(np.concatenate(layers))
        width = len(actor.first_bias)
        logits_at = 2 * _rounded_up(width, cls.hidden_lanes)
        return cls(
            inputs=np.array(list(zip(*actor.encoding, strict=True)), INPUT),
            weights=weights,
            pass_work=len(weights) / WEIGHTS_A_STEP,
            width=width,
            logits_at=logits_at,
            inputs_at=logits_at + _rounded_up(sum(part_sizes), cls.output_lanes),
            **cls.action_settings(part_sizes),
            **settings,
        )

    def sizes(self) -> dict[str, int]:
        settings = self.settings
        return {"dimension": len(settings["numbers"]), "unit": settings["inputs_at"] + len(settings["inputs"])}

    def write_logits(self) -> None:
        self.encode()
        self.forward()

    def encode(self) -> None:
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

    def hidden_layer(self, target: int, source: int, n_inputs: int, block: int) -> int:
        """Gives where the next layer's weights start."""
        for start in range(target, target + self.width, self.hidden_lanes):
            affine(self.units, start, source, n_inputs, self.weights, block, self.hidden_lanes)
            squareplus(self.units, start, self.hidden_lanes)
            block += (1 + n_inputs) * self.hidden_lanes
        return block


class NetworkActorWithFallback(NetworkActor, FunctionActor):
    """The function acts wherever one of the state's numbers is out of bounds."""

    lowest = shared(float)
    highest = shared(float)

    def best_action(self) -> int:
        self.observe()
        for k in range(len(self.numbers)):
            if not self.lowest[k] <= self.observation[k] <= self.highest[k]:
                return self.function_action()
        return self.action_by_logits()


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
