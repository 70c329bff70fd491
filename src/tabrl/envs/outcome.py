"""The type of one entry of a transition table."""

type Outcome[State] = tuple[float, State, float, bool]  # probability, next state, reward, terminated
