"""Seeded generators of deceptive tasks. Each takes a seed, and gives a `Blueprint`."""

from .fields import operations
from .obstacles import routes

__all__ = ["operations", "routes"]
