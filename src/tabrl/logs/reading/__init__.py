"""Reading a `Log` from a file or a data frame: `formats` opens an `InputTable`, and `read` interprets its columns."""

from .read import read_log

__all__ = ["read_log"]
