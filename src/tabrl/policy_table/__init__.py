"""A policy as a CSV that a person can read and edit, and that reads back as the same policy."""

from .reading import read_policy
from .writing import write_policy

__all__ = ["read_policy", "write_policy"]
