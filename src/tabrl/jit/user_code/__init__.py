"""Compiles users' Python so that it keeps Python's meaning, or refuses with `Unsupported`."""
