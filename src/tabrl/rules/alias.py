"""Alias tables: any discrete distribution, drawn in constant time by the alias method (Vose, 1991)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..jit.branches import either
from ..jit.compiling import inlined, tiered_kernel
from ..jit.rng import below, low_half

# A distribution is a run of slots, and a slot is two entries side by side. The first holds the odds between the two.
ALIAS = np.dtype([("outcome", np.int32), ("odds", np.uint32)], align=True)


@inlined
def sample_entry(aliases: Any, first_slot: int, n_slots: int, bits: Any) -> tuple[int, int]:
    """The position of the entry that is drawn, and its outcome. Both outcomes are fetched while the odds are."""
    slot = 2 * (first_slot + below(bits, n_slots))
    is_second = low_half(bits) >= np.int64(aliases[slot].odds)
    return slot + int(is_second), either(is_second, aliases[slot + 1].outcome, aliases[slot].outcome)


@inlined
def sample(aliases: Any, first_slot: int, n_slots: int, bits: Any) -> int:
    """The outcome that is drawn."""
    return sample_entry(aliases, first_slot, n_slots, bits)[1]


def alias_table(indptr: NDArray[Any], probability: NDArray[Any], width: int = 0) -> NDArray[Any]:
    """Distribution d has outcomes `indptr[d]` to `indptr[d + 1] - 1`, and as many slots, or else `width`.

    Each entry's `outcome` is a position in `probability`.
    """
    aliases = np.empty(2 * ((len(indptr) - 1) * width or len(probability)), ALIAS)
    _fill(aliases, np.asarray(indptr, np.int64), probability, width)
    return aliases


@tiered_kernel
def _fill(aliases: Any, indptr: Any, probability: Any, width: int) -> None:
    widest = width
    for row in range(len(indptr) - 1):
        widest = max(widest, indptr[row + 1] - indptr[row])
    mass = np.empty(widest)
    light = np.empty(widest, np.int64)
    heavy = np.empty(widest, np.int64)
    for row in range(len(indptr) - 1):
        start = indptr[row]
        n_outcomes = indptr[row + 1] - indptr[row]
        first_slot, n_slots = (row * width, width) if width else (start, n_outcomes)
        n_light = n_heavy = 0
        likeliest = start
        for k in range(n_slots):
            mass[k] = probability[start + k] * n_slots if k < n_outcomes else 0.0
            if mass[k] < 1:
                light[n_light] = k
                n_light = n_light + 1
            else:
                heavy[n_heavy] = k
                n_heavy = n_heavy + 1
            if k < n_outcomes and probability[start + k] > probability[likeliest]:
                likeliest = start + k
        while n_light + n_heavy:
            if n_light:
                n_light -= 1
                k = light[n_light]
            else:
                n_heavy -= 1
                k = heavy[n_heavy]
            own = other = start + k if mass[k] > 0 else likeliest  # an impossible outcome is in no entry
            if mass[k] < 1 and n_heavy:
                donor = heavy[n_heavy - 1]
                other = start + donor
                mass[donor] -= 1 - mass[k]
                if mass[donor] < 1:
                    light[n_light] = donor
                    n_light = n_light + 1
                    n_heavy = n_heavy - 1
            for side, outcome in enumerate((own, other)):
                entry = aliases[2 * (first_slot + k) + side]
                entry.outcome = outcome
                entry.odds = min(mass[k] * 2.0**32, 2.0**32 - 1)
