"""The compiler passes that check, or replace, each operation on which Numba and Python disagree."""
