"""Exact values, and a policy that attains them."""

from __future__ import annotations  # so that `inspect.signature` works without the imports that only types need

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from ..core import files
from ..core.errors import TabrlError
from ..core.grids import with_grid_names
from ..core.layout import Layout
from ..core.policies import Policy
from . import storage
from .labels import pack_layout, unpack_layout
from .stored_policies import FixedTable
from .value_functions import ValueTable, read_only
from .values import Values

if TYPE_CHECKING:
    import pandas

    from .standalone import Standalone


@dataclass(repr=False, eq=False)
class Solution(Values):
    """What `solve` gives back.

    With a horizon, `v` and `q` are those of the first step. With `gamma="average"` they are differential values.

    Attributes:
        start_value: the value at the start, or the gain.
        v: each state's value.
        gain: with `gamma="average"`: the reward per step.
        optimal: whether it is of the best policy.

    Example:
        print(tabrl.solve("FrozenLake-v1", gamma=1).start_value)
    """

    layout: Layout
    pair_values: NDArray[np.float64]
    v: NDArray[np.float64]
    pair_probability: NDArray[np.float64]
    start_value: float
    source: str
    gamma: float | str
    optimal: bool
    epsilon: float = 0.0
    horizon: int | None = None
    gain: float | None = None
    plan: NDArray[np.int64] | None = None  # the best pair at each step of a horizon, and in each state
    grid: Any = None
    endings: Any = ()
    semi_markov: bool = False  # whether steps differ in their durations

    @cached_property
    def stored_policy(self) -> FixedTable:  # type: ignore[override]
        return FixedTable(ValueTable(layout=self.layout, q=self.pair_values, v=self.v), self.pair_probability)

    def as_policy(self) -> Policy:
        if self.plan is not None:
            raise TabrlError(
                "The best policy for a horizon changes from step to step, and only solve and evaluate can follow it, "
                f"with horizon={self.horizon}. Or solve without a horizon, or give one step's actions, as in "
                "solution.policy[0]."
            )
        return super().as_policy()

    @property
    def timed_horizon(self) -> int | None:
        return None if self.plan is None else self.horizon

    def standalone(self) -> Standalone:
        from .exporters import table
        from .standalone import Plan

        first_step = table(self.stored_policy)
        return first_step if self.plan is None else Plan(first_step, self.policy)

    @cached_property
    def policy(self) -> NDArray[np.int64]:
        """Each state's action, as a position in `actions`. `(horizon, states)` if there is a horizon."""
        if self.plan is not None:
            return read_only(self.layout.action_of(self.plan))
        actions = read_only(self.layout.action_of(self.stored_policy.chosen))
        return actions if self.horizon is None else np.broadcast_to(actions, (self.horizon, len(actions)))

    def at_step(self, t: int) -> Solution:
        """With the policy of one step of the plan. Its values are still those of the first."""
        assert self.plan is not None
        return replace(self, pair_probability=self.layout.soft(self.plan[t], self.epsilon), plan=None)

    def policy_frame(self) -> pandas.DataFrame:
        if self.plan is None:
            return super().policy_frame()
        import pandas

        steps = [self.at_step(t).policy_frame() for t in range(len(self.plan))]
        frame = pandas.concat(steps, keys=range(len(steps)), names=["t"]).reset_index("t").reset_index(drop=True)
        return frame.assign(value=frame["value"].where(frame["t"] == 0))  # the later values are not kept

    def facts(self) -> dict[str, str]:
        settings = {"gamma": self.gamma, "horizon": self.horizon, "epsilon": self.epsilon or None}
        whose = "the best policy" if self.optimal else "the policy given"
        value = (
            f"{self.start_value:.7g} at the start"
            if self.gain is None
            else f"{self.gain:.7g} per {'unit of time' if self.semi_markov else 'step'}"
        )
        return {
            "source": f"{self.source} ({len(self.layout.states):,} states, {len(self.layout.actions):,} actions)",
            "settings": ", ".join(f"{name}={setting}" for name, setting in settings.items() if setting is not None),
            "value": f"{value}, exact, for {whose}",
        }

    def save(self, path: files.PathLike) -> None:
        """Write a `.npz` file that `tabrl.load` reads.

        Raises:
            TabrlError: if the name has the wrong suffix, its folder cannot be written, or it would replace a file of
                another kind.
        """
        labels, arrays = pack_layout(self.layout)
        arrays |= {"q": self.pair_values, "v": self.v, "probability": self.pair_probability}
        if self.plan is not None:
            arrays["plan"] = self.plan
        storage.write(path, "solution", labels | {name: getattr(self, name) for name in _SETTINGS}, arrays)

    @classmethod
    def restore(cls, metadata: dict[str, Any], arrays: storage.Arrays) -> Self:
        layout = with_grid_names(unpack_layout(metadata, arrays), metadata["grid"])
        settings = {name: metadata[name] for name in _SETTINGS}
        return cls(layout, arrays["q"], arrays["v"], arrays["probability"], plan=arrays.get("plan"), **settings)


_SETTINGS = (
    "start_value",
    "source",
    "gamma",
    "optimal",
    "epsilon",
    "horizon",
    "gain",
    "grid",
    "endings",
    "semi_markov",
)
