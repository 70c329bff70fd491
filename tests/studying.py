"""What it means for two studies to have the same numbers."""

import numpy as np
import pandas


def assert_identical(first, second):
    pandas.testing.assert_frame_equal(first.to_frame(), second.to_frame(), check_exact=True)
    for row in range(len(first.labels)):
        np.testing.assert_array_equal(first.curve(row), second.curve(row))
    np.testing.assert_array_equal(first.scores, second.scores)
    np.testing.assert_array_equal(first.kept, second.kept)
    assert (first.steps, first.complete) == (second.steps, second.complete)
    if first.complete:
        assert first.best() == second.best()
