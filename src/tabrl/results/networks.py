"""A value function and a policy that are small networks on the numbers in a state. Each run has its own."""

import hashlib
import json
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from ..core.codes import NONE, Floats
from ..core.errors import TabrlError
from ..core.layout import Labels, Layout, plain
from ..core.network import Network
from ..core.policies import Choice
from ..core.records import coded_numbers
from ..sources.dynamics.checked_functions import no_legal_action
from ..sources.dynamics.simulator import not_finite
from ..sources.parts.network_actors import ListingNetworkActor, NetworkActor
from ..sources.task import Task
from .actor_policy import ActorPolicy
from .best_action import Legality, best_legal, best_listed
from .labels import pack_labels, unpack_labels
from .network_arrays import check_network, pack_networks, unpack_networks
from .origin import Origin
from .storage import Arrays
from .stored_policies import NO_DEFAULT, StoredPolicy
from .value_functions import ValueFunction, check_array


@dataclass(frozen=True, kw_only=True, eq=False)
class NetworkValues(ValueFunction):
    """V(state) = offset + scale × critic(the state's numbers)."""

    kind: ClassVar[str] = "network"
    critics: tuple[Network, ...]
    offsets: tuple[float, ...]
    scales: tuple[float, ...]
    n_numbers: int  # in a state
    categories: Labels = field(default_factory=lambda: Labels([]))  # the parts of states that are not numbers

    def __post_init__(self) -> None:
        for critic in self.critics:
            check_network("critic", critic, self.n_numbers, 1)

    def value(self, state: object, action: object) -> NDArray[np.float64]:
        if action is not None:
            self._column(action, has_q=False)
        numbers = self.numbers_of(state)
        outputs = np.array([critic(numbers)[0, 0] for critic in self.critics], float)
        values = np.array(self.offsets) + np.array(self.scales) * outputs
        return values.reshape(()) if self.runs is None else values

    def numbers_of(self, state: object) -> Floats:
        """`(1, numbers)`, as a network takes them."""
        numbers = coded_numbers(state, self.categories)
        self.check_length(len(numbers))
        if not all(map(math.isfinite, numbers)):
            raise not_finite(plain(state))
        return np.array([numbers])

    def check_length(self, n_numbers: int) -> None:
        if n_numbers != self.n_numbers:
            raise TabrlError(f"This result is for states of {self.n_numbers} numbers, and here they have {n_numbers}.")

    def table(self) -> NoReturn:
        raise _not_listed()

    def describe_states(self, reached_only: bool) -> str:
        return f"{self.n_numbers}-dimensional states"

    def of_run(self, run: int) -> Self:
        one = slice(run, run + 1)
        return replace(self, runs=None, critics=self.critics[one], offsets=self.offsets[one], scales=self.scales[one])

    def pack(self) -> Arrays:
        return pack_networks("critic", self.critics) | {
            "offsets": np.array(self.offsets, float),
            "scales": np.array(self.scales, float),
            "n_numbers": np.array(self.n_numbers),
            "categories": np.frombuffer(json.dumps(pack_labels(self.categories)).encode(), np.uint8),
        }

    @classmethod
    def unpack(cls, arrays: Arrays, layout: Layout, origin: Origin) -> Self:
        runs = origin.runs or 1
        check_array("offsets", arrays["offsets"], (runs,), "f")
        check_array("scales", arrays["scales"], (runs,), "f")
        check_array("n_numbers", arrays["n_numbers"], (), "i")
        return cls(
            layout=layout,
            runs=runs,
            critics=unpack_networks("critic", arrays, runs),
            offsets=tuple(arrays["offsets"].tolist()),
            scales=tuple(arrays["scales"].tolist()),
            n_numbers=int(arrays["n_numbers"]),
            categories=unpack_labels(json.loads(arrays["categories"].tobytes())),
        )


