"""Rates that change over time, from the formulas in the manual."""

from collections import Counter

from tabrl import Exponential, Inverse, Linear


def rate(schedule, *, visit=None, step=None, episode=None):
    if isinstance(schedule, int | float):
        return schedule
    k = {"visit": visit, "step": step, "episode": episode}[schedule.per]
    match schedule:
        case Inverse(scale=scale, power=power):
            return (scale / (scale + k - 1)) ** power
        case Linear(start=start, end=end, over=over):
            return start + (end - start) * min(1, (k - 1) / over)
        case Exponential(start=start, end=end, rate=factor):
            return max(end, start * factor ** (k - 1))


def step_size(schedule, clock):
    """The function `alpha(S)` or `alpha(S, A)`. Each call counts as one update of that entry."""
    updates = Counter()

    def alpha(*entry):
        updates[entry] += 1
        return rate(schedule, visit=updates[entry], step=clock.steps, episode=clock.episodes)

    return alpha


def v_trace_step_size(alpha, pi, mu):
    """tabrl's V-trace caps α at 1 / the state's largest ρ, so that an update cannot overshoot its target."""
    return lambda S: min(alpha(S), 1 / max(pi[S][a] / mu[S][a] for a in mu[S]))
