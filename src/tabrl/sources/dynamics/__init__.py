"""Each kind of dynamics: a transition table, a compiled simulator, a Python environment, a log and an Agent's user."""
