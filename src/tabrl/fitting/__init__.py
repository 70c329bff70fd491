"""Fitted policy iteration: a critic and an actor, learned from a lookahead on a simulator. Start at `iteration.py`."""
