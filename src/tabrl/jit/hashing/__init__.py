"""Hashes of users' code and of all that it reaches, for cache keys and for detecting edits."""
