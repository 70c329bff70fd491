"""A setting whose step size is too large is marked, and the others run."""

import numpy as np
import pytest

import tabrl
from tabrl import TD

pytestmark = pytest.mark.interpreted

PAYS_8 = tabrl.MDP([[[(1, 0, 8, True)]]])
FOUR_FEATURES = TD(features=np.ones((1, 4)))
COMMON = {"policy": "uniform", "episodes": 2, "runs": 2, "seed": 0}


class Rising(tabrl.Schedule):
    def value(self, visit, step, episode):
        return 0.75 * episode


@pytest.mark.parametrize("too_large", [*tabrl.grid(FOUR_FEATURES, alpha=0.9), TD(alpha=Rising())])
def test_the_other_settings_run(too_large, tmp_path):
    settings = [too_large, *tabrl.grid(FOUR_FEATURES, alpha=0.125)]
    for _ in range(2):  # the second call goes on from the file
        frame = tabrl.sweep(PAYS_8, settings, out=tmp_path / "study.npz", **COMMON).to_frame()
        assert frame["diverged"].tolist() == [True, False] and "alpha" in frame["note"][0]
        assert frame["mean"][1] == 2  # each update halves the error


def test_a_sweep_in_which_no_setting_can_run_is_refused():
    with pytest.raises(tabrl.TabrlError, match="per weight"):
        tabrl.sweep(PAYS_8, tabrl.grid(FOUR_FEATURES, alpha=[0.8, 0.9]), **COMMON)
