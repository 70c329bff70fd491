"""A chi-square test of conditional independence that stays valid when groups have very few rows."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from ...logs.categorical import Indices, Integers, factorize_pairs


def p_value(
    outcome: Integers | NDArray[np.bool_], group: Integers, given: Integers | None = None, unit: Indices | None = None
) -> float:
    """Test whether `outcome` is independent of `group`, conditional on `given`. Rows of one `unit` may be correlated.

    The statistic counts pairs of rows in a group that have the same outcome. Pearson's statistic also pairs each row
    with itself, which only adds noise in small groups.
    """
    given = np.zeros(len(outcome), np.int32) if given is None else given
    stratum_of_group, _, group = factorize_pairs(given, group)
    stratum_of_outcome, _, outcome = factorize_pairs(given, outcome)
    group_of, outcome_of, cell = factorize_pairs(group, outcome)
    in_stratum, in_group, in_outcome, in_cell = map(np.bincount, (given, group, outcome, cell))
    # The probability that another row of the stratum has the same outcome.
    repeat = (in_outcome - 1) / np.maximum(in_stratum[stratum_of_outcome] - 1, 1)
    agreement = np.sum(in_cell * (in_cell - 1) / np.where(repeat > 0, repeat, 1)[outcome_of] / in_group[group_of])
    repeated = np.bincount(stratum_of_outcome, repeat > 0)
    pairs = np.bincount(stratum_of_group, in_group - 1)
    expected = np.sum(pairs * np.bincount(stratum_of_outcome, in_outcome * (repeat > 0)) / np.maximum(in_stratum, 1))
    groups = np.bincount(stratum_of_group, 1 - 1 / in_group)
    dof = np.sum(np.maximum(repeated - 1, 0) * np.maximum(groups - 1 + 1 / np.maximum(in_stratum, 1), 0))
    if dof < 1e-9:
        return 1.0
    statistic = agreement - expected + dof
    if unit is not None:  # Rao and Scott's correction
        pearson_dof = np.sum(np.maximum(repeated - 1, 0) * np.maximum(np.bincount(stratum_of_group) - 1, 0))
        inflation = cluster_design_effect(
            outcome, factorize_pairs(group, unit)[2], in_outcome / in_stratum[stratum_of_outcome], given
        )
        statistic = (agreement - expected + pearson_dof) / inflation - pearson_dof + dof
    return float(chdtrc(dof, max(statistic, 0)))


def cluster_design_effect(
    outcome: Integers | NDArray[np.bool_], cluster: Indices, share: NDArray[np.float64], given: Integers
) -> float:
    """Return the factor by which clustering inflates the variance of each outcome's observed `share`."""
    cluster_of, outcome_of, cell = factorize_pairs(cluster, outcome)
    size = np.bincount(cluster)
    pearson = np.bincount(cluster_of, np.bincount(cell) ** 2 / share[outcome_of]) - size**2
    others = np.bincount(factorize_pairs(given, outcome)[0])[given] - 1
    return max(float(pearson.sum() / max(int(others.sum()), 1)), 1.0)
