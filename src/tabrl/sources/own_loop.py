"""The task of an `Agent`, whose user takes the steps."""

from typing import Any, NoReturn

from ..core.box import Box
from ..core.errors import TabrlError
from ..core.layout import Labels
from .driven import DrivenWorld
from .growing import GrowingTask, asked_policies
from .slots import DrivenSlotWorld


class OwnLoop(GrowingTask):
    name, how, world = "Agent", "stepped by its user", DrivenWorld
    can_restart = False

    def __init__(self, n_states: int, n_actions: int) -> None:
        self.make_room_for(n_states, Labels(range(n_actions)))

    def values(self) -> dict[str, Any]:
        return {}

    def slot_world(self) -> type[DrivenSlotWorld]:
        return DrivenSlotWorld

    def policies(self, policy: Any, behavior: Any = None, needs_ratios: bool = True) -> Any:
        return super().policies(policy, behavior) if self.bounds is None else asked_policies(policy, behavior)

    def box(self) -> Box:
        bounds = self.bounds
        return super().box() if bounds is None else Box(bounds, lambda: bounds)

    def exploring_starts(self) -> NoReturn:
        raise TabrlError("An Agent cannot choose where episodes start. Use MonteCarlo(epsilon=...) instead.")