class NetworkPolicy(StoredPolicy, ActorPolicy):
    """Takes the legal action with the greatest sum of its choices' logits, and of equals the first.

    Attributes:
        actors: one for each run. Each has a logit for each choice, with the parts of an action laid end to end.
        simulator: whose legality `action` obeys unless it is given `legal`. It is code, so no file or pickle holds it.
        restricts_actions: whether the task that it was learned on has illegal actions.
    """

    kind = "network"
    values: NetworkValues

    def __init__(
        self, values: NetworkValues, actors: Sequence[Network], simulator: Any = None, restricts_actions: bool = False
    ) -> None:
        for actor in actors:
            check_network("actor", actor, values.n_numbers, sum(values.layout.actions.part_sizes))
        self.values = values
        self.actors = tuple(actors)
        self.actions = values.layout.actions
        self.simulator = simulator
        self.restricts_actions = restricts_actions or (simulator is not None and simulator.restricts_actions)

    def __reduce__(self) -> Any:
        return type(self), (self.values, self.actors, None, self.restricts_actions)

    def action(self, state: object, default: object, legal: Collection[Any] | None) -> Any:
        if legal is None:
            positions = [self._best_legal(actor, self._legality, state) for actor in self.actors]
        else:
            candidates = self._positions(legal)
            part_sizes = self.actions.part_sizes
            positions = [best_listed(self._logits(actor, state), part_sizes, candidates) for actor in self.actors]
        if NONE in positions:
            if default is not NO_DEFAULT:
                return default
            raise no_legal_action(plain(state)) if legal is None else TabrlError("legal must list at least one action.")
        found = [self.actions[at] for at in positions]
        return found[0] if self.values.runs is None else found

    @cached_property
    def _legality(self) -> Legality:
        if self.restricts_actions and self.simulator is None:
            raise TabrlError(
                "This policy's task has illegal actions, and a saved result holds no code to tell which. "
                "List those that are allowed: result.action(state, legal=[...])."
            )
        return Legality.of(self.simulator, self.actions.part_sizes)

    def _logits(self, actor: Network, state: object) -> Any:
        numbers = self.values.numbers_of(state)
        with np.errstate(all="ignore"):
            return actor(numbers)[0]

    def _best_legal(self, actor: Network, legality: Legality, state: object) -> int:
        return best_legal(self._logits(actor, state), self.actions.part_sizes, legality, state)

    def for_acting(self) -> NetworkPolicy:
        return self

    def choice(self, state: object, legal: Sequence[Any]) -> Choice:
        logits = self._logits(self.actors[0], state)
        shared = [at for at in map(self.actions.find, legal) if at >= 0]
        if not shared:
            raise TabrlError(f"The {self.name} is for another task: its actions look like {self.actions[0]!r}.")
        return {self.actions[best_listed(logits, self.actions.part_sizes, shared)]: 1.0}

    def position(self, state: object, legality: Legality) -> int:
        return self._best_legal(self.actors[0], legality, state)

    def actor(self, task: Task, **settings: Any) -> NetworkActor:
        return self._part(NetworkActor, settings)

    def listing_actor(self, task: Task, **settings: Any) -> NetworkActor | None:
        return self._part(ListingNetworkActor, settings)

    def _part(self, kind: type[NetworkActor], settings: dict[str, Any]) -> NetworkActor:
        self.values.check_length(len(settings["numbers"]))
        return kind.of(self.actors[0], self.actions.part_sizes, **settings)

    def definition(self) -> str:
        digest = hashlib.sha256(repr(self.values.categories.names).encode())
        for array in pack_networks("actor", self.actors).values():
            digest.update(array.tobytes())
        return digest.hexdigest()

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise _not_listed()

    listed = columns = pair_probabilities = _refuse

    def with_values(self, values: NetworkValues) -> NetworkPolicy:
        return NetworkPolicy(values, self.actors, self.simulator, self.restricts_actions)

    def of_run(self, run: int) -> NetworkPolicy:
        return NetworkPolicy(self.values.of_run(run), [self.actors[run]], self.simulator, self.restricts_actions)

    def pack(self) -> Arrays:
        return pack_networks("actor", self.actors) | {"restricts_actions": np.array(self.restricts_actions)}

    @classmethod
    def unpack(cls, values: NetworkValues, arrays: Arrays) -> NetworkPolicy:
        check_array("restricts_actions", arrays["restricts_actions"], (), "b")
        actors = unpack_networks("actor", arrays, len(values.critics))
        return cls(values, actors, restricts_actions=bool(arrays["restricts_actions"]))


def _not_listed() -> TabrlError:
    return TabrlError(
        "A network acts in any state, so its states cannot be listed. Use .value(state) and .action(state), "
        "and save it as a .npz file."
    )
