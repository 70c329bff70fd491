"""Plots. Each function draws on `ax`, or on a new pyplot figure, and returns the Matplotlib axes for restyling."""

from .canvas import save
from .curves import learning_curve, sensitivity, study_curves
from .episodes import trace_map, trajectory_map
from .maps import q_map, strategy_card, value_map
from .slices import policy_map
from .style import STYLE as STYLE
from .surfaces import policy_regions, value_surface

__all__ = [
    "learning_curve",
    "policy_map",
    "policy_regions",
    "q_map",
    "save",
    "sensitivity",
    "strategy_card",
    "study_curves",
    "trace_map",
    "trajectory_map",
    "value_map",
    "value_surface",
]
