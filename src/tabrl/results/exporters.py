"""What stands for each kind of stored policy in an exported file."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from ..algorithms.quantile_tiles import QuantileTiles
from ..core.codes import Floats
from ..core.errors import TabrlError
from ..core.layout import Layout
from ..rules import features, quantile_tiles
from .decision_tree import LeafValues, TreePolicy
from .fallbacks import BaselineOnly, NetworkWithBaseline, TableWithBaseline
from .imitation_policy import ImitationPolicy
from .nearest_neighbour import GreedyOrNearest
from .networks import NetworkPolicy
from .rule_policy import RulePolicy
from .standalone import NetworkLogits, RankedTable, RankedTree, Standalone, TileCoded, WithinBounds
from .stored_policies import FixedTable, GreedyOnTable, GreedyOnTiles, ListedPolicy, NoPolicy, StoredPolicy


def _ranked(layout: Layout, first: Floats, then: Floats, was_visited: Any = True) -> RankedTable:
    """Each state's actions by two numbers of each pair, the greatest first. Equals keep their order."""
    order = np.lexsort((-np.nan_to_num(then, nan=-np.inf), -first, layout.state))
    visited = np.broadcast_to(was_visited, len(layout.states))
    return RankedTable(layout.states, layout.actions, layout.indptr, layout.action[order], visited)


def table(policy: ListedPolicy) -> RankedTable:
    preferences = policy.preferences()
    q = np.where(preferences == 0, 0.0 if policy.values.q is None else policy.values.q, 0.0)
    visits = policy.values.state_visits() if isinstance(policy, GreedyOnTable) else None
    return _ranked(policy.layout, preferences, q, True if visits is None else visits > 0)


def _tree(policy: TreePolicy) -> RankedTree:
    values = policy.values.table()
    assert values.q is not None
    by_value = _ranked(values.layout, np.zeros(len(values.q)), values.q)
    return RankedTree(policy.tree, by_value, isinstance(values, LeafValues))


def _tiles(policy: GreedyOnTiles) -> TileCoded:
    tiles = policy.values.tiles
    settings = tiles.grid_settings | {"tilings": tiles.tilings}
    if isinstance(tiles, QuantileTiles):
        active: Any = quantile_tiles.tiles_of
        names: tuple[str, ...] = ("tilings", "edges", "indptr", "counts", "shifts", "bits")
    else:
        active = features.tiles_of
        names = ("low", "scale", "tilings", "multipliers", "bits")
    grid = tuple(settings[name] for name in names)
    return TileCoded(policy.actions, len(tiles.low), active, grid, policy.values.weights)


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
    TableWithBaseline: table,
    TreePolicy: _tree,
    ImitationPolicy: lambda policy: policy.standalone,
    GreedyOnTiles: _tiles,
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
