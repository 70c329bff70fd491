"""What an algorithm is asked to do, and the kernel parts with which it answers."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Role:
    """What an algorithm is being asked to do."""

    predicting: bool = False
    off_policy: bool = False  # in prediction: what acts is not the policy being learned about
    replaying: bool = False
    average: bool = False
    budget: tuple[int, str] | None = None


@dataclass(frozen=True)
class Recipe:
    """Kernel parts, of which earlier ones override later ones, and their settings."""

    parts: tuple[type, ...]
    values: dict[str, Any]

    def __add__(self, other: "Recipe") -> "Recipe":
        return Recipe(self.parts + other.parts, self.values | other.values)


def uses(*parts: type, **values: Any) -> Recipe:
    return Recipe(parts, values)
