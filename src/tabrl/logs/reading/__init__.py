"""From a file or a frame to a `Log`: `formats` opens an `InputTable`, and `read` says what its columns mean."""

from .read import read_log

__all__ = ["read_log"]
