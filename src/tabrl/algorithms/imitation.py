"""The settings of `result.tree`."""

from dataclasses import dataclass
from typing import ClassVar

from ..core import checks

MOST_LEAVES = 256


@dataclass(frozen=True)
class TreeImitation:
    """It learns from a policy and not from rewards, so it is no `Algorithm`, and `train` does not take it."""

    leaves: int

    # As "module:function". It is imported on first use, since it stands on the whole engine.
    trainer: ClassVar[str] = "tabrl.api.imitation:imitate"

    def __post_init__(self) -> None:
        object.__setattr__(self, "leaves", checks.count("leaves", self.leaves, 1, MOST_LEAVES))
