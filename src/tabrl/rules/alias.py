"""Loaded dice: any discrete distribution, drawn in constant time by the alias method (Vose, 1991)."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ..jit.compiling import inlined, kernel
from ..jit.rng import below, luck

# A die is a run of slots, and a slot is two faces side by side. The first face holds the odds between the two.
FACE = np.dtype([("lands", np.int32), ("odds", np.uint32)], align=True)
Faces = Annotated[NDArray[Any], FACE]


@inlined
def roll(faces: Any, first_slot: int, n_slots: int, bits: Any) -> int:
    """The position of the face that comes up."""
    slot = 2 * (first_slot + below(bits, n_slots))
    return slot + np.int64(luck(bits) >= np.int64(faces[slot].odds))


@inlined
def throw(faces: Any, first_slot: int, n_slots: int, bits: Any) -> int:
    """Where the face that comes up lands."""
    return faces[roll(faces, first_slot, n_slots, bits)].lands


def make_dice(first: NDArray[Any], probability: NDArray[Any], width: int = 0) -> NDArray[Any]:
    """Die d has outcomes `first[d]` to `first[d + 1] - 1`, and as many slots, or `width` slots if that is given.

    Each face `lands` on the position of an outcome.
    """
    faces = np.empty(2 * ((len(first) - 1) * width or len(probability)), FACE)
    _carve(faces, np.asarray(first, np.int64), probability, width)
    return faces


@kernel
def _carve(faces: Any, first: Any, probability: Any, width: int) -> None:
    widest = width
    for die in range(len(first) - 1):
        widest = max(widest, first[die + 1] - first[die])
    mass, light, heavy = np.empty(widest), np.empty(widest, np.int64), np.empty(widest, np.int64)
    for die in range(len(first) - 1):
        start, n_outcomes = first[die], first[die + 1] - first[die]
        first_slot, n_slots = (die * width, width) if width else (start, n_outcomes)
        n_light = n_heavy = 0
        likeliest = start
        for k in range(n_slots):
            mass[k] = probability[start + k] * n_slots if k < n_outcomes else 0.0
            if mass[k] < 1:
                light[n_light], n_light = k, n_light + 1
            else:
                heavy[n_heavy], n_heavy = k, n_heavy + 1
            if k < n_outcomes and probability[start + k] > probability[likeliest]:
                likeliest = start + k
        while n_light + n_heavy:
            if n_light:
                n_light -= 1
                k = light[n_light]
            else:
                n_heavy -= 1
                k = heavy[n_heavy]
            own = other = start + k if mass[k] > 0 else likeliest  # an impossible outcome is on no face
            if mass[k] < 1 and n_heavy:
                donor = heavy[n_heavy - 1]
                other = start + donor
                mass[donor] -= 1 - mass[k]
                if mass[donor] < 1:
                    light[n_light], n_light, n_heavy = donor, n_light + 1, n_heavy - 1
            for side, outcome in enumerate((own, other)):
                face = faces[2 * (first_slot + k) + side]
                face.lands, face.odds = outcome, min(mass[k] * 2.0**32, 2.0**32 - 1)
