"""Many settings and many seeds in one request."""

from .collection import Studies
from .settings import grid
from .study import Best, Difference, Study
from .sweeping import sweep

__all__ = ["Best", "Difference", "Studies", "Study", "grid", "sweep"]
