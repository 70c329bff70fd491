"""The plain rules with linear features (Sutton and Barto, chapters 9, 10 and 12). Traces are dense."""

import math
from collections import defaultdict

from reference import rules


def tiles(state, tilings, n, low, high):
    """Each active tile, by its tiling and its place there. Tiling k is shifted by 1k, 3k, 5k, ... parts of a tile."""
    cells = [
        math.floor((x - start) * n * tilings / (stop - start)) for x, start, stop in zip(state, low, high, strict=True)
    ]
    return {
        (k, *((cell + k * (2 * d + 1) % tilings) // tilings for d, cell in enumerate(cells))): 1 for k in range(tilings)
    }


class Values:
    """Reads as a table does. An entry is a state, or a state and an action, which has its own weights."""

    def __init__(self, features, is_pair):
        self.features, self.is_pair, self.w = features, is_pair, defaultdict(float)

    def x(self, entry):
        state, action = entry if self.is_pair(entry) else (entry, "v")
        return {(feature, action): size for feature, size in self.features(state).items()}

    def __getitem__(self, entry):
        return sum(self.w[weight] * x for weight, x in self.x(entry).items())

    def get(self, entry, default):
        return self[entry]


class WithFeatures:
    def using(self, features, is_pair=lambda entry: isinstance(entry, tuple)):
        self.table = Values(features, is_pair)
        return self

    def add(self, entry, change):
        for weight, x in self.table.x(entry).items():
            self.table.w[weight] += change * x


class MonteCarlo(WithFeatures, rules.MonteCarlo):
    pass


class TemporalDifference(WithFeatures, rules.TemporalDifference):
    def apply_changes(self):
        for weight, change in self.change.items():
            self.table.w[weight] += change

    def trace_step(self, t):
        algorithm, entry, z, step = self.algorithm, self.entry(t), self.z, self.episode[t]
        trace = algorithm.trace or ("dutch" if algorithm.view == "backward" else "accumulating")
        value, beyond, features = self.table[entry], self.beyond(t), self.table.x(entry)
        delta, c = self.net(step) + self.discount(step) * beyond - value, self.c[t]
        if self.kind == "TD":
            delta, c = self.rho[t] * delta, self.c[t - 1]
        for weight in z:
            z[weight] *= self.discount(self.episode[t - 1]) * algorithm.lam * c
        alpha, overlap = self.alpha(entry), sum(z[weight] * x for weight, x in features.items())
        for weight, x in features.items():
            z[weight] = z[weight] * (trace != "replacing") + alpha * (1 - overlap * (trace == "dutch")) * x
        true_online = trace == "dutch" and (self.kind == "Sarsa" or (self.kind == "TD" and not self.off_policy))
        moved = value - self.old_value if true_online and t else 0
        changed = self.change if algorithm.view == "offline" else self.table.w
        for weight in z:
            changed[weight] += (delta + moved) * z[weight] - alpha * moved * features.get(weight, 0)
        self.old_value = beyond
        self.follow_gain(alpha, delta)
