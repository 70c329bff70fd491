"""The kinds of value function and policy that a file can hold together."""

from typing import Any

from ..core.layout import Layout
from .decision_tree import LeafValues, TreePolicy
from .fallbacks import BaselineOnly, NetworkWithBaseline, TableWithBaseline
from .feature_policies import GreedyOnFeatures, SoftmaxOnFeatures
from .feature_values import FeatureValues
from .imitation_policy import ImitationPolicy
from .nearest_neighbour import GreedyOrNearest
from .networks import NetworkPolicy, NetworkValues
from .origin import Origin
from .rule_policy import RulePolicy
from .storage import Arrays
from .stored_policies import FixedTable, GreedyOnTable, NoPolicy, SoftmaxTable, StoredPolicy
from .value_functions import NoValues, ValueFunction, ValueTable

_KINDS: list[tuple[type[ValueFunction], type[StoredPolicy]]] = [
    (ValueTable, GreedyOnTable),
    (ValueTable, FixedTable),
    (ValueTable, SoftmaxTable),
    (ValueTable, TreePolicy),
    (LeafValues, TreePolicy),
    (NoValues, ImitationPolicy),
    (FeatureValues, GreedyOnFeatures),
    (FeatureValues, SoftmaxOnFeatures),
    (FeatureValues, NoPolicy),
    (NetworkValues, NetworkPolicy),
    (NetworkValues, NoPolicy),
    (NoValues, RulePolicy),
    (ValueTable, GreedyOrNearest),
    (ValueTable, TableWithBaseline),
    (NetworkValues, NetworkWithBaseline),
    (NetworkValues, BaselineOnly),
    (FeatureValues, BaselineOnly),
]


def unpack_policy(metadata: dict[str, Any], arrays: Arrays, layout: Layout, origin: Origin) -> StoredPolicy:
    """A saved policy with its value function, which has an axis of runs."""
    by_name = {(values.kind, policy.kind): (values, policy) for values, policy in _KINDS}
    values, policy = by_name[metadata["value_function"], metadata["policy"]]
    return policy.unpack(values.unpack(arrays, layout, origin), arrays)
