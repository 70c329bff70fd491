"""What stands for each kind of stored policy in an exported file."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from ..algorithms.features import Fourier, QuantileTiles, Tiles
from ..algorithms.features.fourier import cosines
from ..core.codes import Floats
from ..core.errors import TabrlError
from ..core.layout import Layout
from ..rules import features, quantile_tiles
from .decision_tree import LeafValues, TreePolicy
from .fallbacks import BaselineOnly, NetworkWithBaseline, TableWithBaseline
from .feature_policies import GreedyOnFeatures, SoftmaxOnFeatures
from .imitation_policy import ImitationPolicy
from .nearest_neighbour import GreedyOrNearest
from .networks import NetworkPolicy
from .rule_policy import RulePolicy
from .standalone import LinearPolicy, NetworkLogits, RankedTable, RankedTree, Standalone, WithinBounds
from .stored_policies import FixedTable, GreedyOnTable, ListedPolicy, NoPolicy, SoftmaxTable, StoredPolicy


def _ranked(layout: Layout, first: Floats, then: Floats, was_visited: Any = True) -> RankedTable:
    """Each state's actions by two numbers of each pair, the greatest first. Equals keep their order."""
    order = np.lexsort((-np.nan_to_num(then, nan=-np.inf), -first, layout.state))
    visited = np.broadcast_to(was_visited, len(layout.states))
    return RankedTable(layout.states, layout.actions, layout.indptr, layout.action[order], visited)


def table(policy: ListedPolicy) -> RankedTable:
    preferences = policy.preferences()
    q = np.where(preferences == 0, 0.0 if policy.values.q is None else policy.values.q, 0.0)
    visits = policy.values.state_visits() if isinstance(policy, GreedyOnTable | SoftmaxTable) else None
    return _ranked(policy.layout, preferences, q, True if visits is None else visits > 0)


def _tree(policy: TreePolicy) -> RankedTree:
    values = policy.values.table()
    assert values.q is not None
    by_value = _ranked(values.layout, np.zeros(len(values.q)), values.q)
    return RankedTree(policy.tree, by_value, isinstance(values, LeafValues))


def _linear(policy: GreedyOnFeatures) -> LinearPolicy:
    values = policy.values
    coding = values.features
    if values.of_afterstates or not isinstance(coding, Tiles | Fourier):
        raise TabrlError(
            "Only a policy on Tiles or Fourier features of the state can be exported. Save this one as a .npz file."
        )
    if isinstance(coding, Fourier):
        function: Any = cosines
        settings: tuple[Any, ...] = (*coding.bounds(), coding.order)
    else:
        function, settings = _tile_function(coding)
    weights = values.weights[:, : len(policy.actions)]
    return LinearPolicy(policy.actions, values.restricts_actions, len(coding.low), function, settings, weights)


def _tile_function(tiles: Tiles) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    settings = tiles.grid_settings | {"tilings": tiles.tilings}
    if isinstance(tiles, QuantileTiles):
        names: tuple[str, ...] = ("tilings", "edges", "indptr", "counts", "shifts", "bits")
        return quantile_tiles.tiles_of, tuple(settings[name] for name in names)
    return features.tiles_of, tuple(settings[name] for name in ("low", "scale", "tilings", "multipliers", "bits"))


def _network(policy: NetworkPolicy) -> NetworkLogits:
    values = policy.values
    return NetworkLogits(
        policy.actions, policy.restricts_actions, policy.actors[0], values.n_numbers, values.categories
    )


def _network_within_bounds(policy: NetworkWithBaseline) -> WithinBounds:
    return WithinBounds(_network(policy), policy.bounds)


def _refuse_rule(policy: StoredPolicy) -> NoReturn:
    raise TabrlError("This result's policy is your own rule, so there is nothing to export. Deploy the rule itself.")


EXPORTERS: dict[type[StoredPolicy], Callable[[Any], Standalone]] = {
    GreedyOnTable: table,
    GreedyOrNearest: table,
    FixedTable: table,
    SoftmaxTable: table,
    TableWithBaseline: table,
    TreePolicy: _tree,
    ImitationPolicy: lambda policy: policy.standalone,
    GreedyOnFeatures: _linear,
    SoftmaxOnFeatures: _linear,
    NetworkPolicy: _network,
    NetworkWithBaseline: _network_within_bounds,
    RulePolicy: _refuse_rule,
    BaselineOnly: _refuse_rule,
    NoPolicy: NoPolicy.for_acting,  # which refuses
}


def standalone(policy: StoredPolicy) -> Standalone:
    """For one run, with no axis of runs. A subclass may act otherwise, so it needs an exporter of its own."""
    if type(policy) not in EXPORTERS:
        raise TabrlError(f"A policy of the kind {policy.kind!r} cannot be exported. Save it as a .npz file.")
    return EXPORTERS[type(policy)](policy)
