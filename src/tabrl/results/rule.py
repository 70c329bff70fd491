"""A rule of thumb: a user's function from a state to an action, which may take parameters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core.layout import Labels, plain
from ..core.parameters import Parameters, codes_at
from ..jit.simulators.compiler import SimulatorCode
from ..jit.simulators.key_functions import Address
from ..jit.simulators.policy_function import compile_policy
from ..sources.dynamics.action_positions import position_by_label

TESTED_CANDIDATES = 8  # on which the compiled rule is compared with Python


@dataclass(frozen=True, eq=False)
class Rule:
    function: Callable[..., Any]  # of the state, and of each parameter by name
    parameters: Parameters = field(default_factory=dict)
    example: Any = None  # a state, with the lists and arrays that it takes. Otherwise it takes tuples.

    def __call__(self, state: object, values: dict[str, Any]) -> Any:
        return self.function(_shaped_like(self.example, plain(state)), **values)

    def compile(self, code: SimulatorCode, actions: Labels) -> Address:
        """Raises `Unsupported` if Python must be asked instead."""
        call = self._by_codes()
        position_of = position_by_label(actions.names)
        shares = np.random.default_rng(0).random((TESTED_CANDIDATES, len(self.parameters)))
        samples = [np.array(codes_at(self.parameters, row), float) for row in shares.tolist()]
        return compile_policy(code, lambda seen, codes: position_of(call(seen, codes)), self.example is None, samples)

    def _by_codes(self) -> Callable[[Any, Sequence[float]], Any]:
        """Compiled code cannot unpack `**values`, so the call is written out. The names are checked identifiers."""
        readers = {f"read_{k}": one.reader() for k, one in enumerate(self.parameters.values())}
        keywords = "".join(f", {name}=read_{k}(codes[{k}])" for k, name in enumerate(self.parameters))
        return eval(
            f"lambda seen, codes: rule(seen{keywords})", {"__name__": __name__, "rule": self.function, **readers}
        )


def _shaped_like(example: Any, label: Any) -> Any:
    """A label has tuples where the simulator has lists or arrays, and may lack a named tuple's names."""
    if not isinstance(label, tuple):
        return label
    if isinstance(example, np.ndarray):
        return np.array(label)
    if not isinstance(example, list | tuple) or len(example) != len(label):
        return label
    return getattr(type(example), "_make", type(example))(map(_shaped_like, example, label, strict=True))
