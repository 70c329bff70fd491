"""Many settings and many seeds in one request."""

from .settings import grid
from .several import Studies
from .study import Best, Difference, Study
from .sweeping import sweep

__all__ = ["Best", "Difference", "Studies", "Study", "grid", "sweep"]
