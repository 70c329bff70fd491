"""The maximum and argmax of a row in one register, whose spare lanes must never count."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tabrl.jit import simd
from tabrl.jit.composition import compose
from tabrl.jit.entry import entry_point
from tabrl.jit.parts import Literal, Part, per

VALUES = st.sampled_from([-math.inf, -2.0, -1.0, 0.5])


def set_in_row(run, lane, value):
    return simd.set_and_rank(run.row, 0, run.width, lane, value)


@pytest.mark.parametrize("width", [3, 6, 8])
@settings(derandomize=True, deadline=None, max_examples=40)
@given(values=st.lists(VALUES, min_size=8, max_size=8), lane=st.integers(0, 7), value=VALUES)
def test_the_mask_holds_exactly_the_best_lanes(width, values, lane, value):
    members = {"__module__": Part.__module__, "slot": "run", "row": per("pair"), "width": Literal(width)}
    composition = compose([type(f"Row{width}", (Part,), members)()], {"run": 0})
    row = np.array(values[:width])
    record = np.zeros(1, composition.record)
    record["run.row"] = row.ctypes.data, width
    expected = np.where(np.arange(width) == lane % width, value, row)

    highest, mask = entry_point(composition, set_in_row, int, float)(record.ctypes.data, lane % width, value)
    assert row.tolist() == expected.tolist()
    assert highest == expected.max()
    assert mask == sum(1 << k for k in range(width) if expected[k] == highest)
