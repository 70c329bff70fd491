"""Models fitted to a log: the empirical MDP, and a reward model for one-step episodes."""
